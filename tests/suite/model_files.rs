//! How `fit` finds and reads what will be loaded.

use serde_json::json;

use crate::support::models::{
    F16, NUMBERS, Q4_0, Q8_0, bytes_named, gguf, gguf_of, safetensors, tensors,
};
use crate::support::reports::fixture;
use crate::support::{Document, Sandbox, with_cards};

#[track_caller]
fn weights(sandbox: &Sandbox, model: &str) -> u64 {
    sandbox.json(&format!("fit {model} --on node.json"), 0)["weights_bytes"].as_u64().unwrap()
}

#[test]
fn an_adapter_counts_with_its_base_or_names_it() {
    let sandbox = with_cards(1);
    sandbox.write("lora/adapter_model.safetensors", bytes_named("q.lora_A.weight", 10));
    sandbox.run("fit lora").refuses("only an adapter");
    sandbox.save("lora/adapter_config.json", &json!({ "base_model_name_or_path": "org/base" }));
    sandbox.run("fit lora").refuses("its base model 'org/base' cannot be read");
    sandbox.write("org/base/model.safetensors", bytes_named("q.weight", 500));
    assert_eq!(weights(&sandbox, "lora"), 510);
}

#[test]
fn a_pipeline_is_the_sum_of_one_variant_of_each_part() {
    let sandbox = with_cards(1);
    let parts = json!({
        "_class_name": "Pipeline",
        "unet": ["diffusers", "UNet"],
        "text_encoder": ["transformers", "CLIPTextModel"],
        "scheduler": ["diffusers", "DDIMScheduler"],
        "safety_checker": [null, null],
    });
    sandbox.save("sd/model_index.json", &parts);
    sandbox.write("sd/unet/diffusion_pytorch_model.safetensors", bytes_named("a", 400));
    sandbox.write("sd/unet/diffusion_pytorch_model.fp16.safetensors", bytes_named("a", 200));
    sandbox.run("fit sd").refuses("text_encoder: this part has no safetensors file");
    sandbox.write("sd/text_encoder/model.fp16.safetensors", bytes_named("a", 30));
    assert_eq!(weights(&sandbox, "sd"), 430);
}

#[test]
fn a_whole_file_wins_over_a_stale_index_and_part_of_a_model_is_named() {
    let sandbox = with_cards(1);
    let index = json!({ "weight_map": { "a": "model-00001-of-00002.safetensors" } });
    sandbox.save("m/model.safetensors.index.json", &index);
    sandbox.write("m/model.safetensors", bytes_named("model.layers.0.q", 100));
    assert_eq!(weights(&sandbox, "m"), 100);
    sandbox.save("m/config.json", &json!({ "model_type": "llama" }));
    sandbox.run("fit m --on node.json").complains("only 1 of the 32 layers");
    sandbox.write("model-001-of-003.safetensors", bytes_named("a", 100));
    sandbox.run("fit model-001-of-003.safetensors").refuses("002-of-003.safetensors: this shard");
}

#[test]
fn packed_weights_have_their_true_count_or_none() {
    let sandbox = with_cards(1);
    let packed = [("q.qweight", "I32", 1000), ("q.scales", "F16", 60), ("norm", "F16", 5)];
    sandbox.write("m/model.safetensors", tensors(&packed));
    for (method, count) in [("awq", json!(8005)), ("new", json!(null))] {
        let about = json!({ "quant_method": method, "bits": 4 });
        sandbox.save("m/config.json", &json!({ "quantization_config": about }));
        assert_eq!(sandbox.json("fit m --on node.json", 0)["parameters"], count);
    }
    sandbox.write("q2.gguf", gguf((42, 64, 18)));
    assert_eq!(weights(&sandbox, "q2.gguf"), 18 * NUMBERS / 64 * 18);
}

#[test]
fn a_config_alone_is_an_estimate() {
    let sandbox = with_cards(1);
    sandbox.save("m/config.json", &json!({ "model_type": "llama", "torch_dtype": "bfloat16" }));
    let fit = sandbox.json("fit m --on node.json", 0);
    // The defaults are those of Llama 7B, whose 6,738,415,616 parameters include its norms.
    let count = 6_738_415_616u64 - 65 * 4096;
    assert_eq!(
        json!([fit["parameters"], fit["weights_bytes"], fit["weights_are_exact"]]),
        json!([count, 2 * count, false])
    );
    sandbox.save("m/config.json", &json!({ "model_type": "new" }));
    sandbox.run("fit m").refuses("cannot count the parameters of 'new'");
}

#[test]
fn several_quantisations_are_all_read_and_a_broken_one_is_named() {
    let sandbox = with_cards(1);
    for (name, kind) in [("m-Q4_0", Q4_0), ("m-Q8_0", Q8_0), ("F16/m-F16", F16), ("mmproj", F16)] {
        sandbox.write(&format!("all/{name}.gguf"), gguf(kind));
    }
    sandbox.write("all/m-Q2_K.gguf", &gguf(Q4_0)[..5000]);
    let fit = sandbox.json("fit all --on node.json", 0);
    assert_eq!(fit.each("quantisations", "name"), ["Q4_0", "Q8_0", "F16"]);
    assert!(fit.find("warnings", "code", "file-left-out").to_string().contains("m-Q2_K.gguf"));
}

#[cfg(unix)]
#[test]
fn every_shard_counts_once_through_a_caches_links() {
    let sandbox = with_cards(1);
    let names = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
    sandbox.write("hub/refs/main", "abc");
    sandbox.write("hub/snapshots/abc/consolidated.safetensors", bytes_named("all", 300));
    let index = json!({ "weight_map": { "a": names[0], "b": names[1] } });
    sandbox.save("hub/snapshots/abc/model.safetensors.index.json", &index);
    let shards = names.map(|name| format!("hub/snapshots/abc/{name}"));
    for (nth, name) in ["a", "b"].into_iter().enumerate() {
        sandbox.write(&format!("hub/blobs/{name}"), bytes_named(name, 100 << nth));
        std::os::unix::fs::symlink(format!("../../blobs/{name}"), sandbox.path(&shards[nth]))
            .unwrap();
    }
    for path in ["hub", "hub/snapshots/abc", &shards[1]] {
        assert_eq!(sandbox.json(&format!("fit {path} --on node.json"), 0)["weights_bytes"], 300);
    }
    sandbox.run("fit hub -o hub/blobs/a").refuses("is an input");
    std::fs::remove_file(sandbox.path("hub/blobs/a")).unwrap();
    sandbox
        .run("fit hub")
        .refuses("00001-of-00002.safetensors: it is a link to a file that is missing");
    std::fs::remove_file(sandbox.path(&shards[0])).unwrap();
    sandbox
        .run(&format!("fit {}", shards[1]))
        .refuses("00001-of-00002.safetensors: this shard is missing");
    sandbox.save(
        "hub/snapshots/abc/model.safetensors.index.json",
        &json!({ "weight_map": { "a": "../../blobs/b" } }),
    );
    sandbox.run("fit hub").refuses("outside the model's directory");
}

#[test]
fn shards_may_count_from_zero_or_be_known_only_to_the_index() {
    let sandbox = with_cards(1);
    sandbox.save(
        "b/m.safetensors.index.json",
        &json!({ "weight_map": { "t": "left.safetensors", "u": "right.safetensors" } }),
    );
    for names in [["a/m-00000-of-00001", "a/m-00001-of-00001"], ["b/left", "b/right"]] {
        for name in names {
            sandbox.write(&format!("{name}.safetensors"), bytes_named(name, 100));
        }
        for name in names {
            assert_eq!(
                sandbox.json(&format!("fit {name}.safetensors --on node.json"), 0)["weights_bytes"],
                200
            );
        }
    }
}

#[test]
fn a_bad_file_names_its_cause() {
    let sandbox = Sandbox::new();
    let gguf = fixture("tiny.gguf");
    let patched =
        |at: usize, patch: &[u8]| [&gguf[..at], patch, &gguf[at + patch.len()..]].concat();
    let type_at = gguf.windows(13).position(|name| name == b"output.weight").unwrap() + 13 + 4 + 16;
    let tensor =
        |dtype, shape| json!({ "t": { "dtype": dtype, "shape": shape, "data_offsets": [0, 4] } });
    for (name, bytes, cause) in [
        ("m.gguf", gguf[..gguf.len() - 10].to_vec(), "cut short: 10 B of its tensors are missing"),
        ("m.gguf", b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS pointer"),
        ("m.gguf", patched(type_at, &[99]), "tensor 'output.weight' has the unknown type 99"),
        ("m.gguf", patched(8, &[255; 8]), "tensors, over the limit of 1048576"),
        ("m.gguf", patched(24, &[255; 8]), "over the limit of 256 MiB"),
        ("m.gguf", patched(4, &[4]), "version 4"),
        ("m-00002-of-00002.gguf", gguf.clone(), "m-00001-of-00002.gguf: this shard is missing"),
        ("m-00001-of-00002.gguf", gguf.clone(), "makes it shard 1 of 1"),
        ("m.safetensors", safetensors(&tensor("F7", [1, 4]), 4), "unknown type F7"),
        ("m.safetensors", safetensors(&tensor("I8", [u64::MAX, 4]), 4), "absurd shape"),
        ("m.safetensors", safetensors(&tensor("F32", [9, 4]), 4), "disagree"),
        ("m.safetensors", vec![255; 64], "over the limit of 32 MiB"),
        ("m.safetensors", Vec::new(), "it is empty"),
        ("m.txt", b"some notes on models".to_vec(), "neither GGUF nor safetensors"),
    ] {
        sandbox.write(name, bytes);
        sandbox.run(&format!("fit {name}")).refuses(cause);
    }
    sandbox.run("fit .").refuses("several models");
    sandbox.run("fit lib").refuses("no GGUF or safetensors file");
}

/// The config of a Llama with 135,168 parameters: 4 layers of 32,768, and two tables of 2,048.
fn small_config() -> serde_json::Value {
    json!({
        "model_type": "llama", "num_hidden_layers": 4, "hidden_size": 64, "intermediate_size": 64,
        "num_attention_heads": 2, "head_dim": 40, "vocab_size": 32, "torch_dtype": "bfloat16",
    })
}

const SMALL_PARAMETERS: usize = 135_168;

#[test]
fn drafts_never_outvote_their_model_and_another_model_is_a_question() {
    let sandbox = with_cards(1);
    sandbox.write("m/heron-Q4_0.gguf", gguf_of(Q4_0, 40, 0));
    sandbox.write("m/eagle3-heron-F16.gguf", gguf_of(F16, 1, 0));
    sandbox.write("m/eagle3-heron-Q8_0.gguf", gguf_of(Q8_0, 1, 0));
    let fit = sandbox.json("fit m --on node.json", 0);
    assert_eq!(fit["weights_bytes"], 162 * NUMBERS / 32 * 18);
    assert_eq!(fit.each("warnings", "code"), ["file-left-out"; 2]);
    for name in ["F16", "Q8_0"] {
        sandbox.write(&format!("m/wren-{name}.gguf"), gguf(F16));
    }
    sandbox.run("fit m").refuses("name one, such as heron-Q4_0.gguf or wren-F16.gguf");
}

#[test]
fn a_broken_model_is_not_replaced_by_a_small_one_beside_it() {
    let sandbox = with_cards(1);
    let whole = gguf_of(F16, 40, 0);
    sandbox.write("a/heron.gguf", "version https://git-lfs.github.com/spec/v1");
    sandbox.write("a/heron-draft.gguf", gguf_of(F16, 1, 0));
    sandbox.run("fit a").refuses("heron.gguf: it is a Git LFS pointer");
    sandbox.write("b/heron.gguf", &whole[..whole.len() / 2]);
    sandbox.write("b/wren.gguf", gguf_of(F16, 1, 0));
    sandbox.run("fit b").refuses("is too large to be a copy of the model in wren.gguf");
}

#[test]
fn a_side_file_does_not_stand_for_the_model() {
    for side in ["value_head.safetensors", "model.safetensors"] {
        let sandbox = with_cards(1);
        sandbox.write(&format!("m/{side}"), bytes_named("v_head.weight", 100));
        sandbox.write("m/pytorch_model.bin", vec![0; 2 * SMALL_PARAMETERS]);
        sandbox.run("fit m").refuses("pytorch_model.bin (264 KiB) is too large to be a copy");
        sandbox.save("m/config.json", &small_config());
        let fit = sandbox.json("fit m --on node.json", 0);
        assert_eq!(fit["weights_bytes"], 2 * SMALL_PARAMETERS);
        assert_eq!(fit["weights_are_exact"], false);
        sandbox.run("fit m --on node.json").prints(&format!("by itself): {side}"));
        std::fs::remove_file(sandbox.path("m/pytorch_model.bin")).unwrap();
        sandbox.run("fit m").refuses(&format!("{side} is only a small part of that"));
        assert_eq!(weights(&sandbox, &format!("m/{side}")), 100);
    }
}

#[test]
fn the_files_are_compared_with_the_configs_count() {
    let sandbox = with_cards(1);
    sandbox.save("m/config.json", &small_config());
    for (percent, warnings) in
        [(100, vec![]), (70, vec!["partial-weights"]), (300, vec!["unlike-config"])]
    {
        sandbox.write("m/model.safetensors", bytes_named("a", SMALL_PARAMETERS * percent / 100));
        assert_eq!(sandbox.json("fit m --on node.json", 0).each("warnings", "code"), warnings);
    }
    let mut packed = small_config();
    packed["quantization_config"] = json!({ "quant_method": "new" });
    sandbox.save("m/config.json", &packed);
    sandbox.write("m/model.safetensors", tensors(&[("a", "I16", SMALL_PARAMETERS / 8)]));
    assert_eq!(sandbox.json("fit m --on node.json", 0)["warnings"], json!([]));
}

#[test]
fn every_weight_file_that_is_not_counted_is_named_with_its_reason() {
    let sandbox = with_cards(1);
    sandbox.write("m/model.safetensors", bytes_named("a", 1000));
    for (name, bytes) in [
        ("consolidated.safetensors", 1000),
        ("pytorch_model-00001-of-00002.bin", 100),
        ("pytorch_model-00002-of-00002.bin", 200),
        ("onnx/\x1b[2Jmodel.onnx", 400),
        ("mmproj.gguf", 10),
        ("checkpoint-9/model.safetensors", 1000),
        ("checkpoint-9/optimizer.pt", 8192),
        ("tokenizer.json", 9000),
    ] {
        // Windows allows no control character in a name.
        let name = if cfg!(windows) { name.replace('\x1b', "") } else { name.to_owned() };
        sandbox.write(&format!("m/{name}"), vec![0; bytes]);
    }
    assert_eq!(weights(&sandbox, "m"), 1000);
    let run = sandbox.run("fit m/ --on node.json").exits(0).stays_plain();
    assert!(!run.stdout.contains("tokenizer"));
    run.prints("which you can name by itself): consolidated.safetensors (1000 B).")
        .prints("(300 B in 2 shards), onnx")
        .prints("pictures or sound need too): mmproj.gguf")
        .prints("not among the model's files): checkpoint-9")
        .prints("optimizer.pt (8 KiB)");
}

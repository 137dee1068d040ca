//! `fit`'s needs and choices. `tests/models` compares its arithmetic with other programs.

use serde_json::{Value, json};

use crate::support::models::{F16, NUMBERS, Q4_0, Q8_0, gguf, tensors};
use crate::support::reports::{GIB, edited, fixture, machine};
use crate::support::{Document, Sandbox, with_cards};

/// A machine whose cards have these bytes free.
fn with_free(bytes: &[u64]) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut node = machine("node", &vec![1.0; bytes.len()]);
    for (index, free) in bytes.iter().enumerate() {
        node["devices"][index + 1]["memory"]["available_bytes"] = json!(free);
    }
    sandbox.save("node.json", &node);
    sandbox
}

#[test]
fn a_size_gets_a_quarter_more_and_a_count_needs_its_type() {
    let sandbox = with_cards(1);
    let fit = sandbox.json("fit 20GiB --on node.json", 0);
    assert_eq!(
        json!([
            fit["kind"],
            fit["required_bytes"],
            fit["kv_cache_bytes"],
            fit["fits"],
            fit["devices"]
        ]),
        json!(["fit", 25 * GIB, null, true, ["cuda:0"]])
    );
    assert_eq!(
        sandbox.json("fit 70B --dtype Q4_0 --on node.json", 0)["weights_bytes"],
        39_375_000_000u64
    );
    for (overhead, required) in [("0", 20), ("2GiB", 22), ("50%", 30)] {
        let fit = sandbox.json(&format!("fit 20GiB --overhead {overhead} --on node.json"), 0);
        assert_eq!(fit["required_bytes"], required * GIB);
    }
    assert_eq!(sandbox.run("fit 1MiB --ids").exits(0).stdout, "cpu\n");
    for (arguments, cause) in [
        ("70B", "needs --dtype"),
        ("7B --dtype nf4 --lora 0", "above zero"),
        ("70B --dtype bf61", "did you mean 'bf16'"),
        ("7B --dtype q4_0 --train", "16 bits or more"),
        ("16000PiB", "too large"),
        ("40GiBs", "did you mean 'GiB'"),
        ("1GiB --overhead 25", "2GiB or 25%"),
        ("7B --dtype q4", "did you mean 'q4_0'"),
        ("1GiB --on . -o node.json", "is an input"),
        ("7b.gguf", "7b.gguf: cannot read it"),
        ("1GiB --min-devices 3 --max-devices 2", "minimum of 3 devices"),
        ("1GiB --batch 0", "above zero"),
        ("1GiB --on node.json -o node.json", "is an input"),
    ] {
        sandbox.run(&format!("fit {arguments}")).refuses(cause);
    }
}

#[test]
fn fitting_when_empty_is_not_fitting_now() {
    let sandbox = Sandbox::new();
    let busy = [
        ("/devices/1/memory/available_bytes", json!(12 * GIB)),
        ("/devices/0/memory/available_bytes", json!(GIB)),
    ];
    sandbox.save("node.json", &edited(&machine("node", &[1.0]), &busy));
    let run = sandbox.run("fit 27GB --overhead 0 --on node.json").exits(1).stays_plain();
    run.prints("cuda:0 fits when empty 79.2 GiB 12 GiB -13.1 GiB")
        .prints("When empty, cuda:0 would hold it");
    assert_eq!(sandbox.run("fit 27GB --on node.json --ids").exits(1).stdout, "");
}

#[test]
fn the_fewest_gpus_come_before_the_cpu() {
    let sandbox = with_cards(3);
    let ids = |arguments: &str, code| {
        sandbox.run(&format!("fit {arguments} --on node.json --ids")).exits(code).stdout
    };
    assert_eq!(ids("80GiB", 0), "cuda:0\ncuda:1\n");
    assert_eq!(ids("1GiB --min-devices 3", 0), "cuda:0\ncuda:1\ncuda:2\n");
    assert_eq!(ids("1GiB --min-devices 4", 1), "");
    sandbox
        .run("fit 80GiB --on node.json")
        .stays_plain()
        .prints("-20.8 GiB 50 GiB")
        .prints("cuda:0, cuda:1 together");
    sandbox
        .run("fit 80GiB --max-devices 1 --on node.json")
        .exits(0)
        .prints("only on the CPU: it needs 2 GPUs, and may have at most 1");
    sandbox.save(
        "node.json",
        &edited(&machine("node", &[]), &[("/backends/0/status", json!("failed"))]),
    );
    sandbox.run("fit 1GiB --on node.json").exits(3).complains("a GPU may be missing");
}

fn bytes_of(fit: &Value, part: &str) -> u64 {
    fit[format!("{part}_bytes")].as_u64().unwrap()
}

#[test]
fn training_takes_sixteen_bytes_a_parameter_and_activations() {
    let sandbox = with_cards(8);
    for dtype in ["bf16", "f32"] {
        let fit = |more| {
            sandbox.json(&format!("fit 1B --dtype {dtype} --train {more} --on node.json"), 0)
        };
        let plain = fit("");
        let saving = fit("--checkpointing");
        assert_eq!(
            ["weights", "gradients", "optimizer"]
                .map(|name| bytes_of(&plain, name))
                .iter()
                .sum::<u64>(),
            16_000_000_000
        );
        assert!(bytes_of(&saving, "activations") * 2 < bytes_of(&plain, "activations"));
        assert_eq!(bytes_of(&fit("--batch 2"), "activations"), 2 * bytes_of(&plain, "activations"));
    }
}

#[test]
fn each_kind_of_attention_has_its_own_cache() {
    let sandbox = with_cards(1);
    sandbox.write("model/model.safetensors", fixture("tiny.safetensors"));
    let base = json!({ "num_hidden_layers": 12, "num_attention_heads": 32, "num_key_value_heads": 8, "hidden_size": 4096 });
    // In bytes: each token takes 4,096 in a layer with eight f16 heads of 128.
    for (kind, field, value, bytes) in [
        ("llama", "/rope_theta", json!(1e4), json!(12 * 8000 * 4096)),
        ("llama", "/num_key_value_heads", json!(null), json!(12 * 8000 * 4 * 4096)),
        ("llama", "/head_dim", json!(64.0), json!(12 * 8000 * 2048)),
        ("mistral", "/sliding_window", json!(1000), json!(12 * 1000 * 4096)),
        ("mistral", "/sliding_window", json!(null), json!(12 * 8000 * 4096)),
        ("qwen2", "/sliding_window", json!(1000), json!(12 * 8000 * 4096)),
        ("gemma3_text", "/sliding_window", json!(1000), json!((10 * 1000 + 2 * 8000) * 2 * 4096)),
        ("deepseek_v3", "/kv_lora_rank", json!(512), json!(12 * 8000 * (512 + 64) * 2)),
        ("llama", "/layer_types", json!(vec!["linear_attention"; 12]), json!(null)),
        ("llama", "/num_key_value_heads", json!(-1), json!(null)),
        ("new", "/rope_theta", json!(1e4), json!(null)),
        // Nine delta-rule layers, each with 8,192 channels of four inputs and 32 matrices in f32.
        (
            "qwen3_5_text",
            "/head_dim",
            json!(128),
            json!(3 * 8000 * 4096 + 9 * (8192 * 4 * 2 + 32 * 128 * 128 * 4)),
        ),
        ("gemma3n_text", "/num_kv_shared_layers", json!(7), json!((4 * 512 + 8000) * 2 * 4096)),
    ] {
        let edits =
            [("/model_type", json!(kind)), ("/qk_rope_head_dim", json!(64)), (field, value)];
        sandbox.save("model/config.json", &json!({ "text_config": edited(&base, &edits) }));
        let code = if bytes.is_null() { 3 } else { 0 };
        assert_eq!(
            sandbox.json("fit model --context 8000 --on node.json", code)["kv_cache_bytes"],
            bytes,
            "{kind} {field}"
        );
    }
    sandbox
        .write("model/config.json", r#"{"model_type": "new", "time_step_limit": [NaN, Infinity]}"#);
    sandbox.run("fit model --on node.json").exits(0).prints("no formula for 'new'");
}

#[test]
fn the_longest_context_is_the_last_that_fits() {
    let sandbox = with_cards(1);
    sandbox.write("m.gguf", fixture("tiny.gguf"));
    let fit = |context: u64| {
        sandbox.json(&format!("fit m.gguf --batch 10000 --context {context} --on node.json"), 0)
    };
    let longest = fit(1).find("candidates", "id", "cuda:0")["longest_context"].as_u64().unwrap();
    assert_eq!(
        [fit(longest)["devices"][0].clone(), fit(longest + 1)["devices"][0].clone()],
        ["cuda:0", "cpu"]
    );
    let run = sandbox.run("fit m.gguf --on node.json").exits(0).stays_plain();
    run.prints("context of 4096 tokens (the default); the model goes to 32768")
        .prints("window of 1024");
}

#[test]
fn all_experts_take_room_but_only_some_take_time() {
    let sandbox = with_cards(1);
    sandbox.write("model/model.safetensors", fixture("tiny.safetensors"));
    sandbox.save("model/config.json", &json!({ "num_local_experts": 8, "num_experts_per_tok": 2 }));
    let fit = sandbox.json("fit model --on node.json", 0);
    let copy = machine("node", &[1.0]).result("bandwidth.copy")["value"].as_f64().unwrap();
    assert_eq!(fit["weights_bytes"], 64 + 64 + 128);
    assert!(
        (fit["tokens_per_s_ceiling"].as_f64().unwrap() * (64.0 + 32.0) / copy - 1.0).abs() < 1e-9
    );
    sandbox.run("fit 30GB --overhead 0 --on node.json").prints("at most 102 tokens a second");
    let cached = [("/results/0/params/cache_resident", json!(true))];
    sandbox.save("node.json", &edited(&machine("node", &[1.0]), &cached));
    assert!(sandbox.json("fit model --on node.json", 0)["tokens_per_s_ceiling"].is_null());
}

#[test]
fn a_context_that_cannot_be_reckoned_is_no_answer_unless_the_weights_alone_are_too_large() {
    let sandbox = with_cards(1);
    for asked in ["--context 128k", "--batch 2"] {
        let line = format!("fit 8B --dtype q4_0 {asked} --on node.json");
        sandbox.run(&line).exits(3).stays_plain().prints("No answer").prints("cuda:0 unknown");
        let fit = sandbox.json(&line, 3);
        assert_eq!(
            json!([fit["fits"], fit["is_undecided"], fit["devices"]]),
            json!([false, true, []])
        );
    }
    assert_eq!(sandbox.json("fit 9TiB --context 128k --on node.json", 1)["is_undecided"], false);
}

#[test]
fn an_encoder_has_no_cache_and_the_runtimes_allowance() {
    let sandbox = with_cards(1);
    sandbox.write("model/model.safetensors", fixture("tiny.safetensors"));
    for kind in ["bert", "vit", "wav2vec2"] {
        sandbox.save("model/config.json", &json!({ "model_type": kind }));
        let fit = sandbox.json("fit model --on node.json", 0);
        assert_eq!(json!([fit["kv_cache_bytes"], fit["warnings"]]), json!([0, []]));
        assert!(fit["overhead_bytes"].as_u64() >= Some(GIB / 2));
    }
}

#[test]
fn a_named_mix_is_a_labelled_estimate() {
    let sandbox = with_cards(1);
    // The sizes of Llama 3 8B as it is published in each.
    for (name, bytes) in [("Q4_K_M", 4.92e9), ("awq", 5.73e9), ("gptq", 5.74e9), ("nf4", 6.03e9)] {
        let fit = sandbox.json(&format!("fit 8.03B --dtype {name} --on node.json"), 0);
        assert!((fit["weights_bytes"].as_f64().unwrap() / bytes - 1.0).abs() < 0.02, "{fit:#}");
        assert_eq!(fit["weights_are_exact"], false);
    }
    sandbox.run("fit 8B --dtype awq --on node.json").prints("awq is estimated at 4.156 bits");
}

#[test]
fn lora_trains_only_adapters_even_over_quantised_weights() {
    let sandbox = with_cards(1);
    sandbox.save("model/config.json", &json!({ "model_type": "llama" }));
    let fit = sandbox.json("fit model --dtype nf4 --lora 16 --checkpointing --on node.json", 0);
    // PEFT's count for all of Llama 7B's matrices at rank 16.
    let bytes = 39_976_960u64 * 4;
    assert_eq!(
        json!([fit["adapter_bytes"], fit["gradients_bytes"], fit["optimizer_bytes"]]),
        json!([bytes, bytes, 2 * bytes])
    );
}

#[test]
fn the_largest_quantisation_that_a_gpu_holds_is_chosen() {
    let sandbox = with_free(&[2 << 20]);
    for (name, kind) in [("Q4_0", Q4_0), ("Q8_0", Q8_0), ("F16", F16)] {
        sandbox.write(&format!("all/m-{name}.gguf"), gguf(kind));
    }
    let line = "fit all --context 256 --overhead 0 --on node.json";
    sandbox.run(line).exits(0).stays_plain().prints("Q8_0 fits on cuda:0");
    let fit = sandbox.json(line, 0);
    let row = |name| fit.find("quantisations", "name", name);
    assert_eq!(fit["weights_bytes"], 18 * NUMBERS / 32 * 34);
    assert_eq!([&row("Q4_0")["longest_context"], &row("Q8_0")["longest_context"]], [1280, 768]);
    assert_eq!(row("F16")["devices"], json!(["cpu"]));
    let ceiling = |name| row(name)["tokens_per_s_ceiling"].as_f64().unwrap();
    assert!(ceiling("Q4_0") > ceiling("Q8_0"));
}

#[test]
fn what_no_gpu_holds_gets_advice_by_layers_and_by_experts() {
    // In these units the output layer is 1, and a layer 6: its attention 1, experts 3 and cache 2.
    let unit = 2 * NUMBERS;
    let line = "fit m.gguf --context 1024 --overhead 0 --on node.json";
    for (free, layers, on_gpus, experts) in [
        (vec![16], 3, vec![13], json!(3)),
        (vec![12], 2, vec![7], json!(null)),
        (vec![13, 8], 3, vec![12, 1], json!(4)),
    ] {
        let sandbox = with_free(&free.iter().map(|units| units * unit).collect::<Vec<_>>());
        sandbox.write("m.gguf", gguf(F16));
        let fit = sandbox.json(line, 0);
        let offload = &fit["offload"];
        let on_gpus = on_gpus.iter().map(|units| units * unit);
        assert_eq!(fit["devices"], json!(["cpu"]));
        assert_eq!(offload["by_layers"]["gpu_bytes"], json!(on_gpus.collect::<Vec<_>>()));
        assert_eq!(offload["by_experts"]["cpu_expert_layers"], experts);
        sandbox.run(line).stays_plain().prints(&format!("{layers} of 5 layers (-ngl {layers})"));
    }
}

#[test]
fn a_longer_context_lowers_the_ceiling() {
    let sandbox = with_cards(1);
    sandbox.write("m.gguf", gguf(F16));
    let [short, long] = [1024, 32768].map(|tokens| {
        let fit = sandbox.json(&format!("fit m.gguf --context {tokens} --on node.json"), 0);
        // The output layer, the attention and a quarter of the experts, and the cache.
        fit["tokens_per_s_ceiling"].as_f64().unwrap() * (8 * 2 * NUMBERS + 1024 * tokens) as f64
    });
    assert!((short / long - 1.0).abs() < 1e-6);
}

#[test]
fn a_vision_transformer_trains_on_the_patches_of_a_picture() {
    let sandbox = with_cards(1);
    sandbox.write("m/model.safetensors", tensors(&[("a", "F32", 100)]));
    sandbox.save("m/config.json", &json!({ "model_type": "vit", "image_size": [224, 224] }));
    let fit = sandbox.json("fit m --train --batch 128 --on node.json", 0);
    assert_eq!(fit["context"], 197);
    // Twelve layers each keep 16 f32 numbers for each of a token's 768.
    let layers = f64::from(128 * 197) * f64::from(12 * 16 * 768 * 4);
    assert!((1.0..1.1).contains(&(fit["activations_bytes"].as_f64().unwrap() / layers)), "{fit:#}");
    sandbox.save("m/config.json", &json!({ "model_type": "dinov2", "image_size": 518 }));
    assert_eq!(sandbox.json("fit m --lora 8 --on node.json", 0)["context"], 37 * 37 + 1);
}

#[test]
fn other_models_that_take_no_text_get_no_estimate_of_activations() {
    let sandbox = with_cards(1);
    sandbox.write("m/model.safetensors", tensors(&[("a", "F32", 100)]));
    sandbox
        .run("fit m --train --on node.json")
        .exits(3)
        .stays_plain()
        .prints("Activations unknown");
    for config in [
        json!({ "model_type": "resnet" }),
        json!({ "model_type": "whisper" }),
        json!({ "model_type": "vit", "image_size": [224, 448] }),
        json!({ "architecture": "resnet18", "pretrained_cfg": {} }),
        json!({ "model_type": "new", "vocab_size": 32, "conv_stride": [5, 2] }),
    ] {
        let fit = sandbox.save("m/config.json", &config).json("fit m --train --on node.json", 3);
        assert!(fit["activations_bytes"].is_null() && fit["context"].is_null(), "{config}");
    }
    sandbox.save("m/config.json", &json!({ "model_type": "new", "vocab_size": 32 }));
    assert_eq!(sandbox.json("fit m --train --on node.json", 0)["context"], 4096);
}

#[test]
fn a_decoder_keeps_its_own_tokens_and_its_encoders() {
    let sandbox = with_cards(1);
    let names = ["0.layer.2", "1.layer.0", "2.layer.0", "3.layer.1"]
        .map(|n| format!("decoder.block.{n}.q"));
    sandbox
        .write("m/model.safetensors", tensors(&names.each_ref().map(|name| (&**name, "F32", 9))));
    for (config, bytes) in [
        (json!({ "model_type": "whisper" }), 4 * (448 + 1500) * 2 * 384 * 2),
        (json!({ "model_type": "t5", "num_layers": 4 }), 4 * (4096 + 4096) * 2 * 512 * 2),
        (json!({ "model_type": "t5", "architectures": ["T5EncoderModel"] }), 0),
    ] {
        let fit = sandbox.save("m/config.json", &config).json("fit m --on node.json", 0);
        assert_eq!(json!([fit["kv_cache_bytes"], fit["warnings"]]), json!([bytes, []]), "{config}");
    }
}

/// Llama 3 70B, which keeps 320 KiB of a token, and in bf16 has 131 GiB of weights.
fn llama_70b() -> Value {
    json!({
        "model_type": "llama", "hidden_size": 8192, "intermediate_size": 28672,
        "num_hidden_layers": 80, "num_attention_heads": 64, "num_key_value_heads": 8,
        "vocab_size": 128_256, "max_position_embeddings": 131_072, "torch_dtype": "bfloat16",
    })
}

const PARALLEL: &str = "fit m --context 8k --tensor-parallel --on node.json";

/// Returns the number of cards that tensor parallelism takes for a model of this shape.
fn cards_for(heads: u64, kv_heads: u64, mlp: u64, vocabulary: u64) -> usize {
    let edits = [
        ("/num_attention_heads", json!(heads)),
        ("/num_key_value_heads", json!(kv_heads)),
        ("/head_dim", json!(128)),
        ("/intermediate_size", json!(mlp)),
        ("/vocab_size", json!(vocabulary)),
    ];
    let sandbox = with_free(&[56 * GIB; 8]);
    sandbox.save("m/config.json", &edited(&llama_70b(), &edits));
    assert_eq!(sandbox.json("fit m --on node.json", 0).items("devices").len(), 3);
    sandbox.json(PARALLEL, 0).items("devices").len()
}

#[test]
fn tensor_parallel_counts_divide_the_model() {
    assert_eq!(cards_for(48, 12, 28_800, 128_256), 3);
    assert_eq!(cards_for(48, 1, 28_800, 128_250), 3);
    // Three cards divide neither the heads, nor the KV heads, the feed-forward part or the vocabulary.
    assert_eq!(cards_for(64, 1, 28_800, 128_256), 4);
    assert_eq!(cards_for(48, 8, 28_800, 128_256), 4);
    assert_eq!(cards_for(48, 12, 28_672, 128_256), 4);
    assert_eq!(cards_for(48, 12, 28_800, 128_000), 4);
}

#[test]
fn tensor_parallel_cards_are_alike_and_each_holds_an_equal_share() {
    let sandbox = with_free(&[70 * GIB, 20 * GIB, 40 * GIB, 70 * GIB, 70 * GIB]);
    sandbox.save("m/config.json", &llama_70b());
    let run = sandbox.run(&format!("{PARALLEL} --batch 4 --ids")).exits(0);
    assert_eq!(run.stdout, "cuda:0\ncuda:2\ncuda:3\ncuda:4\n");
    let node = serde_json::from_str(&sandbox.read("node.json")).unwrap();
    sandbox.save("node.json", &edited(&node, &[("/devices/1/name", json!("NVIDIA A100"))]));
    let line = format!("{PARALLEL} --batch 4");
    sandbox.run(&line).exits(1).stays_plain().prints("it splits over: 1, 2, 4, 8, 16");
    sandbox
        .run("fit 1GiB --tensor-parallel --min-devices 3 --max-devices 3 --on node.json")
        .exits(1);
    sandbox
        .run("fit 1GiB --tensor-parallel --on node.json")
        .exits(0)
        .complains("heads are unknown");
    sandbox.run("fit m --tensor-parallel --train").exits(2);
}

#[test]
fn kv_heads_are_repeated_and_the_most_sequences_are_the_last_that_fit() {
    let sandbox = with_cards(16);
    sandbox.save("m/config.json", &llama_70b());
    let mut ceilings = Vec::new();
    for (cards, copies) in [(2, 1), (8, 1), (16, 2)] {
        let line = format!("{PARALLEL} --min-devices {cards} --max-devices {cards}");
        let fit = sandbox.json(&format!("{line} --overhead 1GiB"), 0);
        assert_eq!(fit["tensor_parallel_size"], cards);
        assert_eq!(fit["kv_cache_bytes"], copies * 8192 * 320 * 1024u64);
        // A second copy of 8 heads takes 80 layers of 8,192 by 2,048 weights.
        assert_eq!(fit["overhead_bytes"], cards * GIB + (copies - 1) * 80 * 8192 * 2048 * 2);
        let max_sequences = sandbox.json(&line, 0)["max_sequences"].as_u64().unwrap();
        sandbox
            .run(&format!("{line} --batch {max_sequences}"))
            .exits(0)
            .prints(&format!("room for {max_sequences} seq"));
        sandbox.run(&format!("{line} --batch {}", max_sequences + 1)).exits(1);
        ceilings.push(fit["tokens_per_s_ceiling"].as_f64().unwrap());
    }
    assert!((ceilings[1] / ceilings[0] - 4.0).abs() < 1e-6);
    // Every card keeps the whole of a latent cache.
    sandbox.save("m/config.json", &json!({ "model_type": "deepseek_v3", "num_hidden_layers": 2 }));
    let fit = sandbox.json(&format!("{PARALLEL} --min-devices 8"), 0);
    assert_eq!(fit["kv_cache_bytes"], 8 * 2 * 8192 * (512 + 64) * 2);
}

//! `fit` on models of a stand-in hub.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::support::hub::{Answer, Files, Hub, TOKEN};
use crate::support::models::{F16, NUMBERS, Q4_0, Q8_0, bytes_named, gguf, gguf_of};
use crate::support::{Document, Run, Sandbox, with_cards};

const SHARDS: [&str; 2] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
const FIT: &str = "fit hf:org/model --on node.json";

fn model() -> Files {
    let index = json!({ "weight_map": { "a": SHARDS[0], "b": SHARDS[1] } });
    Files(vec![
        ("config.json", br#"{"model_type": "llama"}"#.to_vec()),
        ("model.safetensors.index.json", index.to_string().into()),
        (SHARDS[0], bytes_named("a", 3_000_000)),
        (SHARDS[1], bytes_named("b", 1_000_000)),
    ])
}

fn using(hub: &Hub) -> Sandbox {
    with_cards(1).unset("HF_HUB_OFFLINE").set("HF_ENDPOINT", &hub.url).set("HF_TOKEN", TOKEN)
}

fn download(sandbox: &Sandbox, directory: &str) {
    for (name, bytes) in model().0 {
        sandbox.write(&format!("{directory}/{name}"), bytes);
    }
}

#[track_caller]
fn gives_the_whole_model(sandbox: &Sandbox) {
    assert_eq!(sandbox.json(FIT, 0)["weights_bytes"], 4_000_000);
}

fn keeps_the_token(run: Run) -> Run {
    assert!(!format!("{run:?}").contains(TOKEN), "{run:?}");
    run
}

#[test]
fn every_name_gives_the_answer_of_the_downloaded_files_from_their_headers() {
    let hub = Hub::of(model());
    let sandbox = using(&hub);
    download(&sandbox, "here");
    let answer = |name: &str| {
        let mut fit = sandbox.json(&format!("fit {name} --on node.json"), 0);
        fit["model"] = Value::Null;
        fit
    };
    let expected = answer("here");
    assert!(hub.requests().is_empty());
    assert_eq!(answer("hf:org/model"), expected);
    assert!(hub.sent_bytes() < 150_000, "{}", hub.sent_bytes());
    for name in ["org/model", &format!("{}/org/model/tree/main", hub.url), "hf:org/model@v2"] {
        assert_eq!(answer(name), expected);
    }
    assert!(hub.requests().iter().any(|request| request.target.contains("/resolve/v2/")));
    sandbox.run("fit hf:org/model@v3").refuses("no such revision");
    sandbox.run("fit org/other").refuses("org/other is no file or directory, and");
    sandbox.write("org/model/model.safetensors", bytes_named("a", 7));
    assert_eq!(answer("org/model")["weights_bytes"], 7);
}

#[test]
fn shards_are_read_at_once() {
    let files = model();
    let both = Barrier::new(2);
    gives_the_whole_model(&using(&Hub::new(move |request| {
        if request.target.ends_with(".safetensors") {
            both.wait();
        }
        files.answer(request)
    })));
}

#[test]
fn a_repository_of_quantisations_gives_all_or_the_one_named() {
    let hub = Hub::of(Files(vec![("m x-Q4_0.gguf", gguf(Q4_0)), ("m x-Q8_0.gguf", gguf(Q8_0))]));
    let sandbox = using(&hub);
    assert_eq!(sandbox.json(FIT, 0).each("quantisations", "name"), ["Q4_0", "Q8_0"]);
    let one = sandbox.json("fit hf:org/model:q4_0 --on node.json", 0);
    assert_eq!(json!([one["model"], one["quantisations"]]), json!(["hf:org/model:q4_0", []]));
    sandbox.run("fit hf:org/model:Q5_K_M").refuses("it has Q4_0, Q8_0");
}

#[test]
fn a_quantisation_that_only_a_draft_has_is_a_question() {
    let files = vec![("m-Q4_0.gguf", gguf_of(Q4_0, 40, 0)), ("d-Q8_0.gguf", gguf_of(Q8_0, 1, 0))];
    let sandbox = using(&Hub::of(Files(files)));
    sandbox.run("fit hf:org/model:Q8_0").refuses("too large to be a copy of the model in d-Q8_0");
    sandbox.run("fit hf:org/model:Q4_0 --on node.json").exits(0).prints("d-Q8_0.gguf");
    sandbox.run("fit hf:org/model/d-Q8_0.gguf --on node.json").exits(0);
}

#[test]
fn the_cache_comes_before_the_network() {
    let hub = Hub::of(model());
    let offline = using(&hub).set("HF_HUB_OFFLINE", "1");
    offline.run(FIT).exits(3).complains("HF_HUB_OFFLINE forbids the network");
    for sandbox in [offline, using(&hub)] {
        sandbox.write("huggingface/hub/models--org--model/refs/main", "abc");
        download(&sandbox, "huggingface/hub/models--org--model/snapshots/abc");
        gives_the_whole_model(&sandbox);
    }
    assert!(hub.requests().is_empty());
    let partial = using(&hub);
    partial.write("huggingface/hub/models--org--model/refs/main", "abc");
    partial.write("huggingface/hub/models--org--model/snapshots/abc/config.json", &model().0[0].1);
    gives_the_whole_model(&partial);
}

#[test]
fn the_token_goes_to_the_hub_and_not_where_it_redirects() {
    let storage = Hub::of(model());
    let files = model();
    let elsewhere = storage.url.clone();
    let hub = Hub::new(move |request| {
        if request.is_for_a_file() {
            return Answer::new(302, "").with("location", format!("{elsewhere}{}", request.target));
        }
        files.answer(request)
    });
    gives_the_whole_model(&using(&hub));
    let logged_in = using(&hub).unset("HF_TOKEN");
    logged_in.write("huggingface/token", format!("\u{feff}{TOKEN}\r\n"));
    gives_the_whole_model(&logged_in);
    for (server, expected) in [(hub, Some(format!("Bearer {TOKEN}"))), (storage, None)] {
        let all = server.requests();
        assert!(all.len() >= 8);
        assert!(all.iter().all(|one| one.headers.get("authorization") == expected.as_ref()));
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let echo = |status| Answer::new(status, TOKEN).with("x-error-message", TOKEN);
    for (answer, code, cause) in [
        (echo(403).with("x-error-code", "GatedRepo"), 2, "it is gated; accept its terms"),
        (echo(401), 2, "no such model; if it is private or gated"),
        (echo(429).with("retry-after", 300), 3, "rate limit is reached; try again in 300 s"),
        (echo(429).with("ratelimit", r#""api";r=0;t=55"#), 3, "try again in 55 s"),
        (echo(429).with("ratelimit", r#""api";r=7;t=55"#), 3, "try again later"),
        (
            Answer::new(403, "").with("x-error-message", "Access to this resource is disabled."),
            2,
            "has disabled",
        ),
        (echo(503).with("retry-after", 0), 3, "HTTP status 503"),
        (echo(302).with("location", format!("/org/model/resolve/{TOKEN}")), 3, "without end"),
        (Answer { stalls: true, ..Answer::new(200, "") }, 3, "hf:org/model: "),
        (echo(200), 3, "the hub"),
    ] {
        for on_files in [false, true] {
            let files = model();
            let answer = answer.clone();
            let hub = Hub::new(move |request| {
                if request.is_for_a_file() || !on_files {
                    return answer.clone();
                }
                files.answer(request)
            });
            let run = using(&hub).run(&format!("{FIT} --timeout 1s -v"));
            assert_eq!(keeps_the_token(run).exits(code).complains(cause).stdout, "");
        }
    }
}

#[test]
fn a_file_that_stalls_ends_in_time() {
    let files = model();
    let hub = Hub::new(move |request| Answer {
        stalls: request.target.starts_with(&format!("/cdn/{}", SHARDS[1])),
        ..files.answer(request)
    });
    using(&hub).run(&format!("{FIT} --timeout 1s")).exits(3).complains("no answer within 1s");
}

#[test]
fn pages_a_short_rate_limit_and_ignored_ranges_give_the_same_answer() {
    let files = model();
    let count = Arc::new(AtomicUsize::new(0));
    gives_the_whole_model(&using(&Hub::new(move |request| {
        let page = |range: std::ops::Range<usize>| Files(files.0[range].to_vec()).listing();
        match count.fetch_add(1, Ordering::Relaxed) {
            0 => Answer::new(429, "").with("ratelimit", r#""api";r=0;t=0"#),
            1 => Answer::new(408, ""),
            _ if request.is_for_a_file() => Answer::new(200, files.file(&request.target)),
            _ if request.target == "/second" => page(3..4),
            _ => page(0..3).with("link", r#"</second>; rel="next""#),
        }
    })));
    let endless = Hub::new(|_| Answer::new(200, "[]").with("link", r#"</more>; rel="next""#));
    using(&endless).run(FIT).exits(3).complains("over the limit of 200 pages");
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let hub = Hub::of(model());
    let proxy = Hub::of(model());
    gives_the_whole_model(&using(&hub).set("HTTP_PROXY", &proxy.url));
    assert!(hub.requests().is_empty());
    let seen = proxy.requests().len();
    gives_the_whole_model(&using(&hub).set("HTTP_PROXY", &proxy.url).set("NO_PROXY", "127.0.0.1"));
    assert_eq!(proxy.requests().len(), seen);
}

#[test]
fn a_header_of_ten_megabytes_takes_a_few_ranges_that_end_with_it() {
    let file = gguf_of(F16, 40, 300_000);
    let weights_bytes = (2 + 4 * 40) * NUMBERS as usize * 2;
    let header_bytes = file.len() - weights_bytes;
    assert!(header_bytes > 10_000_000);
    let hub = Hub::of(Files(vec![("m.gguf", file)]));
    assert_eq!(using(&hub).json(FIT, 0)["weights_bytes"], weights_bytes);
    let requests = hub.requests();
    let resolved = requests.iter().filter(|request| request.is_for_a_file());
    let ranges: Vec<_> = resolved.filter_map(|request| request.range()).collect();
    assert!(ranges.len() <= 7 && requests.len() == 1 + 2 * ranges.len(), "{ranges:?}");
    assert!(ranges.iter().all(|(_, last)| *last < header_bytes + 65_536), "{ranges:?}");
}

#[test]
fn an_expired_token_is_named_and_can_be_withheld() {
    let hub = Hub::of(model());
    let expired = using(&hub).set("HF_TOKEN", "hf_ofLastYear");
    expired.run(FIT).refuses("the hub refuses your token, which may have expired");
    gives_the_whole_model(&expired.set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"));
}

#[test]
fn a_refusal_by_the_storage_is_not_blamed_on_gating() {
    let files = model();
    let hub = Hub::new(move |request| {
        if request.target.starts_with("/cdn/") {
            return Answer::new(403, "");
        }
        files.answer(request)
    });
    using(&hub).run(FIT).exits(3).complains("the hub's storage answered with HTTP status 403");
}

#[test]
fn a_base_model_fails_as_it_would_by_itself() {
    for (status, code) in [(503, 3), (429, 3), (401, 2)] {
        let adapter = Files(vec![
            ("adapter_config.json", br#"{"base_model_name_or_path": "org/base"}"#.to_vec()),
            ("adapter_model.safetensors", bytes_named("q.lora_A.weight", 10)),
        ]);
        let hub = Hub::new(move |request| {
            if request.target.contains("/org/base/") {
                return Answer::new(status, "").with("retry-after", 60);
            }
            adapter.answer(request)
        });
        using(&hub).run(FIT).exits(code).complains("its base model 'org/base' cannot be read");
    }
}

#[test]
fn a_mistyped_path_is_not_sent_to_the_hub() {
    let hub = Hub::of(model());
    let sandbox = using(&hub);
    sandbox.write("org/notes", "");
    for path in ["org/model", "org/model:Q4_0", "models/m.pt", "models/M.GGUF"] {
        sandbox.run(&format!("fit {path}")).refuses(&format!("{path}: cannot read it"));
    }
    assert!(hub.requests().is_empty());
    gives_the_whole_model(&sandbox);
}

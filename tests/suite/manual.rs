//! The commands in the manual and in `--help` run, and the manual's links lead somewhere.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::fleet::HELLO;
use crate::generated::COMMANDS;
use crate::support::reports::{edited, fixture, fleet, node, scaled};
use crate::support::{DEVTOOL, Run, Sandbox, needs_program};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let pages = pages.chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each command gets the files that the examples name, a simulated card, a fleet in which the
/// first host is this machine, and a devtool that hurries.
fn stage() -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().set("GITHUB_STEP_SUMMARY", "summary.md");
    let sandbox =
        sandbox.with_ssh(&format!("test $host = gpu01 && exec '{DEVTOOL}' __serve; exit 255"));
    sandbox.script(
        "bin/srun",
        "while test $1 != devtool; do shift; done; shift; SLURM_PROCID=0 exec hurried \"$@\"",
    );
    sandbox.script(
        "bin/hurried",
        &format!(
            "case \"$*\" in\n\
         bench*--sweep*) set -- \"$@\" --time 1ms --dry-run;;\n\
         bench*--repeat*) set -- $(echo \"$*\" | sed 's/--repeat [0-9]*/--repeat 1/') --time 1ms --size 64KiB;;\n\
         bench*) set -- \"$@\" --time 1ms --size 64KiB;;\n\
         stress*) set -- $(echo \"$*\" | sed 's/--time [0-9a-z]*//') --time 1ms --size 1MiB;;\n\
         diag*) set -f; set -- $(echo \"$*\" | sed -E 's/--(time|level) [0-9a-z]*//g') --level quick;;\n\
         watch*) set -f; set -- $(echo \"$*\" | sed 's/--count [0-9]*//') --count 1;;\n\
         esac\n\
         '{DEVTOOL}' \"$@\"; code=$?; echo $code >>codes; exit $code"
        ),
    );
    sandbox.write("model.gguf", fixture("tiny.gguf"));
    sandbox.write("check.json", fixture("format-1/check.json"));
    for name in ["report.json", "baseline.json", "reports/a.json"] {
        sandbox.write(name, fixture("format-1/bench.json"));
    }
    sandbox
}

/// An example may well answer no, but it is never bad usage.
#[track_caller]
fn assert_runs(sandbox: &Sandbox, script: &str) {
    sandbox.write("codes", "");
    let run = sandbox.shell(&format!("devtool() {{ hurried \"$@\"; }}\n{}", script));
    let codes = sandbox.read("codes");
    assert!(codes.lines().all(|code| ["0", "1", "3"].contains(&code)), "{script}\n{run:?}");
    assert!(
        !codes.is_empty() || (script.starts_with("jq") && run.code == Some(0)),
        "{script}\n{run:?}"
    );
    assert!(!run.stderr.contains("jq: error") && !run.stderr.contains("sh: "), "{script}\n{run:?}");
}

#[test]
fn the_manuals_commands_run() {
    let Some(_) = needs_program("jq") else { return };
    let mut count = 0;
    for (_, text) in pages() {
        let sandbox = stage();
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for block in blocks.filter(|block| !block.starts_with("cargo")) {
            assert_runs(&sandbox, block);
            count += 1;
        }
    }
    assert!(count > 10);
}

/// The shell blocks under a heading of a page.
fn recipe(page: &str, heading: &str) -> Vec<String> {
    let (_, text) = pages().into_iter().find(|(path, _)| path.ends_with(page)).unwrap();
    let section =
        text.split_once(&format!("## {heading}\n")).unwrap().1.split("\n## ").next().unwrap();
    section
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Runs a script that stops at the first failure, where every machine answers with this report.
/// A local `bench` must be of every GPU, or of the default device. Only it is replaced: the rest is the real devtool.
fn run_on(sandbox: &Sandbox, report: &Value, script: &str) -> Run {
    sandbox.save("measured.json", report);
    sandbox.write(
        "answer",
        json!({ "Answer": { "report": report, "verdict": "Done" } }).to_string() + "\n",
    );
    let bench = "case \"$*\" in *--host*) command devtool \"$@\";; \
        'bench gpus '*|'bench --repeat '*) for last; do :; done; cp measured.json \"$last\";; \
        bench*) exit 9;; *) command devtool \"$@\";; esac";
    sandbox.shell(&format!("set -e; devtool() {{ {bench}; }}\n{script}"))
}

/// A copy in which each result had five rounds at its figure.
fn in_rounds(report: &Value) -> Value {
    let mut report = report.clone();
    for result in report["results"].as_array_mut().unwrap() {
        result["rounds"] = json!(vec![json!({ "value": result["value"] }); 5]);
    }
    report
}

#[test]
fn the_recipe_for_a_shared_runner_fails_only_a_slower_machine() {
    let sandbox = Sandbox::new();
    let [once, job] = &recipe("ci.md", "On a shared runner")[..] else {
        panic!("the recipe has changed")
    };
    let good = node("gpu01", 1);
    run_on(&sandbox, &in_rounds(&good), once).exits(0);
    run_on(&sandbox, &in_rounds(&scaled(&good, "compute", 0.99)), job).exits(0);
    run_on(&sandbox, &in_rounds(&scaled(&good, "compute", 0.8)), job).exits(1);
}

#[test]
fn the_recipes_pass_a_good_machine_and_name_the_bad_card() {
    let Some(_) = needs_program("jq") else { return };
    let sandbox = Sandbox::new()
        .set("GITHUB_STEP_SUMMARY", "summary.md")
        .with_ssh(&format!("{HELLO}; cat answer"));
    let good = in_rounds(&node("gpu01", 8));
    let bad =
        edited(&scaled(&good, "alloc", 1.01), &[("/devices/4/readings/ecc_uncorrected", json!(3))]);
    let [once, job, _, list] = &recipe("ci.md", "On a dedicated machine")[..] else {
        panic!("the recipe has changed")
    };
    run_on(&sandbox, &good, once).exits(0);
    run_on(&sandbox, &scaled(&good, "alloc", 1.01), job).exits(0);
    assert_eq!(run_on(&sandbox, &good, list).exits(0).stdout, "");
    run_on(&sandbox, &bad, job).exits(1);
    assert!(
        sandbox.read("summary.md").contains("### PASS")
            && sandbox.read("summary.md").contains("### FAIL")
    );
    run_on(&sandbox, &bad, list).exits(0).prints("gpu01 cuda:3 memory-errors: 3 memory errors");

    let accept = &recipe("fleet.md", "Accepting a node")[0];
    run_on(&sandbox, &good, accept).exits(0).prints("PASS");
    run_on(&sandbox, &node("gpu01", 7), accept).exits(1);
    run_on(&sandbox, &bad, accept).exits(1).prints("FAIL: cuda:3: 3 memory errors");
    sandbox.script("bin/scontrol", "echo \"$@\"");
    let drain = recipe("diag.md", "Draining the bad nodes")[0].replace("[01-64]", "01");
    let drain = format!("set +e; {drain}");
    assert_eq!(run_on(&sandbox, &good, &drain).exits(0).stdout, "");
    run_on(&sandbox, &bad, &drain).exits(0).prints("update NodeName=gpu01 State=DRAIN");
    for block in recipe("fleet.md", "Finding a slow card") {
        run_on(&sandbox, &node("gpu", 1), &block).exits(0);
    }

    let queries = &recipe("reports.md", "Documents")[0];
    for document in [&good, &fleet(std::slice::from_ref(&good))] {
        sandbox.save("report.json", document);
        run_on(&sandbox, &good, queries).exits(0).prints("gpu01 cuda:7 compute.f32 66208");
    }
}

#[test]
fn the_manual_has_every_test_and_warning() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let sandbox = Sandbox::new();
    let refusal = sandbox.run("check a.json --require warning!=none").stderr;
    let codes = refusal.split_once("the codes are ").unwrap().1.lines().next().unwrap();
    let help = sandbox.run("bench --help").stdout;
    let tests = help.split_once("by default):\n").unwrap().1.split("\n\n").next().unwrap();
    for word in codes.split(", ").chain(tests.split_whitespace()) {
        assert!(manual.contains(&format!("`{}`", word.trim_end_matches('*'))), "{word}");
    }
}

#[test]
fn the_helps_examples_run() {
    let sandbox = stage();
    for command in [""].into_iter().chain(COMMANDS) {
        let help = sandbox.run(&format!("{command} --help")).exits(0).stdout;
        assert_runs(&sandbox, help.split_once("Examples:\n").unwrap().1);
    }
}

#[test]
fn links_lead_somewhere() {
    for (path, text) in pages() {
        for target in text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(
                target.starts_with("https://") || path.with_file_name(target).exists(),
                "{}: {target}",
                path.display()
            );
        }
    }
}

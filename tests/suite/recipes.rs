//! The files in `recipes`, run as far as a machine without Slurm, Kubernetes or systemd allows.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::diag::cards;
use crate::support::{DEVTOOL, Sandbox, needs_program};

fn recipe(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes").join(name)
}

fn with_a_bad_card(sandbox: Sandbox) -> Sandbox {
    sandbox.answering("1/nvmlDeviceGetTotalEccErrors(1,volatile)", 0, "3")
}

#[test]
fn the_slurm_prolog_drains_only_a_node_that_fails() {
    // The recipe's own search path comes first, so functions stand in for the programs.
    let run = |sandbox: &Sandbox, gpus: &str| {
        sandbox.shell(&format!(
            "devtool() {{ '{DEVTOOL}' \"$@\"; }}; scontrol() {{ printf '%s\\n' \"$@\"; }}\n\
             SLURMD_NODENAME=gpu01 SLURM_JOB_GPUS={gpus}; . '{}'",
            recipe("slurm-prolog").display()
        ))
    };
    assert_eq!(run(&cards(2), "0,1").exits(0).stdout, "");
    assert_eq!(run(&cards(2).set("SIM_FAULT", "nvmlInit_v2:crash"), "0,1").exits(0).stdout, "");
    let bad = with_a_bad_card(cards(2));
    assert_eq!(run(&bad, "").exits(0).stdout, "");
    assert_eq!(
        run(&bad, "0,1").exits(1).stdout,
        "update\nNodeName=gpu01\nState=DRAIN\n\
         Reason=FAIL: cuda:1: 3 memory errors were not corrected\n"
    );
}

#[test]
fn the_kubernetes_job_asks_for_the_cards_that_it_expects() {
    let Some(_) = needs_program("yq") else { return };
    let path = recipe("kubernetes-job.yaml");
    let job: Value = Sandbox::new().shell(&format!("yq . '{}'", path.display())).exits(0).json();
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let count = container["resources"]["limits"]["nvidia.com/gpu"].as_u64().unwrap() as u32;
    let words = container["command"].as_array().unwrap()[1..].iter();
    let arguments: Vec<&str> = words.map(|word| word.as_str().unwrap()).collect();
    let command = arguments.join(" ") + " --level quick";
    cards(count).run(&command).exits(0);
    cards(count - 1).run(&command).exits(1);
}

#[test]
fn the_systemd_units_are_valid_and_the_service_saves_its_verdict() {
    let service = std::fs::read_to_string(recipe("devtool-diag.service")).unwrap();
    let command = service.lines().find_map(|line| line.strip_prefix("ExecStart=devtool ")).unwrap();
    let sandbox = with_a_bad_card(cards(2));
    std::fs::create_dir(sandbox.path("devtool")).unwrap();
    sandbox.run(&command.replace("%S", ".")).exits(1);
    sandbox.run("check devtool/diag.json --healthy").exits(1);

    let Some(_) = needs_program("systemd-analyze") else { return };
    sandbox.write("devtool-diag.service", service.replace("=devtool diag", "=/bin/true diag"));
    sandbox.write("devtool-diag.timer", std::fs::read(recipe("devtool-diag.timer")).unwrap());
    let run = sandbox.shell("systemd-analyze verify ./devtool-diag.timer ./devtool-diag.service");
    assert!(!run.exits(0).stderr.contains("devtool-diag"));
}

//! `watch`: through a pipe, on a terminal, and for a fleet.

use serde_json::{Value, json};

use crate::support::{Document, Run, Sandbox};

#[test]
fn watch_prints_lines_when_piped_and_json_lines_when_asked() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_LOAD", "50");
    let run = sandbox
        .run("watch --count 2 --interval 10ms")
        .exits(0)
        .prints("cuda:0 used_mib=1 total_mib=64 load_percent=50 celsius=41");
    assert_eq!((run.stdout.lines().count(), run.stdout.contains('\x1b')), (4, false));
    let run = sandbox.run("watch --count 3 --interval 10ms --json").exits(0);
    let samples: Vec<Value> =
        run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (samples.len(), &samples[2]["kind"], samples[2].each("devices", "id")),
        (3, &json!("sample"), vec!["cpu", "cuda:0"])
    );
    assert!(samples[0].device("cpu")["readings"]["load"].is_number());
    sandbox.run("watch cuda:4").exits(3);
    sandbox.shell("devtool watch --interval 10ms | head -1").exits(0);
    sandbox.assert_no_process_is_left();
}

#[test]
fn watch_outlives_a_monitor_that_dies() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_FAULT", "nvmlDeviceGetCount_v2:crash:2");
    let run = sandbox.run("watch --count 3 --interval 10ms --json").exits(0);
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    last.find("monitors", "name", "nvml").is("failed", "SIGSEGV");
    assert!(
        last.device("cuda:0")["readings"]["load"].is_null()
            && last.device("cpu")["readings"]["used_bytes"].is_number()
    );
}

#[test]
fn watchs_memory_stays_flat() {
    use std::io::BufRead;
    let sandbox = Sandbox::new().with_cuda();
    let mut child = sandbox.devtool("watch --interval 1us --json").spawn().unwrap();
    let mut lines = std::io::BufReader::new(child.stdout.take().unwrap()).lines();
    let mut kibibytes_after = |samples| -> u64 {
        lines.nth(samples).unwrap().unwrap();
        let anonymous = |status: String| {
            status.split("RssAnon:").nth(1)?.split_whitespace().next()?.parse::<u64>().ok()
        };
        sandbox
            .processes()
            .iter()
            .filter_map(|process| anonymous(std::fs::read_to_string(process.join("status")).ok()?))
            .sum()
    };
    let early = kibibytes_after(200);
    let late = kibibytes_after(2000);
    assert!(early > 0 && late < early + 256, "{early} KiB, then {late} KiB");
    sandbox.shell(&format!("kill -INT {}", child.id()));
    for _line in lines {}
    Run::from(child.wait_with_output().unwrap()).exits(130);
}

/// Each card has a process and an MPS client. The first one's command line holds an escape code.
fn busy_cards(count: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", count).set("SIM_LOAD", "50");
    sandbox.set("SIM_PID", "42").set("SIM_MPS_PID", "43").unset("NO_COLOR").with_tree(&[
        ("proc/self/ns/pid", "->pid:[4026531836]"),
        ("proc/42/comm", "python"),
        ("proc/42/cmdline", "python\0evil\x1b[?1049l.py\0"),
        ("proc/42/status", "Uid:\t0\t0\t0\t0"),
        ("proc/43/comm", "client"),
    ])
}

#[test]
fn a_session_scrolls_follows_a_resize_and_is_suspended() {
    let sandbox = busy_cards("8");
    let Some(terminal) = sandbox.terminal() else { return };
    // Samples are rare, so that it is the keys that redraw.
    terminal.enter("devtool watch --interval 1h").shows("↓ more, q quits");
    terminal.shows("42 root 1 MiB python evil�[?1049l.py").shows("1 MiB client");
    assert_eq!(terminal.modes(), [false, true]);
    terminal.press("End").shows("↑ more, q quits").shows("cuda:0 43");
    terminal.tmux(&["resize-window", "-x", "200", "-y", "60"]);
    terminal.shows("UTC q quits").shows("72/300");
    terminal.press("C-z").shows("Stopped");
    assert_eq!(terminal.modes(), [true, false]);
    terminal.enter("fg; echo ended $?").shows("72/300").press("q").shows("ended 0");
    drop(terminal);
    sandbox.assert_no_process_is_left();
}

#[test]
fn the_terminal_is_given_back_after_every_exit() {
    let sandbox = busy_cards("1");
    let Some(terminal) = sandbox.terminal() else { return };
    sandbox.script("watch", "echo $$ >pid; exec devtool watch --interval 1h \"$@\"");
    let session = sandbox.script(
        "session",
        "clear; stty -g >before; ./watch \"$@\"; s=$?; stty -g >after; echo ended $s",
    );
    for (ending, code) in
        [("q", 0), ("C-c", 130), ("-TERM", 130), ("-HUP", 130), ("-QUIT", 130), ("-INT", 130)]
    {
        terminal.enter(&session).shows("q quits");
        if ending.starts_with('-') {
            sandbox.shell(&format!("kill {ending} $(cat pid)")).exits(0);
        } else {
            terminal.press(ending);
        }
        terminal.shows(&format!("ended {code}"));
        assert_eq!(terminal.modes(), [true, false], "{ending}");
        assert_eq!(sandbox.read("before"), sandbox.read("after"), "{ending}");
    }
    terminal.enter(&format!("{session} --count 1")).shows("ended 0").shows("cuda:0 42 root");
    assert_eq!(terminal.modes(), [true, false]);
    terminal.enter("clear; ./watch").shows("q quits");
    drop(terminal);
    sandbox.assert_no_process_is_left();
}

#[test]
fn no_color_is_honoured() {
    let sandbox = busy_cards("1");
    let Some(terminal) = sandbox.terminal() else { return };
    let has_colour = |setting| {
        terminal.enter(&format!("clear; {setting} devtool watch; echo ended")).shows("q quits");
        let screen = terminal.shows("cuda:0 42").tmux(&["capture-pane", "-pe"]);
        terminal.press("q").shows("ended");
        ["[38;", "[32m"].iter().any(|colour| screen.contains(colour))
    };
    assert_eq!(["", "NO_COLOR=1"].map(has_colour), [true, false]);
}

#[test]
fn a_fleet_is_watched_in_every_format_and_a_bad_host_costs_only_itself() {
    let sandbox = busy_cards("2").with_ssh(
        "[ $host = down ] && echo 'Connection refused' >&2 && exit 255\nexec sh -c \"$command\"",
    );
    let watch = "devtool watch gpus --host 'n[1-2],down' --parallel 1 --interval 10ms";
    let run = |more| sandbox.shell(&format!("{watch} --count 2 {more}")).exits(3);
    let lines = run("").prints("n2 cuda:1 used_mib=2").prints("down ssh error=").stdout;
    assert_eq!(lines.lines().count(), 2 * 2 * 2 + 1);
    let json = run("--json").prints("Connection refused").stdout;
    assert!(!json.contains("evil") && json.matches("\"target\":\"n1\"").count() == 2, "{json}");
    run("--prometheus a.prom");
    for series in ["host_up{host=\"down\"} 0", "host_up{host=\"n1\"} 1", "host_up{host=\"n2\"} 1"] {
        assert!(sandbox.read("a.prom").contains(series), "{series}");
    }
    let Some(terminal) = sandbox.terminal() else { return };
    terminal.enter(&format!("{watch}; echo ended $?")).shows("3 hosts 4 x").shows("1 problem");
    terminal.shows("Connection refused").shows("n2 cuda:0 42 root").press("q").shows("ended");
    drop(terminal);
    sandbox.assert_no_process_is_left();
}

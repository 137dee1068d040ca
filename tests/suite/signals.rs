//! A signal or a pause is never a device's fault.

use std::process::Child;
use std::time::Duration;

use crate::support::{Document, Run, Sandbox, eventually};

/// Starts a command on a card whose kernels take 30 ms each, and waits until it runs them.
fn running(arguments: &str) -> (Sandbox, Child) {
    let sandbox = Sandbox::new().with_cuda().set("SIM_LATE", "20").answering("pace", 0, "30");
    let child = sandbox.devtool(&format!("{arguments} --json")).spawn().unwrap();
    eventually("the load", || sandbox.path("sim.log.late0").exists());
    (sandbox, child)
}

fn workers(sandbox: &Sandbox, supervisor: &Child) -> String {
    let ids = sandbox
        .processes()
        .into_iter()
        .map(|process| process.file_name().unwrap().display().to_string());
    ids.filter(|id| *id != supervisor.id().to_string() && id.parse::<u32>().is_ok())
        .collect::<Vec<_>>()
        .join(" ")
}

fn pause(sandbox: &Sandbox, processes: &str, seconds: u64) {
    sandbox.shell(&format!("kill -STOP {processes}"));
    std::thread::sleep(Duration::from_secs(seconds));
    sandbox.shell(&format!("kill -CONT {processes}"));
}

#[test]
fn a_pause_counts_in_no_deadline() {
    let (sandbox, child) =
        running("bench cuda:0 --test bandwidth.read --size 1MiB --time 3s --timeout 3s");
    // The supervisor wakes first, to a worker that has been silent.
    pause(&sandbox, &format!("{} {}", child.id(), workers(&sandbox, &child)), 5);
    Run::from(child.wait_with_output().unwrap())
        .exits(0)
        .json()
        .result("bandwidth.read")
        .is("ok", "");
}

#[test]
fn a_pause_counts_in_no_sample() {
    // It has one variant, so all its time goes to at least 30 samples of 60 ms.
    let sandbox = Sandbox::new();
    let child = sandbox
        .devtool("bench cpu --test latency.memory --size 64KiB --time 6s --json")
        .spawn()
        .unwrap();
    eventually("the kernel", || {
        let threads =
            sandbox.processes().into_iter().flat_map(|process| process.join("task").read_dir());
        let mut names = threads
            .flatten()
            .flatten()
            .flat_map(|thread| std::fs::read(thread.path().join("comm")));
        names.any(|name| name == b"kernel\n")
    });
    std::thread::sleep(Duration::from_millis(500));
    pause(&sandbox, &workers(&sandbox, &child), 5);
    let report = Run::from(child.wait_with_output().unwrap()).exits(0).json();
    let latency = report.result("latency.memory");
    let longest =
        latency.items("samples").iter().filter_map(|time| time.as_f64()).fold(0.0, f64::max);
    assert!(longest < 25.0 * latency["value"].as_f64().unwrap(), "{latency:#}");
}

#[test]
fn stress_gets_its_whole_time_and_unloads_while_nobody_watches() {
    let (sandbox, child) =
        running("stress cuda:0 --test compute --time 8s --timeout 3s --max-temperature 80");
    let workers = workers(&sandbox, &child);
    let switches = || -> Vec<String> {
        let status = |id| std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        workers
            .split(' ')
            .map(|id| status(id).split("voluntary").nth(1).unwrap().to_owned())
            .collect()
    };
    sandbox.shell(&format!("kill -STOP {}", child.id()));
    eventually("the workers resting", || {
        let before = switches();
        std::thread::sleep(Duration::from_secs(1));
        switches() == before
    });
    let resting = switches();
    // Longer than a device may go without a temperature.
    std::thread::sleep(Duration::from_secs(8));
    assert_eq!(switches(), resting);
    sandbox.shell(&format!("kill -CONT {}", child.id()));
    let report = Run::from(child.wait_with_output().unwrap()).exits(0).json();
    assert!(report.result("stress.compute").items("series").len() >= 7, "{report:#}");
}

#[test]
fn a_signal_that_reaches_the_workers_first_is_an_interruption() {
    for command in ["bench cuda:0 --test bandwidth --size 1MiB --time 60s", "stress cuda:0"] {
        let (sandbox, child) = running(command);
        sandbox.shell(&format!("kill -TERM {}", workers(&sandbox, &child)));
        let report = Run::from(child.wait_with_output().unwrap()).exits(130).json();
        assert!(
            report["complete"] == false && !report.each("results", "status").contains(&"failed")
        );
        sandbox.assert_no_process_is_left();
    }
}

/// Returns the state that `ps` shows for the process whose id is in the file `pid`, or `None` once
/// that process has ended.
fn state_of_watch(sandbox: &Sandbox) -> Option<char> {
    let stat =
        std::fs::read_to_string(format!("/proc/{}/stat", sandbox.read("pid").trim())).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|state| *state != 'Z')
}

#[test]
fn a_full_screen_that_was_stopped_in_any_way_goes_on_or_ends() {
    let sandbox = Sandbox::new();
    let Some(terminal) = sandbox.terminal() else { return };
    sandbox.script("watch", "echo $$ >pid; exec devtool watch cpu --interval 1h");
    for way in ["C-z", "-TSTP", "-STOP"] {
        let stop = || {
            terminal.shows("q quits");
            if way.starts_with('-') {
                sandbox.shell(&format!("kill {way} $(cat pid)")).exits(0);
            } else {
                terminal.press(way);
            }
            eventually("the stop", || state_of_watch(&sandbox) == Some('T'));
        };
        terminal.enter("clear; ./watch");
        stop();
        if way != "-STOP" {
            assert_eq!(terminal.modes(), [true, false], "{way}");
        }
        // In the background it keeps running, and leaves the terminal to the shell.
        sandbox.shell("kill -CONT $(cat pid)").exits(0);
        eventually("the shell's screen", || terminal.modes() == [true, false]);
        terminal.enter("clear; echo free $((6*7))").shows("free 42");
        assert_ne!(state_of_watch(&sandbox), Some('T'), "{way}");
        terminal.enter("fg");
        stop();
        // A shell's kill sends both to a stopped job.
        sandbox.shell("kill $(cat pid); kill -CONT $(cat pid)").exits(0);
        eventually("the end", || state_of_watch(&sandbox).is_none());
        eventually("the shell's screen", || terminal.modes() == [true, false]);
    }
}

#[test]
fn a_watch_whose_reader_never_reads_still_ends() {
    let sandbox = Sandbox::new();
    let (_reader, mut writer) = std::io::pipe().unwrap();
    let mut command = sandbox.devtool("watch cpu --json -o log");
    let mut child = command.stdout(writer.try_clone().unwrap()).spawn().unwrap();
    std::thread::spawn(move || std::io::copy(&mut std::io::repeat(b' '), &mut writer));
    eventually("the first sample", || !sandbox.read("log").is_empty());
    sandbox.shell(&format!("kill {}", child.id())).exits(0);
    eventually("the end", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

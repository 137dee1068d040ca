//! A sandbox to run devtool in, and ways to look at what it did.

pub mod buffers;
#[cfg(target_os = "linux")]
pub mod cluster;
pub mod hub;
#[cfg(target_os = "linux")]
mod machines;
pub mod models;
pub mod reports;
pub mod series;
#[cfg(target_os = "linux")]
pub mod sim;
#[cfg(target_os = "linux")]
pub mod ssh;
#[cfg(target_os = "linux")]
mod terminal;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const DEVTOOL: &str = env!("CARGO_BIN_EXE_devtool");

/// Arguments that make a test end quickly.
pub const QUICK: &str = "--size 64KiB --time 1ms";

/// Says that a test needs something that this machine lacks. In CI that is a failure.
pub fn skip(missing: &str) {
    assert!(std::env::var_os("DEVTOOL_NO_SKIPS").is_none(), "this test needs {missing}");
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Written directly, since the harness hides what a passing test prints.
    std::io::stderr().write_all(format!("SKIPPED {test}: needs {missing}\n").as_bytes()).unwrap();
}

/// Returns the first of these paths that exists. If none does, it reports a skip.
pub fn needs<P: AsRef<Path>>(what: &str, paths: impl IntoIterator<Item = P>) -> Option<PathBuf> {
    let found = paths.into_iter().map(|path| path.as_ref().to_owned()).find(|path| path.exists());
    found.or_else(|| {
        skip(what);
        None
    })
}

pub fn needs_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    needs(
        name,
        std::env::split_paths(&path)
            .chain(["/usr/sbin".into()])
            .map(|directory| directory.join(name)),
    )
}

/// A scratch directory and an environment in which the machine's own GPUs and the network are hidden.
pub struct Sandbox {
    directory: tempfile::TempDir,
    environment: BTreeMap<String, Option<OsString>>,
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut sandbox = Self { directory, environment: BTreeMap::new() };
        std::fs::create_dir(sandbox.path("lib")).unwrap();
        for (variable, _) in std::env::vars_os() {
            let variable = variable.to_string_lossy();
            let starts =
                ["HF_", "HUGGING", "TRANSFORMERS_"].map(|start| variable.starts_with(start));
            if starts.contains(&true) || variable.to_uppercase().ends_with("_PROXY") {
                sandbox = sandbox.unset(&variable);
            }
        }
        sandbox = sandbox.set("HF_HUB_OFFLINE", "1");
        for (variable, name) in [
            ("LD_LIBRARY_PATH", "lib"),
            ("OCL_ICD_VENDORS", "lib"),
            ("SIM_LOG", "sim.log"),
            ("HF_HOME", "huggingface"),
        ] {
            let path = sandbox.path(name);
            sandbox = sandbox.set(variable, path);
        }
        let nothing = sandbox.path("no-driver.json");
        let sandbox = sandbox.set("VK_ICD_FILENAMES", nothing).set("CUDA_VISIBLE_DEVICES", "-1");
        let sandbox = sandbox.set("ROCR_VISIBLE_DEVICES", "-1").set("ZE_AFFINITY_MASK", "99");
        let sandbox =
            sandbox.unset("VIRTUAL_ENV").unset("CONDA_PREFIX").unset("HIP_PATH").unset("ROCM_PATH");
        ["VK_DRIVER_FILES", "DEVTOOL_DEVICE", "DEVTOOL_SYSROOT", "NVIDIA_VISIBLE_DEVICES"]
            .iter()
            .fold(sandbox, |s, v| s.unset(v))
    }

    pub fn set(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.insert(variable.to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn unset(mut self, variable: &str) -> Self {
        self.environment.insert(variable.to_owned(), None);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn save(&self, name: &str, document: &Value) -> &Self {
        self.write(name, format!("{document:#}"));
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        for (variable, value) in &self.environment {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        command
    }

    /// Returns a command that runs devtool with these arguments, which are split at spaces.
    pub fn devtool(&self, arguments: &str) -> Command {
        let mut command = self.command(DEVTOOL);
        command.args(arguments.split(' ').filter(|word| !word.is_empty()));
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.devtool(arguments).output().unwrap().into()
    }

    /// Runs a shell line, in which `devtool` is the binary under test.
    #[cfg(unix)]
    pub fn shell(&self, line: &str) -> Run {
        let directory = Path::new(DEVTOOL).parent().unwrap();
        let mut shell = self.command("sh");
        shell.args(["-c", &format!("PATH=$OURS:$PATH; {line}")]).env("OURS", directory);
        shell.output().unwrap().into()
    }

    /// Runs with `--json`, expects this exit code, and returns the document.
    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("{arguments} --json")).exits(code).json()
    }

    /// Runs `body` in a copy of this test that starts in the sandbox, since a process reads its
    /// library path only once. Returns `true` in the original.
    pub fn run_inside(&self, body: impl FnOnce()) -> bool {
        if std::env::var_os("DEVTOOL_TEST_INSIDE").is_some() {
            body();
            return false;
        }
        let test = std::thread::current().name().unwrap().to_owned();
        let mut command = self.command(std::env::current_exe().unwrap());
        let run = Run::from(
            command.args([&test, "--exact"]).env("DEVTOOL_TEST_INSIDE", "1").output().unwrap(),
        );
        run.exits(0).prints("1 passed");
        true
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// Tables wrap, so text is compared with its white space folded.
fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(folded(&self.stdout).contains(text), "no '{text}' in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(folded(&self.stderr).contains(text), "no '{text}' in:\n{}", self.stderr);
        self
    }

    /// Asserts a usage error: exit code 2, this message, and nothing on standard output.
    #[track_caller]
    pub fn refuses(self, text: &str) {
        assert_eq!(self.exits(2).complains(text).stdout, "");
    }

    /// Asserts that the output fits 80 columns, and holds nothing that a terminal would obey.
    #[track_caller]
    pub fn stays_plain(self) -> Self {
        assert_eq!(self.stdout.lines().find(|line| line.chars().count() > 80), None);
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(
            !all.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202E}'),
            "{all:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Ways to look things up in a JSON document.
pub trait Document {
    fn items(&self, list: &str) -> &[Value];

    /// Returns the text of one field of each item of a list.
    fn each(&self, list: &str, field: &str) -> Vec<&str> {
        self.items(list).iter().map(|item| item[field].as_str().unwrap_or("null")).collect()
    }

    #[track_caller]
    fn find(&self, list: &str, field: &str, value: &str) -> &Value {
        let found = self.items(list).iter().find(|item| item[field] == value);
        found.unwrap_or_else(|| panic!("no {field} {value} in {:#?}", self.items(list)))
    }

    #[track_caller]
    fn device(&self, id: &str) -> &Value {
        self.find("devices", "id", id)
    }

    #[track_caller]
    fn backend(&self, name: &str) -> &Value {
        self.find("backends", "name", name)
    }

    #[track_caller]
    fn result(&self, test: &str) -> &Value {
        self.find("results", "test", test)
    }

    /// Asserts the status, and that the reason holds this text.
    fn is(&self, status: &str, reason: &str);

    fn warns(&self, code: &str) -> bool {
        self.each("warnings", "code").contains(&code)
    }
}

impl Document for Value {
    #[track_caller]
    fn items(&self, list: &str) -> &[Value] {
        self[list].as_array().unwrap_or_else(|| panic!("no {list} in {self:#}"))
    }

    #[track_caller]
    fn is(&self, status: &str, reason: &str) {
        assert!(
            self["status"] == status && self["reason"].as_str().unwrap_or("").contains(reason),
            "{self:#}"
        );
        assert!(status == "ok" || self["value"].is_null(), "{self:#}");
    }
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 60, "never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// A sandbox with a [`reports::machine`] of so many cards in `node.json`.
pub fn with_cards(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("node.json", &reports::machine("node", &vec![1.0; count]));
    sandbox
}

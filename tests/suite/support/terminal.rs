//! A shell in a pseudo-terminal, under a tmux server of the sandbox's own.

use super::{Run, Sandbox, eventually, needs_program};

pub struct Terminal<'a>(&'a Sandbox);

impl Sandbox {
    /// Opens a terminal of 80 columns and 24 lines.
    pub fn terminal(&self) -> Option<Terminal<'_>> {
        needs_program("tmux")?;
        let start = "tmux -u -f /dev/null -S tmux.socket new-session -d -x 80 -y 24 sh -i";
        self.shell(start).exits(0);
        Some(Terminal(self))
    }
}

impl Terminal<'_> {
    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.0.command("tmux");
        command.args(["-u", "-S", "tmux.socket"]).args(arguments);
        Run::from(command.output().unwrap()).exits(0).stdout
    }

    /// Presses the key that tmux knows by this name, or else types the text.
    pub fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.press(line).press("Enter")
    }

    /// Waits for this text, with white space folded.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        let screen = || super::folded(&self.tmux(&["capture-pane", "-p"]));
        eventually(text, || screen().contains(text));
        self
    }

    /// Returns whether the cursor shows, and whether the alternate screen does.
    pub fn modes(&self) -> [bool; 2] {
        ["#{cursor_flag}", "#{alternate_on}"]
            .map(|mode| self.tmux(&["display", "-p", mode]).trim() == "1")
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0.shell("tmux -u -S tmux.socket capture-pane -p").stdout);
        }
        self.0.shell("tmux -S tmux.socket kill-server");
    }
}

//! A real sshd on loopback with throw-away keys, and stand-ins for `ssh`.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use super::{DEVTOOL, Sandbox, eventually, needs_program};

pub struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Returns a socket on loopback, and its port.
pub fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

impl Sandbox {
    /// Creates a shell script and returns its path. A child process writes it, because a file that
    /// another thread's fork holds open cannot be run.
    pub fn script(&self, name: &str, body: &str) -> String {
        let draft = self.write("draft", format!("#!/bin/sh\n{body}\n"));
        let path = self.write(&format!("{name}.in"), "");
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o755)).unwrap();
        let path = path.with_extension("");
        assert!(self.command("cp").args([&draft, &path]).status().unwrap().success());
        path.display().to_string()
    }

    /// In `body`, `$host` and `$command` are what `ssh` was given.
    pub fn with_ssh(self, body: &str) -> Self {
        self.script("bin/ssh", &format!("for word; do host=$command; command=$word; done\n{body}"));
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        self.set("PATH", path)
    }

    /// Creates a script that runs devtool in this sandbox, wherever it is started.
    pub fn far_devtool(&self, name: &str, first: &str) -> String {
        let settings: String = (self.environment.iter())
            .filter_map(|(name, value)| {
                Some(format!("export {name}='{}'\n", value.as_ref()?.display()))
            })
            .collect();
        let home = self.path("").display().to_string();
        self.script(name, &format!("cd '{home}'\n{settings}{first}\nexec '{DEVTOOL}' \"$@\""))
    }

    /// Every name leads to the server, unless `hosts`, in ssh's own syntax, says otherwise.
    pub fn with_sshd(self, hosts: &str) -> Option<(Self, Sshd)> {
        let server = needs_program("sshd")?;
        let client = needs_program("ssh")?;
        self.shell(
            "for key in host user other; do ssh-keygen -q -t ed25519 -N '' -f $key || exit; done",
        )
        .exits(0);
        let home = self.path("").display().to_string();
        let port = listener().1;
        self.write("banner", "Welcome!\n{\"not\": \"for devtool\"}\n");
        self.write("known_hosts", format!("[127.0.0.1]:{port} {}", self.read("host.pub")));
        let settings = self.write("sshd_config", format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey \"{home}host\"\nAuthorizedKeysFile \"{home}user.pub\"\n\
             Banner \"{home}banner\"\nPidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication yes\n"
        ));
        self.write("ssh_config", format!(
            "{hosts}\nHost * !keyless\nIdentityFile \"{home}user\"\n\
             Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile \"{home}other\"\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile \"{home}known_hosts\"\nRequestTTY force\n"
        ));
        // Run by root, sshd wants the empty directory that its service would have made.
        let _ = std::fs::create_dir("/run/sshd");
        let sshd = Sshd(self.command(server).arg("-Df").arg(settings).spawn().unwrap());
        eventually("sshd listening", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let body =
            format!("echo $$ >ssh.pid\nexec '{}' -F '{home}ssh_config' \"$@\"", client.display());
        Some((self.with_ssh(&body), sshd))
    }
}

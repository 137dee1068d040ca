//! The flags of every command that runs drivers: the timeout, and the hosts to run on.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint};

use crate::error::Result;
use crate::units::parse_duration;
use crate::worker::{Hosts, Launcher, Ssh, each_host_once};

/// A jump host's sshd starts to drop connections when ten are logging in.
const USUAL_PARALLEL: usize = 8;

#[derive(Args, Default)]
#[command(group(ArgGroup::new("machines").args(["hosts", "launcher"]).multiple(true)))]
pub(super) struct RunArguments {
    /// Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Run there through ssh: a name, a range such as 'gpu[01-64]', or @FILE; may repeat
    #[arg(long = "host", value_name = "HOST", value_hint = ValueHint::Hostname, help_heading = "Other machines")]
    hosts: Vec<Hosts>,
    /// Start devtool there with ssh, slurm, or a command that holds {host} [default: ssh]
    #[arg(long, value_name = "COMMAND", help_heading = "Other machines")]
    launcher: Option<Launcher>,
    /// How many hosts run at once, or for watch log in at once [default: 8]
    #[arg(long, value_name = "N", requires = "machines", help_heading = "Other machines")]
    pub parallel: Option<NonZeroUsize>,
    /// Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]
    #[arg(long, value_name = "PATH", requires = "machines", help_heading = "Other machines")]
    pub remote_path: Option<String>,
    /// Send this binary to those hosts for the run, and remove it afterwards
    #[arg(
        long,
        requires = "machines",
        conflicts_with = "remote_path",
        help_heading = "Other machines"
    )]
    pub copy: bool,
}

impl RunArguments {
    pub fn ssh(&self) -> Result<Ssh> {
        let launcher = self.launcher.clone().unwrap_or_default();
        if self.copy {
            Ssh::copying(launcher)
        } else {
            Ssh::new(launcher, self.remote_path.as_deref())
        }
    }

    /// The hosts to run on. There is none for a run on this machine.
    pub fn hosts(&self) -> Result<Vec<String>> {
        match &self.launcher {
            Some(launcher) if self.hosts.is_empty() => {
                Ok(each_host_once(&[launcher.default_hosts()?]))
            }
            _ => Ok(each_host_once(&self.hosts)),
        }
    }

    pub fn parallel(&self) -> usize {
        self.parallel.map_or(USUAL_PARALLEL, NonZeroUsize::get)
    }

    pub fn host_files(&self) -> impl Iterator<Item = &Path> {
        self.hosts.iter().filter_map(|hosts| hosts.file.as_deref())
    }
}

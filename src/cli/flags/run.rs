//! The flags of every command that runs drivers: the timeout, and the hosts to run on.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint};

use crate::runner::{HostList, RunOptions};
use crate::units::parse_duration;
use crate::worker::Launcher;

/// The default is below ten, because a jump host's sshd starts to drop connections when ten are
/// logging in.
const DEFAULT_PARALLEL: usize = 8;

#[derive(Args, Default)]
#[command(group(ArgGroup::new("machines").args(["hosts", "launcher"]).multiple(true)))]
pub(in crate::cli) struct RunArguments {
    /// Give up on a driver call after this long [default: 10s for list, info and watch, else 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Run on these hosts through ssh: a name, a range such as 'gpu[01-64]', or @FILE; can be repeated
    #[arg(long = "host", value_name = "HOST", value_hint = ValueHint::Hostname, help_heading = "Other machines")]
    hosts: Vec<HostList>,
    /// Start devtool on the hosts with ssh, slurm, or a command that contains {host} [default: ssh]
    #[arg(long, value_name = "COMMAND", help_heading = "Other machines")]
    launcher: Option<Launcher>,
    /// How many hosts run at once; for watch, how many log in at once [default: 8]
    #[arg(long, value_name = "N", requires = "machines", help_heading = "Other machines")]
    parallel: Option<NonZeroUsize>,
    /// Where devtool is on those hosts [default: on their PATH; with slurm, where it is here]
    #[arg(long, value_name = "PATH", requires = "machines", help_heading = "Other machines")]
    remote_path: Option<String>,
    /// Send this binary to those hosts for the run, and remove it afterwards
    #[arg(
        long,
        requires = "machines",
        conflicts_with = "remote_path",
        help_heading = "Other machines"
    )]
    copy: bool,
}

impl RunArguments {
    pub fn options(&self) -> RunOptions {
        RunOptions {
            timeout: self.timeout,
            host_lists: self.hosts.clone(),
            launcher: self.launcher.clone(),
            parallel: self.parallel.map_or(DEFAULT_PARALLEL, NonZeroUsize::get),
            remote_path: self.remote_path.clone(),
            sends_copy: self.copy,
        }
    }
}

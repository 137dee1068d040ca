//! The user's choices of where a command runs, and of how long it waits for a driver.

use std::path::Path;
use std::time::Duration;

use super::host_list::{HostList, each_host_once};
use crate::error::{Error, Result};
use crate::worker::{Launcher, Ssh, slurm_node_list};

/// The default timeout of the commands that only list or watch devices.
pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// The default timeout of the other commands. A cold driver on a machine with many GPUs is slow.
pub(super) const LONG_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct RunOptions {
    pub timeout: Option<Duration>,
    pub host_lists: Vec<HostList>,
    pub launcher: Option<Launcher>,
    /// How many hosts run, or log in, at once.
    pub parallel: usize,
    pub remote_path: Option<String>,
    /// Whether each host gets a copy of this program.
    pub sends_copy: bool,
}

impl RunOptions {
    pub(super) fn ssh(&self) -> Result<Ssh> {
        let launcher = self.launcher.clone().unwrap_or_default();
        if self.sends_copy {
            Ssh::copying(launcher)
        } else {
            Ssh::new(launcher, self.remote_path.as_deref())
        }
    }

    /// Returns the hosts to run on. The list is empty for a run on this machine.
    pub(super) fn hosts(&self) -> Result<Vec<String>> {
        match &self.launcher {
            Some(launcher) if self.host_lists.is_empty() => {
                Ok(each_host_once(&[default_hosts(launcher)?]))
            }
            _ => Ok(each_host_once(&self.host_lists)),
        }
    }

    pub(super) fn host_files(&self) -> impl Iterator<Item = &Path> {
        self.host_lists.iter().filter_map(|list| list.file.as_deref())
    }
}

/// Returns the hosts for a run that has a launcher, and names no host.
fn default_hosts(launcher: &Launcher) -> Result<HostList> {
    if *launcher != Launcher::Slurm {
        return Err(Error::invalid("--launcher needs --host, unless it is slurm"));
    }
    let list = slurm_node_list()?;
    list.parse().map_err(|cause| Error::invalid(format!("SLURM_JOB_NODELIST: {cause}")))
}

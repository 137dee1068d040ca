//! `--launcher`: the command that opens the pipe to a host.

use std::str::FromStr;

use super::hosts::Hosts;
use crate::error::{Error, Result};

const PLACEHOLDER: &str = "{host}";

/// Never ask for a password, and undo the settings that are meant for interactive logins.
const SSH: [&str; 8] = [
    "ssh",
    "-T",
    "-x",
    "-oBatchMode=yes",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "--",
    PLACEHOLDER,
];

/// One task gets all that the job has of the node, beside any step that is running there.
const SRUN: [&str; 10] = [
    "srun",
    "--quiet",
    "--nodes=1",
    "--ntasks=1",
    "--ntasks-per-node=1",
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--nodelist={host}",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Launcher {
    #[default]
    Ssh,
    Slurm,
    /// It has at least one word.
    Command(Vec<String>),
}

impl FromStr for Launcher {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let words = shlex::split(typed).ok_or_else(|| Error::invalid("a quote is not closed"))?;
        match &words[..] {
            [only] if only.eq_ignore_ascii_case("ssh") => Ok(Self::Ssh),
            [only] if only.eq_ignore_ascii_case("slurm") => Ok(Self::Slurm),
            _ if words.iter().any(|word| word.contains(PLACEHOLDER)) => Ok(Self::Command(words)),
            _ => Err(Error::invalid(
                "it is ssh, slurm, or a command with {host}, such as 'kubectl exec -i {host} --'",
            )),
        }
    }
}

impl Launcher {
    /// The words before devtool's own. The name goes in after they were split, so it stays one word.
    pub(super) fn words(&self, host: &str) -> Vec<String> {
        let words = match self {
            Self::Ssh => SSH.to_vec(),
            Self::Slurm => SRUN.to_vec(),
            Self::Command(words) => words.iter().map(String::as_str).collect(),
        };
        words.into_iter().map(|word| word.replace(PLACEHOLDER, host)).collect()
    }

    /// What a message calls it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Slurm => "srun",
            Self::Command(_) => "the launcher",
        }
    }

    /// The hosts for a run that names none.
    pub fn default_hosts(&self) -> Result<Hosts> {
        if *self != Self::Slurm {
            return Err(Error::invalid("--launcher needs --host, unless it is slurm"));
        }
        let list = allocated_nodes()?;
        list.parse().map_err(|cause| Error::invalid(format!("SLURM_JOB_NODELIST: {cause}")))
    }

    /// Outside an allocation, each `srun` would queue for a job of its own.
    pub(super) fn check(&self) -> Result<()> {
        if *self == Self::Slurm {
            allocated_nodes()?;
        }
        Ok(())
    }
}

fn allocated_nodes() -> Result<String> {
    std::env::var("SLURM_JOB_NODELIST").map_err(|_| {
        Error::invalid(
            "--launcher slurm works inside an allocation; start it with salloc or sbatch",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_whatever_it_holds() {
        let launcher: Launcher = "enter --pod={host} 'two words' {host}".parse().unwrap();
        let name = "a b';$(c) {host}";
        assert_eq!(launcher.words(name), ["enter", &format!("--pod={name}"), "two words", name]);
    }
}

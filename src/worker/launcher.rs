//! The command that opens a pipe to a host, as `--launcher` chooses it.

use std::str::FromStr;

use crate::error::{Error, Result};

const PLACEHOLDER: &str = "{host}";

/// These options never ask for a password, and undo settings that are meant for interactive logins.
const SSH_WORDS: [&str; 8] = [
    "ssh",
    "-T",
    "-x",
    "-oBatchMode=yes",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "--",
    PLACEHOLDER,
];

/// These options give one task all that the job has of the node, even if another step runs there.
const SRUN_WORDS: [&str; 10] = [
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
    /// The user's own command, which has at least one word.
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
    /// Returns the words that come before devtool's own command. The host's name is filled in after
    /// the words were split, so it stays one word.
    pub(super) fn words(&self, host: &str) -> Vec<String> {
        let words = match self {
            Self::Ssh => SSH_WORDS.to_vec(),
            Self::Slurm => SRUN_WORDS.to_vec(),
            Self::Command(words) => words.iter().map(String::as_str).collect(),
        };
        words.into_iter().map(|word| word.replace(PLACEHOLDER, host)).collect()
    }

    /// Returns the launcher's name for use in messages.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Slurm => "srun",
            Self::Command(_) => "the launcher",
        }
    }

    /// Refuses Slurm outside an allocation, where each `srun` would queue for a job of its own.
    pub(super) fn check(&self) -> Result<()> {
        if *self == Self::Slurm {
            slurm_node_list()?;
        }
        Ok(())
    }
}

/// Returns the nodes of the current Slurm allocation, in Slurm's notation.
pub(crate) fn slurm_node_list() -> Result<String> {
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

//! The file name of `-o`, in which `{host}` and `{rank}` are filled in.

use std::path::PathBuf;

use super::inputs::Inputs;
use crate::error::{Error, Result};
use crate::report::{Destination, Host};

const HOST: &str = "{host}";
const RANK: &str = "{rank}";

pub(crate) struct PathPattern {
    typed: PathBuf,
    rank: Option<u32>,
}

fn slurm_number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

fn is_unsafe_in_file_name(c: char) -> bool {
    std::path::is_separator(c) || (cfg!(windows) && c == ':')
}

impl PathPattern {
    pub fn new(typed: PathBuf) -> Result<Self> {
        let pattern = Self { typed, rank: slurm_number("SLURM_PROCID") };
        if pattern.has(RANK) && pattern.rank.is_none() {
            return Err(Error::invalid("{rank} is the Slurm task, and SLURM_PROCID is not set"));
        }
        Ok(pattern)
    }

    fn has(&self, placeholder: &str) -> bool {
        self.typed.to_str().is_some_and(|text| text.contains(placeholder))
    }

    pub fn is_per_host(&self) -> bool {
        self.has(HOST)
    }

    /// Returns the path for a host, named as the user typed it, or for this machine if `host` is
    /// `None`.
    pub fn path(&self, host: Option<&str>) -> PathBuf {
        let Some(text) = self.typed.to_str() else { return self.typed.clone() };
        let host = host.map(str::to_owned).or_else(|| Host::this().name).unwrap_or_default();
        let host = host.replace(is_unsafe_in_file_name, "_");
        let host = if host.trim_matches('.').is_empty() { "localhost" } else { &host };
        let rank = self.rank.map(|rank| rank.to_string()).unwrap_or_default();
        text.replace(RANK, &rank).replace(HOST, host).into()
    }

    /// Returns the checked file for a host. If the name has a placeholder, its directories are
    /// made, since the tasks of a job cannot agree on who makes them.
    pub fn destination(&self, host: Option<&str>, inputs: &Inputs) -> Result<Destination> {
        if host.is_none()
            && self.has(HOST)
            && !self.has(RANK)
            && slurm_number("SLURM_LOCALID").is_some_and(|id| id > 0)
        {
            return Err(Error::invalid(
                "this node's Slurm tasks would all write the same file; add {rank} to its name",
            ));
        }
        let path = self.path(host);
        let has_placeholder = self.has(HOST) || self.has(RANK);
        if has_placeholder && let Some(directory) = path.parent() {
            std::fs::create_dir_all(directory).map_err(|cause| {
                Error::invalid(format!("cannot make '{}': {cause}", directory.display()))
            })?;
        }
        inputs.destination(&path)
    }
}

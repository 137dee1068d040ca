//! The flags that say where every command's output goes.

use std::path::{Path, PathBuf};

use clap::ValueHint;

use crate::error::{Error, Result};
use crate::output::{Output, PathPattern, check_stdout, terminal_style};

/// The values with which other programs' `-o` chooses a format or standard output. They are
/// refused, since the user probably does not mean a file of that name.
const FORMAT_NAMES: [&str; 8] = ["json", "table", "csv", "html", "markdown", "yaml", "wide", "-"];

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(in crate::cli) struct OutputArguments {
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    /// Also save the JSON to FILE (report saves its own format); {host} and {rank} are filled in
    #[arg(short, long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Show what drivers print, and every row of a long table
    #[arg(short, long, global = true)]
    verbose: bool,
}

impl OutputArguments {
    pub fn to_output(&self) -> Result<Output> {
        if let Some(name) = self.output.as_deref().and_then(Path::to_str)
            && FORMAT_NAMES.iter().any(|format| format.eq_ignore_ascii_case(name))
        {
            return Err(Error::invalid(format!(
                "-o takes a file name; to print JSON use --json, or for a file of this name, ./{name}"
            )));
        }
        check_stdout()?;
        let pattern = self.output.clone().map(PathPattern::new).transpose()?;
        Ok(Output { json: self.json, verbose: self.verbose, pattern, style: terminal_style() })
    }
}

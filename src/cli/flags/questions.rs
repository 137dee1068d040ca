//! The flags with which `check` and `diag` put the user's own questions to the judge.

use std::path::{Path, PathBuf};

use clap::ValueHint;

use crate::error::{Error, Result};
use crate::judge::{Questions, Rule, read_rules};
use crate::output::{Inputs, Junit, Output};
use crate::report::{Saved, read_reports};

#[derive(clap::Args)]
pub(in crate::cli) struct QuestionArguments {
    /// The GPUs that each host must have, such as 8xH100; repeat it for a second model
    #[arg(long, value_name = "CARDS", value_parser = Rule::expecting)]
    pub expect: Vec<Rule>,
    /// An earlier run to compare with; give several, or a directory, to allow for noise
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub baseline: Vec<PathBuf>,
    /// A rule that every matching result or device must meet
    #[arg(long, value_name = "RULE")]
    pub require: Vec<Rule>,
    /// A file of rules, one to a line; # starts a comment
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub rules: Vec<PathBuf>,
    /// Also save the verdicts as JUnit XML; '-' prints the XML instead of the table
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub junit: Option<PathBuf>,
}

impl QuestionArguments {
    pub fn has_questions(&self) -> bool {
        self.expect.len() + self.baseline.len() + self.require.len() + self.rules.len() > 0
    }

    /// Reads the baselines and the files of rules.
    pub fn questions(&self) -> Result<Questions> {
        let baselines = read_reports(&self.baseline)?;
        let mut rules = [&self.expect[..], &self.require].concat();
        for file in &self.rules {
            rules.extend(read_rules(file)?);
        }
        Ok(Questions { baselines, rules, ..Questions::default() })
    }

    /// Adds the files that were read, so that no output replaces one.
    pub fn add_inputs(&self, inputs: Inputs, questions: &Questions) -> Inputs {
        inputs.with(questions.baselines.iter().map(Saved::path)).with(&self.rules)
    }

    pub fn prints_junit(&self) -> bool {
        self.junit.as_deref() == Some(Path::new("-"))
    }

    pub fn junit(&self, inputs: &Inputs, output: &Output) -> Result<Junit> {
        let Some(path) = &self.junit else { return Ok(Junit::Nowhere) };
        if self.prints_junit() {
            if output.json {
                return Err(Error::invalid("--junit - and --json both need standard output"));
            }
            return Ok(Junit::Printed);
        }
        let junit = inputs.destination(path)?;
        if let Some(path) = output.path()
            && let Ok(file) = inputs.destination(&path)
            && junit.is_same_file(&file)
        {
            return Err(Error::invalid("--junit and -o name the same file"));
        }
        Ok(Junit::Saved(junit))
    }
}

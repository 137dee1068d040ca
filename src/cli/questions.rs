//! The flags with which `check` and `diag` put the user's own questions to the judge.

use std::path::{Path, PathBuf};

use clap::ValueHint;

use super::inputs::Inputs;
use super::output::{Output, print};
use crate::error::{Error, Result};
use crate::judge::{Questions, Rule, read_rules};
use crate::render;
use crate::report::{Destination, Judgement, Saved, read_reports};

#[derive(clap::Args)]
pub(super) struct QuestionArguments {
    /// The GPUs that each host must have, such as 8xH100; repeat it for a second model
    #[arg(long, value_name = "CARDS", value_parser = Rule::expecting)]
    pub expect: Vec<Rule>,
    /// An earlier run to compare with; repeat it or name a directory, and noise is known
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub baseline: Vec<PathBuf>,
    /// A rule that every matching result or device must meet
    #[arg(long, value_name = "RULE")]
    pub require: Vec<Rule>,
    /// A file of rules, one to a line; # starts a comment
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub rules: Vec<PathBuf>,
    /// Also save the verdicts as JUnit XML; - prints that instead of the table
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub junit: Option<PathBuf>,
}

/// Where the verdicts go as JUnit XML.
#[derive(Default)]
pub(super) enum Junit {
    #[default]
    Nowhere,
    Printed,
    Saved(Destination),
}

impl QuestionArguments {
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
        if output.path().is_some_and(|file| {
            inputs.destination(&file).is_ok_and(|file| junit.is_same_file(&file))
        }) {
            return Err(Error::invalid("--junit and -o name the same file"));
        }
        Ok(Junit::Saved(junit))
    }
}

impl Junit {
    pub fn write(&self, judgement: &Judgement) -> Result<()> {
        match self {
            Junit::Nowhere => Ok(()),
            Junit::Printed => print(&render::junit(judgement)).map(drop),
            Junit::Saved(file) => file.write(&render::junit(judgement)),
        }
    }
}

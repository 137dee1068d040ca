//! Saves or prints verdicts as JUnit XML.

use super::streams::print;
use crate::error::Result;
use crate::render;
use crate::report::{Destination, Judgement};

/// The place to which the verdicts go as JUnit XML.
pub(crate) enum Junit {
    Nowhere,
    Printed,
    Saved(Destination),
}

impl Junit {
    pub fn write(&self, judgement: &Judgement) -> Result<()> {
        match self {
            Junit::Nowhere => Ok(()),
            Junit::Printed => print(&render::junit(judgement)),
            Junit::Saved(file) => file.write(&render::junit(judgement)),
        }
    }
}

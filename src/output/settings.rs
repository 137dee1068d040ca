//! The user's choices for a command's output, and printing and saving a document by them.

use std::path::PathBuf;

use serde::Serialize;

use super::inputs::Inputs;
use super::pattern::PathPattern;
use super::streams::print;
use crate::error::Result;
use crate::render::{Page, Style};
use crate::report::{Destination, to_json};

pub(crate) struct Output {
    pub json: bool,
    pub verbose: bool,
    /// The file name that was given to `-o`.
    pub pattern: Option<PathPattern>,
    pub style: Style,
}

impl Output {
    /// Returns the file of `-o`. Call this before any work is done, since it checks the file.
    pub fn destination(&self, inputs: &Inputs) -> Result<Option<Destination>> {
        match &self.pattern {
            Some(pattern) => pattern.destination(None, inputs).map(Some),
            None => Ok(None),
        }
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.pattern.as_ref().map(|pattern| pattern.path(None))
    }

    /// Saves the document, and prints it or its page. If one fails, the other is still done.
    pub fn deliver(
        &self,
        document: &impl Serialize,
        page: impl FnOnce() -> Page,
        file: Option<&Destination>,
    ) -> Result<()> {
        let needs_json = self.json || file.is_some();
        let json = if needs_json { to_json(document, true)? } else { String::new() };
        let saved = match file {
            Some(file) => file.write(&json),
            None => Ok(()),
        };
        let text = if self.json { json } else { page().to_terminal(self.style) };
        print(&text)?;
        saved
    }
}

/// Saves a document's JSON without printing it.
pub(crate) fn save(file: Option<Destination>, document: &impl Serialize) -> Result<()> {
    match file {
        Some(file) => file.write(&to_json(document, true)?),
        None => Ok(()),
    }
}

/// Saves a document that is not yet final. If that keeps failing, the last save will say why.
pub(crate) fn refresh(file: &Destination, document: &impl Serialize) {
    if let Ok(json) = to_json(document, true) {
        let _ = file.refresh(&json);
    }
}

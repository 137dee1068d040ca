//! Reading saved reports: alone, one after another, in an array or in a fleet.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::document::SCHEMA_VERSION;
use super::load::{json_files, load};
use super::saved::Saved;
use crate::error::{Error, Result};

const MAX_NESTING: usize = 4;

/// The maximum number of threads that read files. Each holds up to two files, so more of them would
/// cost memory.
const MAX_READERS: usize = 4;

/// The other kinds of document that devtool writes. They may lie in a directory beside reports.
const OTHER_KINDS: [&str; 4] = ["check", "fit", "plan", "sample"];

/// The documents that were read from some files.
#[derive(Default)]
pub(crate) struct Documents {
    pub reports: Vec<Saved>,
    /// The documents of `check`, each with the name of its file.
    pub checks: Vec<(String, Value)>,
}

impl Documents {
    fn count(&self) -> usize {
        self.reports.len() + self.checks.len()
    }
}

/// Reads the reports at these paths, and fails if a path has none. `-` is standard input, and a
/// directory stands for its `.json` files.
pub(crate) fn read_reports(paths: &[PathBuf]) -> Result<Vec<Saved>> {
    let mut reports = Vec::new();
    read_each_report(paths, &mut |saved| {
        reports.push(saved);
        Ok(())
    })?;
    Ok(reports)
}

/// Reads the same reports as [`read_reports`], but hands each to `take`. Only a few files are in
/// memory at a time.
pub(crate) fn read_each_report(
    paths: &[PathBuf],
    take: &mut dyn FnMut(Saved) -> Result<()>,
) -> Result<()> {
    read_each_file(paths, &mut |found| {
        if let Some((file, _)) = found.checks.first() {
            return Err(Error::in_file(file, "this 'check' document holds no report"));
        }
        for saved in found.reports {
            take(saved)?;
        }
        Ok(())
    })
}

/// Reads the same reports as [`read_reports`], but also accepts a `check` document in a file that
/// is named directly.
pub(crate) fn read_documents(paths: &[PathBuf]) -> Result<Documents> {
    let mut all = Documents::default();
    read_each_file(paths, &mut |found| {
        all.reports.extend(found.reports);
        all.checks.extend(found.checks);
        Ok(())
    })?;
    Ok(all)
}

fn read_each_file(paths: &[PathBuf], take: &mut dyn FnMut(Documents) -> Result<()>) -> Result<()> {
    for path in paths {
        let mut count = 0;
        let is_directory = path.as_os_str() != "-" && path.is_dir();
        if is_directory {
            read_in_parallel(&json_files(path)?, &mut |found| {
                count += found.count();
                take(found)
            })?;
        } else {
            let found = read_file(path, false)?;
            count = found.count();
            take(found)?;
        }
        if count == 0 {
            return Err(Error::in_file(path.display(), "it holds no report"));
        }
    }
    Ok(())
}

fn read_file(path: &Path, is_in_directory: bool) -> Result<Documents> {
    let (name, text) = load(path)?;
    let mut found = Documents::default();
    let text = Arc::new(text);
    let parser = DocumentParser { name: &name, text: &text, is_in_directory };
    parser.read(&mut found)?;
    Ok(found)
}

/// Parses a directory's files on several threads, and hands them to `take` in their order.
fn read_in_parallel(
    files: &[PathBuf],
    take: &mut dyn FnMut(Documents) -> Result<()>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let readers = cores.min(MAX_READERS).min(files.len());
    thread::scope(|scope| {
        let mut queues = Vec::new();
        for first in 0..readers {
            let (sender, queue) = mpsc::sync_channel(1);
            let started = thread::Builder::new().spawn_scoped(scope, move || {
                for file in files.iter().skip(first).step_by(readers) {
                    if sender.send(read_file(file, true)).is_err() {
                        break;
                    }
                }
            });
            queues.push(if started.is_ok() { Some(queue) } else { None });
        }
        for (file, queue) in files.iter().zip(queues.iter().cycle()) {
            // Under a limit on threads, this one reads the files of those that could not start.
            match queue.as_ref().and_then(|queue| queue.recv().ok()) {
                Some(found) => take(found?)?,
                None => take(read_file(file, true)?)?,
            }
        }
        Ok(())
    })
}

/// The fields that say what a document is. They are read first, so that a newer document is refused
/// for its version and not as malformed.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    kind: Value,
    #[serde(default)]
    schema_version: Value,
    #[serde(borrow)]
    reports: Option<&'a RawValue>,
}

/// A parser for the text of one file.
struct DocumentParser<'a> {
    name: &'a str,
    text: &'a Arc<String>,
    is_in_directory: bool,
}

impl<'a> DocumentParser<'a> {
    fn read(&self, found: &mut Documents) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(Error::in_file(self.name, "it is empty"));
        }
        for value in serde_json::Deserializer::from_str(self.text).into_iter() {
            let value = value.map_err(|cause| self.malformed(self.text, &cause))?;
            self.collect(value, 0, found)?;
        }
        Ok(())
    }

    /// Adds the documents in one JSON value to `found`. `depth` counts the arrays and fleets around
    /// the value.
    fn collect(&self, value: &'a RawValue, depth: usize, found: &mut Documents) -> Result<()> {
        let part = value.get();
        if part.starts_with('[') && depth < MAX_NESTING {
            let items: Vec<&RawValue> = self.parse(part)?;
            for item in items {
                self.collect(item, depth + 1, found)?;
            }
            return Ok(());
        }
        if !part.starts_with('{') {
            return Err(self.refusal(part, "this is JSON, but not a devtool report"));
        }
        let envelope: Envelope<'_> = self.parse(part)?;
        let version = envelope.schema_version.as_u64().filter(|version| *version > 0);
        let Some((kind, version)) = envelope.kind.as_str().zip(version) else {
            let cause =
                "not a devtool report: it needs a 'kind', and a whole number as 'schema_version'";
            return Err(self.refusal(part, cause));
        };
        if self.is_in_directory && OTHER_KINDS.contains(&kind) {
            return Ok(());
        }
        if version > u64::from(SCHEMA_VERSION) {
            let cause = format!(
                "schema_version {version} is newer than this devtool's {SCHEMA_VERSION}; upgrade it"
            );
            return Err(self.refusal(part, &cause));
        }
        match (kind, envelope.reports) {
            ("report", _) => {
                let start = self.offset_of(part);
                found.reports.push(Saved {
                    file: self.name.to_owned(),
                    report: self.parse(part)?,
                    is_in_fleet: self.is_in_directory,
                    original: Some((self.text.clone(), start..start + part.len())),
                });
            }
            ("fleet", Some(reports)) => {
                let first_new = found.reports.len();
                self.collect(reports, depth + 1, found)?;
                for saved in &mut found.reports[first_new..] {
                    saved.is_in_fleet = true;
                }
            }
            ("check", _) => found.checks.push((self.name.to_owned(), self.parse(part)?)),
            _ => return Err(self.refusal(part, &format!("this '{kind}' document holds no report"))),
        }
        Ok(())
    }

    fn parse<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|cause| self.malformed(part, &cause))
    }

    fn malformed(&self, part: &str, cause: &serde_json::Error) -> Error {
        let text = cause.to_string();
        // serde_json counts its position within `part`, so that is cut off and given anew.
        let without_position = match text.rsplit_once(" at line ") {
            Some((message, _)) => message,
            None => &text,
        };
        let what: String = without_position.chars().take(200).collect();
        let what = match cause.classify() {
            serde_json::error::Category::Eof => "the file is cut short".to_owned(),
            serde_json::error::Category::Data => what,
            _ => format!("not JSON ({what}); save a report with --json or -o"),
        };
        self.error_at(part, cause.line(), cause.column(), &what)
    }

    /// Returns an error that points at the start of `part`.
    fn refusal(&self, part: &str, cause: &str) -> Error {
        self.error_at(part, 1, 1, cause)
    }

    /// Returns an error with a position in the file. `line` and `column` count within `part`.
    fn error_at(&self, part: &str, line: usize, column: usize, cause: &str) -> Error {
        let before = &self.text[..self.offset_of(part)];
        let indent = if line > 1 { 0 } else { before.rsplit('\n').next().map_or(0, str::len) };
        let line = before.matches('\n').count() + line;
        let column = indent + column;
        Error::in_file(self.name, format!("line {line}, column {column}: {cause}"))
    }

    /// Returns the byte offset of `part`, which must be a slice of the file's text.
    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }
}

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

/// Each reader holds up to two files, so more of them would cost memory.
const MAX_READERS: usize = 4;

/// What else devtool writes, which may lie in a directory beside reports.
const OTHER_KINDS: [&str; 4] = ["check", "fit", "plan", "sample"];

/// What some files hold.
#[derive(Default)]
pub(crate) struct Documents {
    pub reports: Vec<Saved>,
    /// Documents of `check`, each with its file.
    pub checks: Vec<(String, Value)>,
}

/// At least one report for each path. `-` is standard input, and a directory is its `.json` files.
pub(crate) fn read_reports(paths: &[PathBuf]) -> Result<Vec<Saved>> {
    let mut reports = Vec::new();
    read_each_report(paths, &mut |saved| {
        reports.push(saved);
        Ok(())
    })?;
    Ok(reports)
}

/// As [`read_reports`], and only a few files are in memory at a time.
pub(crate) fn read_each_report(
    paths: &[PathBuf],
    take: &mut dyn FnMut(Saved) -> Result<()>,
) -> Result<()> {
    read_each_file(paths, &mut |Documents { reports, checks }| match checks.first() {
        Some((file, _)) => Err(Error::in_file(file, "this 'check' document holds no report")),
        None => reports.into_iter().try_for_each(&mut *take),
    })
}

/// As [`read_reports`], and a file that is named may also hold a check.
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
        let is_in_directory = path.as_os_str() != "-" && path.is_dir();
        let mut count_and_take = |found: Documents| {
            count += found.reports.len() + found.checks.len();
            take(found)
        };
        if is_in_directory {
            read_in_parallel(&json_files(path)?, &mut count_and_take)?;
        } else {
            count_and_take(read_file(path, false)?)?;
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
    Source { name: &name, text: &Arc::new(text), is_in_directory }.read(&mut found)?;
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
            queues.push(started.is_ok().then_some(queue));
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

/// What every document has, read first so that a newer one is refused by name.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    kind: Value,
    #[serde(default)]
    schema_version: Value,
    #[serde(borrow)]
    reports: Option<&'a RawValue>,
}

struct Source<'a> {
    name: &'a str,
    text: &'a Arc<String>,
    is_in_directory: bool,
}

impl<'a> Source<'a> {
    fn read(&self, found: &mut Documents) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(Error::in_file(self.name, "it is empty"));
        }
        for value in serde_json::Deserializer::from_str(self.text).into_iter() {
            self.collect(value.map_err(|cause| self.malformed(self.text, &cause))?, 0, found)?;
        }
        Ok(())
    }

    fn collect(&self, value: &'a RawValue, depth: usize, found: &mut Documents) -> Result<()> {
        let part = value.get();
        let refuse = |cause: String| Err(self.at(part, 1, 1, &cause));
        if part.starts_with('[') && depth < MAX_NESTING {
            let items: Vec<&RawValue> = self.parse(part)?;
            return items.into_iter().try_for_each(|item| self.collect(item, depth + 1, found));
        }
        if !part.starts_with('{') {
            return refuse("this is JSON, but no devtool report".to_owned());
        }
        let envelope: Envelope<'_> = self.parse(part)?;
        let version = envelope.schema_version.as_u64().filter(|version| *version > 0);
        match (envelope.kind.as_str().zip(version), envelope.reports) {
            (None, _) => refuse(
                "no devtool report: it lacks a 'kind', or a whole number as 'schema_version'"
                    .into(),
            ),
            (Some((kind, _)), _) if self.is_in_directory && OTHER_KINDS.contains(&kind) => Ok(()),
            (Some((_, version)), _) if version > SCHEMA_VERSION.into() => refuse(format!(
                "schema_version {version} is newer than this devtool's {SCHEMA_VERSION}; upgrade it"
            )),
            (Some(("report", _)), _) => {
                let start = part.as_ptr().addr() - self.text.as_ptr().addr();
                let original = Some((self.text.clone(), start..start + part.len()));
                found.reports.push(Saved {
                    file: self.name.to_owned(),
                    report: self.parse(part)?,
                    is_in_fleet: self.is_in_directory,
                    original,
                });
                Ok(())
            }
            (Some(("fleet", _)), Some(reports)) => {
                let before = found.reports.len();
                self.collect(reports, depth + 1, found)?;
                found.reports[before..].iter_mut().for_each(|saved| saved.is_in_fleet = true);
                Ok(())
            }
            (Some(("check", _)), _) => {
                found.checks.push((self.name.to_owned(), self.parse(part)?));
                Ok(())
            }
            (Some((kind, _)), _) => refuse(format!("this '{kind}' document holds no report")),
        }
    }

    fn parse<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|cause| self.malformed(part, &cause))
    }

    fn malformed(&self, part: &str, cause: &serde_json::Error) -> Error {
        let text = cause.to_string();
        let what: String = text
            .rsplit_once(" at line ")
            .map_or(&*text, |(what, _)| what)
            .chars()
            .take(200)
            .collect();
        let what = match cause.classify() {
            serde_json::error::Category::Eof => "the file is cut short".to_owned(),
            serde_json::error::Category::Data => what,
            _ => format!("not JSON ({what}); save a report with --json or -o"),
        };
        self.at(part, cause.line(), cause.column(), &what)
    }

    /// `line` and `column` count within `part`, which is a slice of the text.
    fn at(&self, part: &str, line: usize, column: usize, cause: &str) -> Error {
        let before = &self.text[..part.as_ptr().addr() - self.text.as_ptr().addr()];
        let indent = if line > 1 { 0 } else { before.rsplit('\n').next().map_or(0, str::len) };
        let (line, column) = (before.matches('\n').count() + line, indent + column);
        Error::in_file(self.name, format!("line {line}, column {column}: {cause}"))
    }
}

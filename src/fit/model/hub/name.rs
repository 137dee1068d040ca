//! Parses the ways in which people name a model on the hub.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::settings;
use crate::error::{Error, Result};
use crate::fit::model::store::is_weight_file;

const HOSTS: [&str; 3] = ["huggingface.co/", "www.huggingface.co/", "hf.co/"];

#[derive(Debug, PartialEq)]
pub(super) struct HubName {
    /// The repository, as `ORG/NAME`.
    pub repository: String,
    pub revision: String,
    /// The path of a file or a directory in the repository. It is empty for the whole repository.
    pub path: String,
    pub quantisation: Option<String>,
}

/// Returns whether `text` names a model on the hub, given that no such path exists. Text that looks
/// like a mistyped path is not sent there.
pub(crate) fn is_hub_name(text: &str) -> bool {
    let is_explicit =
        ["hf:", "https://", "http://"].iter().chain(&HOSTS).any(|start| text.starts_with(start));
    let is_file = text.ends_with(".json") || is_weight_file(text);
    let is_in_directory =
        text.split_once('/').is_some_and(|(first, _)| Path::new(first).symlink_metadata().is_ok());
    let is_path = is_file || is_in_directory || text.ends_with('/');
    if is_explicit {
        return true;
    }
    !is_path
        && HubName::parse(text)
            .is_ok_and(|name| name.repository.contains('/') && name.path.is_empty())
}

impl HubName {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let address = ["https://", "http://"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let on_hub = HOSTS.iter().find_map(|host| address.unwrap_or(text).strip_prefix(host));
        let name = match on_hub.or(text.strip_prefix(&format!("{}/", settings::endpoint()))) {
            Some(page) => Self::of_page(page),
            None if address.is_some() => {
                return Err(Error::invalid(
                    "a URL must be on huggingface.co, or on the mirror in HF_ENDPOINT",
                ));
            }
            None => Self::of_words(
                text.strip_prefix("hf://").or(text.strip_prefix("hf:")).unwrap_or(text),
            ),
        };
        if !name.is_valid() {
            // The text is not repeated, because a URL may hold a secret.
            return Err(Error::invalid(
                "a model on the hub is named hf:ORG/NAME[@REVISION][:QUANT], or by its URL",
            ));
        }
        Ok(name)
    }

    /// Splits a name of the form `ORG/NAME[/PATH][@REVISION][:QUANT]`.
    fn of_words(text: &str) -> Self {
        let (text, quantisation) = match text.split_once(':') {
            Some((before, after)) => (before, Some(after)),
            None => (text, None),
        };
        let (text, revision) = text.split_once('@').unwrap_or((text, "main"));
        let words: Vec<&str> = text.trim_end_matches('/').split('/').collect();
        let (repository, path) = words.split_at(words.len().min(2));
        Self {
            repository: repository.join("/"),
            revision: revision.to_owned(),
            path: path.join("/"),
            quantisation: quantisation.map(str::to_owned),
        }
    }

    /// Splits the path of a web page: `ORG/NAME/blob/REVISION/PATH`, or the start of that.
    fn of_page(page: &str) -> Self {
        let page = page.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        match page.splitn(5, '/').collect::<Vec<_>>()[..] {
            [org, name, "tree" | "blob" | "resolve", revision, ref path @ ..] => Self {
                repository: format!("{org}/{name}"),
                revision: decode(revision),
                path: decode(&path.concat()),
                quantisation: None,
            },
            _ => Self::of_words(page),
        }
    }

    /// Returns whether every part is safe to use in a path in the cache, and in a URL.
    fn is_valid(&self) -> bool {
        self.repository.split('/').all(is_word)
            && stays_inside(&self.revision)
            && (self.path.is_empty() || stays_inside(&self.path))
            && self.quantisation.as_deref().is_none_or(is_word)
    }

    /// Returns the text that stands for the repository's top directory in messages.
    pub fn root(&self) -> String {
        match self.revision.as_str() {
            "main" => format!("hf:{}", self.repository),
            revision => format!("hf:{}@{revision}", self.repository),
        }
    }

    /// Returns the named file or directory, given the repository's top directory.
    pub fn within(&self, root: &Path) -> PathBuf {
        if self.path.is_empty() { root.to_owned() } else { root.join(&self.path) }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Returns whether a relative path stays inside the directory to which it is joined.
fn stays_inside(path: &str) -> bool {
    path.split('/').all(|word| !matches!(word, "" | "." | "..") && !word.contains(['\\', ':']))
}

fn is_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl fmt::Display for HubName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.within(self.root().as_ref()).display())?;
        if let Some(name) = &self.quantisation {
            write!(f, ":{name}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_parts() {
        for (typed, meant) in [
            ("hf:a/b", "hf:a/b"),
            ("hf://a/b/", "hf:a/b"),
            ("a/b@refs/pr/1:Q4_K_M", "hf:a/b@refs/pr/1:Q4_K_M"),
            ("hf.co/a/b:q8_0", "hf:a/b:q8_0"),
            ("https://huggingface.co/a/b?library=x#top", "hf:a/b"),
            ("https://huggingface.co/a/b/tree/refs%2Fpr%2F1", "hf:a/b@refs/pr/1"),
            ("https://hf.co/a/b/resolve/main/c%20d.gguf?download=true", "hf:a/b/c d.gguf"),
        ] {
            assert!(is_hub_name(typed), "{typed}");
            assert_eq!(HubName::parse(typed).unwrap().to_string().replace('\\', "/"), meant);
        }
        for path in ["a", "a/b.gguf", "./a", "../a", "/a/b", "a/b/c", "a/b/", "~/a", "a/b c"] {
            assert!(!is_hub_name(path), "{path}");
        }
        for bad in ["hf:", "hf:a/..", "hf:a/b@../c", "hf:a/b/../c", "hf:a/b:", "https://other/a/b"]
        {
            assert!(HubName::parse(bad).is_err(), "{bad}");
        }
    }
}

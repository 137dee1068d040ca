//! Presents a repository on the hub as a store, by reading its listing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::ResponseExt;

use super::client::{Client, header};
use super::file::HubFile;
use super::name::HubName;
use crate::error::{Error, Result};
use crate::fit::model::store::{ByteSource, Listing, Store, refuse};
use crate::units::{MIB, format_bytes};

const MAX_PAGES: usize = 200;
const MAX_LISTING_BYTES: u64 = 32 * MIB;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Deserialize)]
struct TreeEntry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
}

/// The address and the length of one file.
struct ListedFile {
    url: String,
    length: u64,
}

pub(super) struct Repository<'a> {
    client: &'a Client,
    /// Every file, by its path under `root`.
    files: BTreeMap<PathBuf, ListedFile>,
    root: PathBuf,
}

impl<'a> Repository<'a> {
    /// Fetches the repository's listing, page by page.
    pub fn list(client: &'a Client, name: &HubName) -> Result<Self> {
        let endpoint = &client.endpoint;
        let repository = &name.repository;
        let revision = escape(&name.revision);
        let root = PathBuf::from(name.root());
        let mut url = format!("{endpoint}/api/models/{repository}/tree/{revision}?recursive=true");
        let mut files = BTreeMap::new();
        let mut bytes_left = MAX_LISTING_BYTES;
        for _ in 0..MAX_PAGES {
            let response = client.get(&url, None)?;
            url = response.get_uri().to_string();
            let next = header(&response, "link").and_then(next_page);
            let next = next.map(|next| client.resolve(&url, next)).transpose()?;
            let page = client.read(&mut response.into_body().into_reader(), bytes_left + 1)?;
            if page.len() as u64 > bytes_left {
                break;
            }
            bytes_left -= page.len() as u64;
            let entries: Vec<TreeEntry> = serde_json::from_slice(&page).map_err(|_| {
                Error::unavailable(
                    "the hub's answer is not a list of files; check HF_ENDPOINT and any proxy",
                )
            })?;
            for TreeEntry { kind, path, size } in entries {
                let is_shown =
                    path.split('/').all(|word| !word.is_empty() && !word.starts_with('.'));
                if kind == "file" && is_shown && !client.is_revealing(&path) {
                    let words: Vec<String> = path.split('/').map(escape).collect();
                    let url =
                        format!("{endpoint}/{repository}/resolve/{revision}/{}", words.join("/"));
                    files.insert(root.join(path), ListedFile { url, length: size });
                }
            }
            match next {
                Some(next) => url = next,
                None => return Ok(Self { client, files, root }),
            }
        }
        let limit = format_bytes(MAX_LISTING_BYTES);
        Err(Error::unavailable(format!(
            "its listing is over the limit of {MAX_PAGES} pages or {limit}"
        )))
    }

    /// Returns the paths of all files below a directory, relative to it.
    fn below<'b>(&'b self, directory: &'b Path) -> impl Iterator<Item = &'b Path> {
        let later = self.files.range(directory.to_owned()..);
        let inside = later.map_while(move |(path, _)| path.strip_prefix(directory).ok());
        inside.filter(|rest| *rest != Path::new(""))
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Returns the URL from a `link` header of the form `<URL>; rel="next"`.
fn next_page(links: &str) -> Option<&str> {
    let (url, _) = links
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, about)| about.contains("next"))?;
    Some(url)
}

impl Store for Repository<'_> {
    fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    fn is_directory(&self, path: &Path) -> bool {
        path == self.root || self.below(path).next().is_some()
    }

    fn list(&self, directory: &Path) -> Result<Listing> {
        let mut listing = Listing::default();
        for path in self.below(directory) {
            let mut words = path.iter().map(|word| word.to_string_lossy().into_owned());
            let Some(first) = words.next() else { continue };
            if words.next().is_some() {
                listing.directories.insert(first);
            } else {
                listing.files.insert(first);
            }
        }
        Ok(listing)
    }

    fn source(&self, path: &Path) -> Result<(Box<dyn ByteSource + '_>, u64)> {
        let Some(listed) = self.files.get(path) else {
            return Err(refuse(path, "the repository has no such file"));
        };
        let file = HubFile::new(self.client, listed.url.clone(), listed.length);
        Ok((Box::new(file), listed.length))
    }
}

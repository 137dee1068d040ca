//! A repository on the hub as a store: its listing, and its files by ranges.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::{BodyReader, ResponseExt};

use super::client::{Client, header};
use super::name::HubName;
use crate::error::{Error, Result};
use crate::fit::model::store::{Listing, Source, Store, refuse};
use crate::units::{KIB, MIB, format_bytes};

const MAX_PAGES: usize = 200;
const MAX_LISTING_BYTES: u64 = 32 * MIB;

const FIRST_RANGE_BYTES: u64 = 64 * KIB;

/// A slow line must still bring one range within a request's time.
const MAX_RANGE_BYTES: u64 = 4 * MIB;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
}

pub(super) struct Repository<'a> {
    client: &'a Client,
    /// Each file's URL and length, by its path under the name's root.
    files: BTreeMap<PathBuf, (String, u64)>,
    root: PathBuf,
}

impl<'a> Repository<'a> {
    pub fn list(client: &'a Client, name: &HubName) -> Result<Self> {
        let escaped = |text| utf8_percent_encode(text, ESCAPED).to_string();
        let (endpoint, repository) = (&client.endpoint, &name.repository);
        let (revision, root) = (escaped(&name.revision), PathBuf::from(name.root()));
        let mut url = format!("{endpoint}/api/models/{repository}/tree/{revision}?recursive=true");
        let (mut files, mut room) = (BTreeMap::new(), MAX_LISTING_BYTES);
        for _ in 0..MAX_PAGES {
            let response = client.get(&url, None)?;
            url = response.get_uri().to_string();
            let next = header(&response, "link").and_then(next_page);
            let next = next.map(|next| client.resolve(&url, next)).transpose()?;
            let page = client.read(&mut response.into_body().into_reader(), room + 1)?;
            let Some(left) = room.checked_sub(page.len() as u64) else { break };
            let entries: Vec<Entry> = serde_json::from_slice(&page).map_err(|_| {
                Error::unavailable(
                    "the hub's answer is no list of files; check HF_ENDPOINT and any proxy",
                )
            })?;
            for Entry { kind, path, size } in entries {
                let is_shown =
                    path.split('/').all(|word| !word.is_empty() && !word.starts_with('.'));
                if kind == "file" && is_shown && !client.is_revealing(&path) {
                    let words: Vec<String> = path
                        .split('/')
                        .map(|word| utf8_percent_encode(word, ESCAPED).to_string())
                        .collect();
                    let url =
                        format!("{endpoint}/{repository}/resolve/{revision}/{}", words.join("/"));
                    files.insert(root.join(path), (url, size));
                }
            }
            match next {
                Some(next) => (url, room) = (next, left),
                None => return Ok(Self { client, files, root }),
            }
        }
        let limit = format_bytes(MAX_LISTING_BYTES);
        Err(Error::unavailable(format!(
            "its listing is over the limit of {MAX_PAGES} pages or {limit}"
        )))
    }

    /// The paths below a directory, from there on.
    fn below<'b>(&'b self, directory: &'b Path) -> impl Iterator<Item = &'b Path> {
        let later = self.files.range(directory.to_owned()..);
        let inside = later.map_while(move |(path, _)| path.strip_prefix(directory).ok());
        inside.filter(|rest| *rest != Path::new(""))
    }
}

/// From `<URL>; rel="next"`.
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
            let first = words.next();
            let names =
                if words.next().is_some() { &mut listing.directories } else { &mut listing.files };
            names.extend(first);
        }
        Ok(listing)
    }

    fn source(&self, path: &Path) -> Result<(Box<dyn Source + '_>, u64)> {
        let found = self.files.get(path).cloned();
        let (url, length) = found.ok_or_else(|| refuse(path, "the repository has no such file"))?;
        let file = File {
            client: self.client,
            url,
            length,
            at: 0,
            held: Vec::new(),
            held_at: 0,
            whole: None,
            wanted_end: 0,
            margin: FIRST_RANGE_BYTES,
        };
        Ok((Box::new(file), length))
    }
}

struct File<'a> {
    client: &'a Client,
    url: String,
    length: u64,
    at: u64,
    /// The range that was fetched last.
    held: Vec<u8>,
    held_at: u64,
    /// From a server that ignores ranges: the rest of the file, after what is held.
    whole: Option<BodyReader<'static>>,
    /// How far the reader has said that it will read.
    wanted_end: u64,
    /// What the next range takes beyond that. It grows while the reader goes on without saying.
    margin: u64,
}

impl Source for File<'_> {
    fn will_read_to(&mut self, end: u64) {
        self.wanted_end = end;
        self.margin = FIRST_RANGE_BYTES;
    }
}

impl File<'_> {
    /// Replaces what is held with a range that starts at `at`, or at least nearer to it.
    fn fetch(&mut self) -> Result<()> {
        let end = self.held_at + self.held.len() as u64;
        let foreseen = self.wanted_end.saturating_sub(self.at);
        let wanted = foreseen.saturating_add(self.margin).min(MAX_RANGE_BYTES);
        self.margin = (4 * self.margin).min(MAX_RANGE_BYTES);
        let (mut body, start, is_whole) = match self.whole.take().filter(|_| self.at >= end) {
            Some(body) => (body, end, true),
            None => self.request(self.at + wanted.min(self.length - self.at) - 1)?,
        };
        // Only a body that was read to its end frees its connection for the next request.
        let most = wanted + u64::from(!is_whole);
        (self.held, self.held_at) = (self.client.read(&mut body, most)?, start);
        self.whole = is_whole.then_some(body);
        match self.held.is_empty() {
            true => Err(self
                .client
                .fail(Error::unavailable("the hub sent less of a file than it lists"))),
            false => Ok(()),
        }
    }

    /// The body, where in the file it starts, and whether it is the whole file.
    fn request(&self, last: u64) -> Result<(BodyReader<'static>, u64, bool)> {
        let response = self.client.get(&self.url, Some(&format!("bytes={}-{last}", self.at)))?;
        let is_whole = response.status() == 200;
        let is_right = match header(&response, "content-range") {
            _ if is_whole => {
                response.body().content_length().is_none_or(|length| length == self.length)
            }
            Some(range) => {
                range.starts_with(&format!("bytes {}-", self.at))
                    && (range.ends_with(&format!("/{}", self.length)) || range.ends_with("/*"))
            }
            None => false,
        };
        if !is_right {
            return Err(self
                .client
                .fail(Error::unavailable("the hub sent other bytes than it lists; try again")));
        }
        Ok((response.into_body().into_reader(), if is_whole { 0 } else { self.at }, is_whole))
    }
}

impl Read for File<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.at >= self.length {
            return Ok(0);
        }
        while !(self.held_at..self.held_at + self.held.len() as u64).contains(&self.at) {
            self.fetch().map_err(io::Error::other)?;
        }
        let count = (&self.held[(self.at - self.held_at) as usize..]).read(bytes)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for File<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::Current(step) => self.at.checked_add_signed(step),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

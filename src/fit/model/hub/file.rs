//! Reads a file on the hub by ranges, so that little more than its header is fetched.

use std::io::{self, Read, Seek, SeekFrom};

use ureq::BodyReader;

use super::client::{Client, header};
use crate::error::{Error, Result};
use crate::fit::model::store::ByteSource;
use crate::units::{KIB, MIB};

const FIRST_RANGE_BYTES: u64 = 64 * KIB;

/// The largest range. A slow line must still bring one range within a request's time.
const MAX_RANGE_BYTES: u64 = 4 * MIB;

/// An open file on the hub.
pub(super) struct HubFile<'a> {
    client: &'a Client,
    url: String,
    length: u64,
    /// The offset of the next byte to read.
    position: u64,
    /// The range that was fetched last.
    buffer: Vec<u8>,
    /// The offset in the file at which `buffer` starts.
    buffer_start: u64,
    /// The rest of the file after `buffer`, if the server ignores ranges and sends all of it.
    rest: Option<BodyReader<'static>>,
    /// The offset up to which the reader has said that it will read.
    wanted_end: u64,
    /// The bytes that the next range takes beyond `wanted_end`. This grows while the reader goes
    /// on without saying how far.
    margin: u64,
}

/// The unread body of a response.
struct FileBody {
    reader: BodyReader<'static>,
    /// The offset in the file of the reader's next byte.
    start: u64,
    /// Whether the server ignored the range, and sends the whole file.
    is_whole_file: bool,
}

impl<'a> HubFile<'a> {
    pub fn new(client: &'a Client, url: String, length: u64) -> Self {
        Self {
            client,
            url,
            length,
            position: 0,
            buffer: Vec::new(),
            buffer_start: 0,
            rest: None,
            wanted_end: 0,
            margin: FIRST_RANGE_BYTES,
        }
    }

    fn buffer_end(&self) -> u64 {
        self.buffer_start + self.buffer.len() as u64
    }

    /// Replaces the buffer with a range that starts at `position`, or at least nearer to it.
    fn fetch(&mut self) -> Result<()> {
        let buffer_end = self.buffer_end();
        let announced = self.wanted_end.saturating_sub(self.position);
        let wanted = announced.saturating_add(self.margin).min(MAX_RANGE_BYTES);
        self.margin = (4 * self.margin).min(MAX_RANGE_BYTES);
        if self.position < buffer_end {
            // The open body cannot go backwards.
            self.rest = None;
        }
        let mut body = match self.rest.take() {
            Some(reader) => FileBody { reader, start: buffer_end, is_whole_file: true },
            None => self.request(wanted.min(self.length - self.position))?,
        };
        // Only a body that was read to its end frees its connection for the next request.
        let max_bytes = if body.is_whole_file { wanted } else { wanted + 1 };
        self.buffer = self.client.read(&mut body.reader, max_bytes)?;
        self.buffer_start = body.start;
        if body.is_whole_file {
            self.rest = Some(body.reader);
        }
        if self.buffer.is_empty() {
            let cause = Error::unavailable("the hub sent less of a file than it lists");
            return Err(self.client.fail(cause));
        }
        Ok(())
    }

    /// Asks for so many bytes from `position`, and checks that the response matches the listing.
    fn request(&self, bytes: u64) -> Result<FileBody> {
        let range = format!("bytes={}-{}", self.position, self.position + bytes - 1);
        let response = self.client.get(&self.url, Some(&range))?;
        let is_whole_file = response.status() == 200;
        let is_expected = if is_whole_file {
            response.body().content_length().is_none_or(|length| length == self.length)
        } else if let Some(range) = header(&response, "content-range") {
            range.starts_with(&format!("bytes {}-", self.position))
                && (range.ends_with(&format!("/{}", self.length)) || range.ends_with("/*"))
        } else {
            false
        };
        if !is_expected {
            let cause = Error::unavailable("the hub sent other bytes than it lists; try again");
            return Err(self.client.fail(cause));
        }
        let start = if is_whole_file { 0 } else { self.position };
        Ok(FileBody { reader: response.into_body().into_reader(), start, is_whole_file })
    }
}

impl ByteSource for HubFile<'_> {
    fn will_read_to(&mut self, end: u64) {
        self.wanted_end = end;
        self.margin = FIRST_RANGE_BYTES;
    }
}

impl Read for HubFile<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.length {
            return Ok(0);
        }
        while !(self.buffer_start..self.buffer_end()).contains(&self.position) {
            self.fetch().map_err(io::Error::other)?;
        }
        let offset = (self.position - self.buffer_start) as usize;
        let mut unread = &self.buffer[offset..];
        let count = unread.read(bytes)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for HubFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

//! Reading a user's text file, however their editor or shell saved it.

use std::io::Read;

use crate::error::{Error, Result};
use crate::units::format_bytes;

/// Reads and decodes a source of at most `limit` bytes. Errors start with `name`.
pub(crate) fn read(source: std::io::Result<impl Read>, name: &str, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::in_file(name, format!("cannot read it: {cause}")))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(name, limit));
    }
    // Plain UTF-8 is not copied, since a fleet's file may take much of the memory.
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{FEFF}') => return Ok(text),
        Ok(text) => text.into_bytes(),
        Err(other) => other.into_bytes(),
    };
    // A byte-order mark switches this to UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{FFFD}')).count() + 1;
        return Err(Error::in_file(name, format!("line {line} is not UTF-8 or UTF-16 text")));
    }
    Ok(text.into_owned())
}

pub(crate) fn too_large(name: &str, limit: u64) -> Error {
    Error::in_file(name, format!("it is larger than the limit of {}", format_bytes(limit)))
}

/// Splits a text into lines, whichever system's line ends it has.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\n', '\r']))
}

/// Removes a pair of straight or curly quotes from around the whole text.
pub(crate) fn unquoted(text: &str) -> &str {
    text.strip_prefix(is_quote).and_then(|rest| rest.strip_suffix(is_quote)).unwrap_or(text)
}

fn is_quote(sign: char) -> bool {
    "'\"‘’“”".contains(sign)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_source_stops_at_the_limit() {
        let refusal = read(Ok(std::io::repeat(b' ')), "pipe", 1024).unwrap_err();
        assert_eq!(refusal.to_string(), "pipe: it is larger than the limit of 1 KiB");
    }
}

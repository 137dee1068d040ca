//! Reads host names as people list them: `a,b`, `gpu[01-04,07]` and `@FILE`.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::text;
use crate::units::MIB;

const MAX_HOSTS: usize = 100_000;
const MAX_NAME_BYTES: usize = 255;
/// The largest count of slots. A larger number after a colon is more likely a port, at which
/// another machine may answer.
const MAX_SLOTS: u32 = 1024;
const MAX_FILE_BYTES: u64 = 16 * MIB;

/// The hosts that one `--host` names. No name in it can pass for an option, or mean anything to the
/// shell in which ssh runs a `ProxyCommand`.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostList {
    names: Vec<String>,
    /// The file that the names were read from, if they were.
    pub file: Option<PathBuf>,
}

impl FromStr for HostList {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let mut hosts = Self::default();
        match typed.strip_prefix('@') {
            Some(file) => hosts.add_file(file)?,
            None => hosts.add_words(typed.split_whitespace())?,
        }
        if hosts.names.is_empty() { Err(Error::invalid("it names no host")) } else { Ok(hosts) }
    }
}

/// Returns each host once, in the order of first mention. Two runs at once on one machine would
/// spoil each other.
pub(crate) fn each_host_once(lists: &[HostList]) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut hosts = Vec::new();
    for host in lists.iter().flat_map(|list| &list.names) {
        let is_new = seen.insert(host.to_lowercase());
        if is_new {
            hosts.push(host.clone());
        }
    }
    hosts
}

fn is_setting(word: &str) -> bool {
    word.contains('=') || word.parse::<u32>().is_ok()
}

/// Splits a word at the commas that are outside brackets.
fn split_patterns(word: &str) -> Vec<&str> {
    let mut patterns = Vec::new();
    let mut start = 0;
    let mut is_in_brackets = false;
    for (index, c) in word.char_indices() {
        match c {
            '[' => is_in_brackets = true,
            ']' => is_in_brackets = false,
            ',' if !is_in_brackets => {
                patterns.push(&word[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    patterns.push(&word[start..]);
    patterns.retain(|pattern| !pattern.is_empty());
    patterns
}

fn malformed_range() -> Error {
    Error::invalid("a range looks like gpu[01-16,20]")
}

fn parse_range_end(digits: &str) -> Result<u32> {
    digits.parse().map_err(|_| malformed_range())
}

/// Returns whether a user's or a host's name has only harmless characters.
fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_alphanumeric() || "_:".contains(c))
        && part.chars().all(|c| c.is_alphanumeric() || "._-:%+".contains(c))
}

impl HostList {
    fn add_file(&mut self, file: &str) -> Result<()> {
        self.file = Some(file.into());
        let text = text::read(File::open(file), file, MAX_FILE_BYTES)?;
        for (index, line) in text::lines(&text).enumerate() {
            let without_comment = line.split('#').next().unwrap_or_default();
            self.add_line(without_comment)
                .map_err(|cause| Error::in_file(file, format!("line {}: {cause}", index + 1)))?;
        }
        Ok(())
    }

    /// Adds the hosts on a line of a file. What MPI and batch systems write after them is ignored:
    /// `:8`, ` 8` or ` slots=8`.
    fn add_line(&mut self, line: &str) -> Result<()> {
        // Spaces around `=` are removed, so that each setting is one word.
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let words: Vec<&str> = line.split_whitespace().collect();
        let name_count = words.iter().take_while(|word| !is_setting(word)).count();
        let (names, settings) = words.split_at(name_count);
        if let Some(word) = settings.iter().find(|word| names.is_empty() || !is_setting(word)) {
            return Err(Error::invalid(format!(
                "'{word}' is out of place; a line looks like 'gpu01 slots=8'"
            )));
        }
        let before = self.names.len();
        self.add_words(names.iter().copied())?;
        for name in &mut self.names[before..] {
            let Some((host, number)) = name.split_once(':') else { continue };
            match number.parse::<u32>() {
                Ok(..=MAX_SLOTS) if !host.is_empty() => name.truncate(host.len()),
                Ok(_) => {
                    return Err(Error::invalid(format!(
                        "if '{name}' has a port, write ssh://{name}"
                    )));
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn add_words<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> Result<()> {
        for word in words {
            for pattern in split_patterns(word) {
                self.expand(String::new(), pattern)?;
            }
        }
        Ok(())
    }

    /// Adds every name that starts with `prefix` and goes on as `pattern` says.
    fn expand(&mut self, prefix: String, pattern: &str) -> Result<()> {
        let (head, rest) = pattern.split_at(pattern.find('[').unwrap_or(pattern.len()));
        let name = prefix + head;
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!("a name is over {MAX_NAME_BYTES} bytes long")));
        }
        let Some(rest) = rest.strip_prefix('[') else { return self.add(name) };
        let (ranges, tail) = rest.split_once(']').ok_or_else(malformed_range)?;
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let numbers = parse_range_end(first)?..=parse_range_end(last)?;
            let width = first.len();
            if numbers.is_empty() || width > MAX_NAME_BYTES {
                return Err(malformed_range());
            }
            for number in numbers {
                self.expand(format!("{name}{number:0width$}"), tail)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: String) -> Result<()> {
        if !name.strip_prefix("ssh://").unwrap_or(&name).split('@').all(is_plain) {
            return Err(Error::invalid(format!("'{name}' is no host name")));
        }
        if self.names.len() == MAX_HOSTS {
            return Err(Error::invalid(format!("it names over {MAX_HOSTS} hosts")));
        }
        self.names.push(name);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding_and_a_host_counts_once() {
        for (typed, names) in [
            ("gpu[08-10,3]", "gpu08 gpu09 gpu10 gpu3"),
            ("r[1-2]n[9-10].lan,login", "r1n9.lan r1n10.lan r2n9.lan r2n10.lan login"),
            ("me@a, ssh://b:2222 fe80::1%eth0", "me@a ssh://b:2222 fe80::1%eth0"),
            ("n[1-2],N1", "n1 n2"),
        ] {
            assert_eq!(each_host_once(&[typed.parse().unwrap()]).join(" "), names);
        }
    }

    #[test]
    fn a_line_of_a_file_gives_its_hosts_or_is_refused() {
        fn read(line: &str) -> Result<String, String> {
            let mut hosts = HostList::default();
            hosts.add_line(line).map(|()| hosts.names.join(" ")).map_err(|error| error.to_string())
        }
        for line in [
            "a",
            "a:8",
            "a 8",
            "a\tslots=8 max_slots=16",
            "a slots = 4",
            "a:4 ifhn=10.0.0.1",
            "a np=8 gpus=2",
        ] {
            assert_eq!(read(line).as_deref(), Ok("a"), "{line}");
        }
        assert_eq!(read("n[1-2]:8,me@b:2 c").as_deref(), Ok("n1 n2 me@b c"));
        assert_eq!(read("ssh://a:22 fe80::1 ::1").as_deref(), Ok("ssh://a:22 fe80::1 ::1"));
        for (line, cause) in
            [("a 8 b 8", "'b' is out"), ("8", "'8' is out"), ("a:2222", "ssh://a:2222")]
        {
            assert!(read(line).unwrap_err().contains(cause), "{line}");
        }
    }

    #[test]
    fn what_is_no_plain_name_is_refused() {
        let cases: [(&str, &[&str]); 4] = [
            ("no host name", &["-oProxyCommand", "me@-F", "a;b", "$(a)", "..", "a/b", "a]", "me@"]),
            ("a range looks like", &["n[2-1]", "n[1", "n[]", "n[a-c]", "n[1-99999999999]"]),
            ("over 100000 hosts", &["n[0-4000000000]", "a[1-999]b[1-999]"]),
            ("names no host", &["", ","]),
        ];
        for (cause, names) in cases {
            for name in names {
                assert!(
                    name.parse::<HostList>().unwrap_err().to_string().contains(cause),
                    "{name}"
                );
            }
        }
        assert!("[1]".repeat(100_000).parse::<HostList>().is_err());
    }
}

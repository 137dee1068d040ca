//! Host names as people list them: `a,b`, `gpu[01-04,07]` and `@FILE`.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::text;
use crate::units::MIB;

const MAX_HOSTS: usize = 100_000;
const MAX_NAME_BYTES: usize = 255;
/// A larger number after a colon is likelier a port, at which another machine may answer.
const MAX_SLOTS: u32 = 1024;
const MAX_FILE_BYTES: u64 = 16 * MIB;

/// What one `--host` names. No name in it can pass for an option, or mean anything to the shell
/// in which ssh runs a `ProxyCommand`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hosts {
    names: Vec<String>,
    pub file: Option<PathBuf>,
}

impl FromStr for Hosts {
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

/// In the order of first mention. Two runs at once on one machine would spoil each other.
pub(crate) fn each_host_once(lists: &[Hosts]) -> Vec<String> {
    let mut seen = HashSet::new();
    let all = lists.iter().flat_map(|hosts| &hosts.names);
    all.filter(|host| seen.insert(host.to_lowercase())).cloned().collect()
}

impl Hosts {
    fn add_file(&mut self, file: &str) -> Result<()> {
        self.file = Some(file.into());
        let text = text::read(File::open(file), file, MAX_FILE_BYTES)?;
        for (nth, line) in text::lines(&text).enumerate() {
            self.add_line(line.split('#').next().unwrap_or_default())
                .map_err(|cause| Error::in_file(file, format!("line {}: {cause}", nth + 1)))?;
        }
        Ok(())
    }

    /// Hosts, and then what MPI and batch systems say of them: `:8`, ` 8` or ` slots=8`.
    fn add_line(&mut self, line: &str) -> Result<()> {
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let is_setting = |word: &&str| word.contains('=') || word.parse::<u32>().is_ok();
        let words: Vec<&str> = line.split_whitespace().collect();
        let (names, settings) =
            words.split_at(words.iter().position(is_setting).unwrap_or(words.len()));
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
        let mut is_in_range = false;
        let mut separates = |c: char| {
            is_in_range = c == '[' || (is_in_range && c != ']');
            c == ',' && !is_in_range
        };
        for word in words {
            for pattern in word.split(&mut separates).filter(|pattern| !pattern.is_empty()) {
                self.expand(String::new(), pattern)?;
            }
        }
        Ok(())
    }

    /// Adds every name that starts with `done` and goes on as `pattern` says.
    fn expand(&mut self, done: String, pattern: &str) -> Result<()> {
        let (head, rest) = pattern.split_at(pattern.find('[').unwrap_or(pattern.len()));
        let name = done + head;
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!("a name is over {MAX_NAME_BYTES} bytes long")));
        }
        let Some(rest) = rest.strip_prefix('[') else { return self.add(name) };
        let malformed = || Error::invalid("a range looks like gpu[01-16,20]");
        let (ranges, tail) = rest.split_once(']').ok_or_else(malformed)?;
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let number = |digits: &str| digits.parse::<u32>().map_err(|_| malformed());
            let (numbers, width) = (number(first)?..=number(last)?, first.len());
            if numbers.is_empty() || width > MAX_NAME_BYTES {
                return Err(malformed());
            }
            for number in numbers {
                self.expand(format!("{name}{number:0width$}"), tail)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: String) -> Result<()> {
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_alphanumeric() || "_:".contains(c))
                && part.chars().all(|c| c.is_alphanumeric() || "._-:%+".contains(c))
        };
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
        let read = |line| {
            let mut hosts = Hosts::default();
            hosts.add_line(line).map(|()| hosts.names.join(" ")).map_err(|error| error.to_string())
        };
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
                assert!(name.parse::<Hosts>().unwrap_err().to_string().contains(cause), "{name}");
            }
        }
        assert!("[1]".repeat(100_000).parse::<Hosts>().is_err());
    }
}

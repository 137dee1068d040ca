//! Writes and reads messages on a pipe. Each message is one line of JSON.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use serde::Serialize;

const READER_STACK_BYTES: usize = 128 << 10;

pub(crate) fn send_line(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    // The first newline ends any line that a preloaded library or a login script left unfinished.
    let line = format!("\n{}\n", serde_json::to_string(message)?);
    pipe.write_all(line.as_bytes())?;
    pipe.flush()
}

/// Starts a thread that reads standard input, and returns its lines. The end of the input means
/// that whoever started this process is gone, for whatever reason. The thread then calls `on_close`.
pub(crate) fn stdin_lines(on_close: fn()) -> io::Result<Receiver<String>> {
    let (sender, lines) = mpsc::channel();
    thread::Builder::new().stack_size(READER_STACK_BYTES).spawn(move || {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            if !line.is_empty() {
                let _ = sender.send(line);
            }
        }
        on_close();
    })?;
    Ok(lines)
}

/// Starts a thread that passes each line of `pipe` to `on_line`, until that returns `false`. Blank
/// lines are left out. The thread wakes the calling thread after each line, and at the end.
pub(super) fn read_lines(
    pipe: impl Read + Send + 'static,
    max_line_bytes: u64,
    mut on_line: impl FnMut(Vec<u8>) -> bool + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let caller = thread::current();
    thread::Builder::new().stack_size(READER_STACK_BYTES).spawn(move || {
        let mut reader = BufReader::new(pipe);
        while let Some(line) = read_line(&mut reader, max_line_bytes) {
            if !line.trim_ascii().is_empty() {
                let wants_more = on_line(line);
                if !wants_more {
                    break;
                }
            }
            caller.unpark();
        }
        // The callback may own a channel, and the caller must find that closed when it wakes.
        drop(on_line);
        caller.unpark();
    })
}

/// Reads one line, or its next `max_bytes`. Returns `None` at the end of the input, or on an error.
fn read_line(reader: &mut impl BufRead, max_bytes: u64) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    let len = reader.take(max_bytes).read_until(b'\n', &mut line).ok()?;
    if len == 0 { None } else { Some(line) }
}

//! The remote end of an ssh connection. It is an ordinary supervisor, whose notices and response go
//! to standard output.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::messages::{Hello, Instruction, Message, PROTOCOL};
use super::relay::relay;
use crate::process::{catch_signals, interrupt};
use crate::supervisor::order::{Order, Task};
use crate::worker::{die, send_line, stdin_lines, take_stdout};

/// How long an abandoned supervisor gets to end its workers.
const STOPPING_TIME: Duration = Duration::from_secs(3);

/// Reads an order from standard input, and carries it out.
pub(crate) fn serve_remote() -> io::Result<()> {
    let channel = take_stdout()?;
    catch_signals();
    let version = env!("CARGO_PKG_VERSION").to_owned();
    send_line(&channel, &Hello { devtool_protocol: PROTOCOL, version })?;
    let lines = stdin_lines(interrupt)?;
    let first_line = lines.recv().map_err(io::Error::other)?;
    let order: Order = serde_json::from_str(&first_line)?;
    let instructions = listen_to_client(lines, order.message_timeout())?;
    let outcome = order.run(&mut |notice| {
        if send_line(&channel, &Message::Notice(notice)).is_err() {
            interrupt();
        }
    });
    let response = match outcome {
        Ok(response) => response,
        Err(error) => return send_line(&channel, &Message::Refusal(error.to_string())),
    };
    let devices = response.report.devices.clone();
    send_line(&channel, &Message::Response(response.into()))?;
    if matches!(order.task, Task::Meet) {
        relay(&devices, order.timeout, &instructions, &channel)?;
    }
    Ok(())
}

/// Starts a thread that picks the instructions out of the client's lines, and wakes this thread for
/// each. If the client leaves, or is silent for `timeout`, the thread ends this process.
fn listen_to_client(
    lines: Receiver<String>,
    timeout: Duration,
) -> io::Result<Receiver<Instruction>> {
    let (sender, instructions) = mpsc::channel();
    let caller = std::thread::current();
    std::thread::Builder::new().spawn(move || {
        while let Ok(line) = lines.recv_timeout(timeout) {
            if let Ok(instruction) = serde_json::from_str(&line) {
                let _ = sender.send(instruction);
                caller.unpark();
            }
        }
        interrupt();
        // The supervisor may be stuck writing to a connection that nobody reads.
        std::thread::sleep(STOPPING_TIME);
        die()
    })?;
    Ok(instructions)
}

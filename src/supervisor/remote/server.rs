//! The remote end: an ordinary supervisor, whose notices and response go to standard output.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use super::messages::{Hello, Message, PROTOCOL};
use super::relay::relay;
use crate::supervisor::order::{Order, Task};
use crate::worker::{catch_signals, interrupt, platform, protocol, stdin_lines};

/// How long an abandoned supervisor gets to end its workers.
const STOPPING: Duration = Duration::from_secs(3);

pub(crate) fn serve_remote() -> io::Result<()> {
    let channel = platform::take_stdout()?;
    catch_signals();
    let version = env!("CARGO_PKG_VERSION").to_owned();
    protocol::send(&channel, &Hello { devtool_protocol: PROTOCOL, version })?;
    let lines = stdin_lines(interrupt)?;
    let order: Order = serde_json::from_str(&lines.recv().map_err(io::Error::other)?)?;
    let timeout = order.message_timeout();
    let (forward, instructions) = mpsc::channel();
    let main = std::thread::current();
    std::thread::Builder::new().spawn(move || {
        while let Ok(line) = lines.recv_timeout(timeout) {
            if let Ok(instruction) = serde_json::from_str(&line) {
                let _ = forward.send(instruction);
                main.unpark();
            }
        }
        interrupt();
        // The supervisor may be stuck writing to a connection that nobody reads.
        std::thread::sleep(STOPPING);
        platform::die()
    })?;
    let outcome = order.run(&mut |notice| {
        protocol::send(&channel, &Message::Notice(notice)).unwrap_or_else(|_| interrupt());
    });
    let response = match outcome {
        Ok(response) => response,
        Err(error) => return protocol::send(&channel, &Message::Refusal(error.to_string())),
    };
    let devices = response.report.devices.clone();
    protocol::send(&channel, &Message::Response(response.into()))?;
    if matches!(order.task, Task::Meet) {
        relay(&devices, order.timeout, &instructions, &channel)?;
    }
    Ok(())
}

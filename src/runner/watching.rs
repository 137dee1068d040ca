//! Runs `watch`, on this machine or on other hosts.

use std::path::Path;
use std::time::Duration;

use super::options::{RunOptions, SHORT_TIMEOUT};
use crate::device::Name;
use crate::error::Result;
use crate::output::{Inputs, Output, SampleOutputs};
use crate::process::{catch_signals_and_end, interrupted};
use crate::supervisor::{self, Exit, Order, Task, WatchOptions};

/// What the user asked `watch` to do.
pub(crate) struct WatchRequest<'a> {
    pub devices: &'a [Name],
    pub interval: Duration,
    pub count: Option<u64>,
    /// The file that was given to `--prometheus`.
    pub metrics_path: Option<&'a Path>,
}

pub(crate) fn watch(
    request: &WatchRequest<'_>,
    options: &RunOptions,
    output: &Output,
) -> Result<Exit> {
    let WatchRequest { devices, interval, count, metrics_path } = *request;
    let hosts = options.hosts()?;
    let timeout = options.timeout.unwrap_or(SHORT_TIMEOUT);
    catch_signals_and_end();
    let inputs = Inputs::default().with_disks(devices, timeout).with(options.host_files());
    let mut outputs = SampleOutputs::new(output, metrics_path, interval, &inputs, &hosts)?;
    // Only the screen shows users and command lines.
    let with_commands = outputs.will_open_screen();
    let order = Order {
        task: Task::Watch(WatchOptions { interval, count, with_commands }),
        names: devices.iter().map(Name::to_string).collect(),
        timeout,
    };
    let exit = if hosts.is_empty() {
        order.run(&mut |notice| outputs.on_notice(None, notice))?.exit
    } else {
        let ssh = options.ssh()?;
        outputs.open_screen();
        supervisor::watch_all(&ssh, &hosts, &order, options.parallel, &mut |host, notice| {
            outputs.on_notice(Some(host), notice);
        })?
    };
    // Quitting stops the run by an interruption, but it is a normal end.
    let was_quit = outputs.finish(count.is_some())?;
    if was_quit && exit == Exit::Interrupted {
        Ok(Exit::Done)
    } else if !was_quit && interrupted() {
        Ok(Exit::Interrupted)
    } else {
        Ok(exit)
    }
}

//! The messages between the two ends of an ssh connection. Each is one line of JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::{BenchOptions, Seat};
use crate::report::Measurement;
use crate::supervisor::order::{Exit, Notice, Response};

/// The protocol's version, which must be the same at both ends. Raise it when an `Order` or a
/// [`Message`] changes.
pub(super) const PROTOCOL: u32 = 3;

/// The client sends a line this often, since a cut cable closes no connection.
pub(super) const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(1);

/// The server's first line. It never changes, so that any two versions can tell that they differ.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Hello {
    pub devtool_protocol: u32,
    pub version: String,
}

/// A line from the server after its [`Hello`].
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum Message {
    Notice(Notice),
    #[serde(rename = "Answer")]
    Response(Box<Response>),
    /// The server refused the order as bad usage, for this reason.
    Refusal(String),
}

/// One host's part in a test between hosts.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) struct Part {
    pub test: String,
    /// The ids of the host's devices that take part.
    pub devices: Vec<String>,
    pub size_bytes: Option<u64>,
    pub time: Option<Duration>,
    pub seat: Seat,
}

/// A line from the client to a host that stays connected after its response. Each part that begins
/// is answered by one [`Ending`].
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) enum Instruction {
    Begin(Part),
    /// Another host's part has failed, and this one's would wait for it for ever.
    Abandon,
    /// The host measures its disks in step with the other hosts, and reports its progress in
    /// [`Step`]s.
    Measure(Share),
    /// This answers [`Step::Ready`].
    Start,
    /// This answers [`Step::HasEnough`].
    Stop,
}

/// One host's share of a run in which all hosts load their disks at once.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) struct Share {
    pub options: BenchOptions,
    pub hosts: u64,
    /// The number of disks on all hosts together.
    pub disks: u64,
}

/// How far a host has come in a run in which all hosts load their disks at once.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) enum Step {
    /// The host waits to start a case. All hosts have the same cases, so `cases_left` tells which
    /// one.
    Ready {
        cases_left: usize,
    },
    /// The host has enough samples, and goes on loading its disks until it is stopped.
    HasEnough,
    Measured(Box<Measurement>),
    /// The host has finished. `lost` has the ids of the disks that stopped answering.
    Finished {
        exit: Exit,
        lost: Vec<String>,
    },
}

/// A line from a host that stays connected after its response.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum Reply {
    Alive,
    Invited(String),
    Ended(Box<Ending>),
    Stepped(Step),
}

/// The outcome of a part. It is sent when the part's worker has ended.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) struct Ending {
    /// The part's result, unless the part was abandoned.
    pub result: Option<Measurement>,
    pub has_hung: bool,
    /// The transport through which the collective library said that it sends its data.
    pub transport: Option<String>,
    pub printed: Vec<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::supervisor::order::Order;

    /// Leaves out the prose, and the reports, which have a version of their own.
    fn shape(schema: &mut Value) {
        if ["tool", "samples"].iter().any(|field| schema["properties"].get(field).is_some()) {
            *schema = json!("part of a report");
        }
        match schema {
            Value::Object(fields) => {
                fields.retain(|name, _| !["description", "title", "$schema"].contains(&&**name));
                fields.values_mut().for_each(shape);
            }
            Value::Array(items) => items.iter_mut().for_each(shape),
            _ => {}
        }
    }

    #[test]
    fn the_wire_format_changes_only_with_the_protocol() {
        let mut settings = schemars::generate::SchemaSettings::default();
        settings.inline_subschemas = true;
        let mut wire = settings
            .into_generator()
            .root_schema_for::<(Hello, Order, Message, Instruction, Reply)>()
            .to_value();
        shape(&mut wire);
        let path =
            format!("{}/tests/fixtures/protocol-{PROTOCOL}.json", env!("CARGO_MANIFEST_DIR"));
        // A protocol's file is written once, and never replaced.
        if std::env::var_os("UPDATE_GENERATED").is_some() && !std::fs::exists(&path).unwrap() {
            std::fs::write(&path, format!("{wire:#}\n")).unwrap();
        }
        let pinned: Value = serde_json::from_slice(&std::fs::read(&path).expect(&path)).unwrap();
        assert!(wire == pinned, "raise PROTOCOL, then run with UPDATE_GENERATED=1");
    }
}

//! What the two ends of an ssh connection send: one JSON value to a line.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::{BenchOptions, Seat};
use crate::report::Measurement;
use crate::supervisor::order::{Exit, Notice, Response};

/// Rises when an `Order` or a [`Message`] changes. Both ends must have the same.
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

/// The server's other lines.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum Message {
    Notice(Notice),
    #[serde(rename = "Answer")]
    Response(Box<Response>),
    /// The order was bad usage there.
    Refusal(String),
}

/// One host's part in a test between hosts.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) struct Part {
    pub test: String,
    /// These are the ids of its devices that take part.
    pub devices: Vec<String>,
    pub size_bytes: Option<u64>,
    pub time: Option<Duration>,
    pub seat: Seat,
}

/// The client's lines to a host that stays after its response. Each part gets one [`Ending`].
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) enum Instruction {
    Begin(Part),
    /// Another host's part has failed, and this one's would wait for it for ever.
    Abandon,
    /// The host measures its disks in step with the others', and tells of it in [`Step`]s.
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
    /// This counts the disks of all hosts.
    pub disks: u64,
}

/// How far a host has come in such a run.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) enum Step {
    /// All hosts have the same cases, so this number tells which one it waits to start.
    Ready {
        cases_left: usize,
    },
    /// It goes on loading its disks until it is stopped.
    HasEnough,
    Measured(Box<Measurement>),
    /// `lost` has the ids of the disks that stopped answering.
    Finished {
        exit: Exit,
        lost: Vec<String>,
    },
}

/// That host's lines.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum Reply {
    Alive,
    Invited(String),
    Ended(Box<Ending>),
    Stepped(Step),
}

/// How a part went. Its worker is gone by now.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::supervisor) struct Ending {
    /// A part that was abandoned has none.
    pub result: Option<Measurement>,
    pub has_hung: bool,
    /// What the collective library said that it sends its data through.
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

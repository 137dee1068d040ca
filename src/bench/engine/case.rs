//! A case is one planned measurement, which will give one result.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::axis::{AxisValue, Params};
use super::group::Seat;
use super::room::Headroom;
use super::rules::{Rules, Sampling};
use super::test::Test;
use crate::device::DeviceKind;
use crate::dispatch::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::report::{Measurement, Method, Param, Status};

/// A test, its devices and its parameters.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Case {
    /// The test to run. The catalogue serialises it by name, to send it to a worker.
    pub test: &'static Test,
    /// The devices that take part. The first is the one that is measured.
    devices: Vec<Target>,
    /// The parameters that the user gave or that tell the test's cases apart. They make the key.
    params: Params,
    pub in_sweep: bool,
    /// The name of the case's step. Where devices run in step, cases that start together have the
    /// same name.
    pub step: String,
    /// The case's share of the host's memory, where other devices run at the same time.
    pub host_bytes: Option<u64>,
    /// The number of cases that may use the disk's free space at the same time, including this one.
    pub sharers: u64,
    /// The failure with which an unverified kernel ended an earlier worker's try at this case.
    pub failed_try: Option<String>,
    /// This host's place in a test between hosts. Other tests have none.
    pub seat: Option<Seat>,
}

impl Case {
    pub fn new(test: &'static Test, target: &Target) -> Self {
        Self {
            test,
            devices: vec![target.clone()],
            params: Params::new(),
            in_sweep: false,
            step: test.name.to_owned(),
            host_bytes: None,
            sharers: 1,
            failed_try: None,
            seat: None,
        }
    }

    /// Turns the case into one host's part of a test between hosts. `others` are the host's further
    /// devices that take part.
    pub fn seated(self, others: &[Target], size: Option<u64>, seat: Seat) -> Self {
        let mut value = AxisValue { devices: others.to_vec(), params: Vec::new() };
        if let Some(bytes) = size {
            value.params.push(("size_bytes", Param::Integer(bytes)));
        }
        Self { seat: Some(seat), ..self.with(&value) }
    }

    /// Returns a copy of the case with the devices and parameters of one step along an axis added.
    pub fn with(&self, value: &AxisValue) -> Self {
        let mut case = self.clone();
        case.devices.extend_from_slice(&value.devices);
        for (name, param) in &value.params {
            case.params.insert((*name).to_owned(), param.clone());
        }
        case
    }

    pub fn target(&self) -> &Target {
        &self.devices[0]
    }

    /// Replaces the readings from before the run, which decide whether the device counts as busy.
    pub fn set_idle_readings(&mut self, readings: crate::device::Readings) {
        self.devices[0].info.readings = Some(readings);
    }

    pub fn peers(&self) -> &[Target] {
        &self.devices[1..]
    }

    /// Returns the size that the test must use, or `None` if the test may choose.
    pub fn size(&self) -> Option<u64> {
        self.params.get("size_bytes")?.integer()
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    /// Returns this case's share of the free memory, where other cases run at the same time.
    pub fn share_of(&self, room: Headroom) -> Headroom {
        room.within(self.host_bytes).shared(&self.target().info, self.sharers)
    }

    pub fn rules(&self, time: Option<Duration>) -> Rules {
        (self.test.rules)(Sampling { kind: self.target().info.kind, in_sweep: self.in_sweep, time })
    }

    /// Fails if the test makes no sense for such a device at all.
    pub fn check_suits(&self) -> Result<()> {
        let device = &self.target().info;
        if (self.test.suits)(device) {
            return Ok(());
        }
        Err(Error::unsupported(match device.kind {
            DeviceKind::Cpu => "this test makes no sense for a CPU",
            DeviceKind::Disk => "a disk runs only the disk tests",
            _ => "this test makes no sense for this device",
        }))
    }

    /// Returns the text that names this case from run to run.
    pub fn key(&self) -> String {
        let mut key = self.test.name.to_owned();
        for (name, value) in &self.params {
            key += &format!(",{name}={value}");
        }
        key
    }

    /// Returns a result for this case that has no figure.
    pub fn without_figure(&self, status: Status, reason: Option<String>) -> Measurement {
        let mut params = self.params.clone();
        if self.in_sweep {
            params.insert("sweep".to_owned(), Param::Flag(true));
        }
        Measurement {
            device: self.target().info.id.clone(),
            route: self.target().route.to_string(),
            test: self.test.name.to_owned(),
            key: self.key(),
            params,
            status,
            reason,
            value: None,
            unit: self.test.unit.symbol().to_owned(),
            spread: None,
            p99: None,
            peak: None,
            samples: Vec::new(),
            method: Method { revision: self.test.revision, ..Method::default() },
            warnings: Vec::new(),
            cache: None,
            conditions: None,
            tested_bytes: None,
            load_bytes_per_s: None,
            series: Vec::new(),
            rounds: Vec::new(),
        }
    }

    /// Returns the result for a case that ended with this error.
    pub fn stopped_by(&self, error: &Error) -> Measurement {
        let status = match error.kind() {
            ErrorKind::Unsupported => Status::Unsupported,
            ErrorKind::Unavailable | ErrorKind::OutOfMemory | ErrorKind::TooLarge => {
                Status::Skipped
            }
            _ => Status::Failed,
        };
        self.without_figure(status, Some(error.reason()))
    }
}

//! The open devices of this process, and the library's way to them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::backends::{
    BackendReply, ask_backend, backend_for, backends_for, backends_with_peaks, routes_in,
};
use super::identity::borrow_facts;
use super::live::{sources, watch};
use super::machine::{Environment, Machine};
use super::select::{Target, default_name};
use crate::device::{Address, DeviceKind, Name, Route};
use crate::error::{Error, Result, contain};
use crate::memory::Device;
use crate::report::Report;
use crate::sync::lock;

/// The place for one route's open device. Each route has a lock of its own, so that a slow driver
/// holds up only the threads that want it.
type DeviceCell = Arc<Mutex<Option<Device>>>;

static OPEN: LazyLock<Mutex<HashMap<Route, DeviceCell>>> = LazyLock::new(Mutex::default);
static BY_NAME: LazyLock<Mutex<HashMap<Name, Device>>> = LazyLock::new(Mutex::default);
static PRIMARY: Mutex<Option<Device>> = Mutex::new(None);

/// Discovers the devices that the names need, in this process.
fn machine(names: &[Name]) -> Machine {
    let mut replies = ask_all_at_once(names);
    for backend in backends_with_peaks(&replies) {
        borrow_facts(&mut replies, &ask_backend(backend, &[]).found);
    }
    let mut monitors = Vec::new();
    for source in sources(names) {
        let mut read = watch(source.name);
        let with_health = true;
        monitors.push(read(with_health));
    }
    Machine::assemble(&replies, &monitors, &Environment::read())
}

/// Asks each backend that the names need on a thread of its own.
fn ask_all_at_once(names: &[Name]) -> Vec<BackendReply> {
    let routes = &routes_in(names);
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for backend in backends_for(names) {
            let thread = std::thread::Builder::new()
                .spawn_scoped(scope, move || ask_backend(backend, routes));
            threads.push((backend, thread));
        }
        let mut replies = Vec::new();
        for (backend, thread) in threads {
            if let Ok(thread) = thread
                && let Ok(reply) = thread.join()
            {
                replies.push(reply);
            } else {
                // The thread could not start, or it panicked.
                replies.push(ask_backend(backend, routes));
            }
        }
        replies
    })
}

/// Finds every device, without opening any. A backend that is absent or broken says why in
/// [`Report::backends`].
///
/// Drivers load into the calling process, so one that crashes or hangs does so there. The
/// command line runs them in child processes instead.
pub fn discover() -> Report {
    machine(&[Name::All]).report
}

/// Returns the device of this name. It is opened on first use and shared from then on.
///
/// The names are those of the command line: `cpu`, `cuda:0`, `gpu:1`, `auto`, `disk:/data`, a
/// UUID or a PCI address. Names that lead to the same route give the same device.
///
/// # Errors
///
/// Returns [`InvalidInput`](crate::ErrorKind::InvalidInput) for a name that is malformed or
/// stands for several devices, and [`Unavailable`](crate::ErrorKind::Unavailable), with the
/// reason, for a device that is not there. If a GPU driver is broken, `auto` returns an error
/// instead of falling back to `cpu`.
pub fn device(name: &str) -> Result<Device> {
    named(name.parse()?)
}

fn named(mut name: Name) -> Result<Device> {
    match &mut name {
        Name::All | Name::Gpus => {
            return Err(Error::invalid(format!("'{name}' stands for several devices")));
        }
        Name::Route(Route { address: Address::Path(path), .. }) => {
            // A relative path may mean another disk next time.
            if let Ok(real) = std::fs::canonicalize(&*path)
                && let Some(real) = real.to_str()
            {
                *path = real.to_owned();
            }
        }
        _ => {}
    }
    if let Some(device) = lock(&BY_NAME).get(&name) {
        return Ok(device.clone());
    }
    let machine = machine(std::slice::from_ref(&name));
    let target = machine.resolve(&name)?.swap_remove(0);
    if name == Name::Auto
        && target.info.kind == DeviceKind::Cpu
        && let Some(broken) = machine.report.failed_backends().next()
    {
        let reason = broken.reason.as_deref().unwrap_or_default();
        return Err(Error::driver(format!("the {} backend failed: {reason}", broken.name)).on(name));
    }
    let device = open(&target)?;
    Ok(lock(&BY_NAME).entry(name).or_insert(device).clone())
}

/// Opens a target that discovery found, perhaps in another process.
pub(crate) fn open(target: &Target) -> Result<Device> {
    let entry = lock(&OPEN).entry(target.route.clone()).or_default().clone();
    let mut entry = lock(&entry);
    if let Some(device) = &*entry {
        return Ok(device.clone());
    }
    let opened = contain(|| backend_for(target.route.api)?.open(&target.route));
    let driver = opened.map_err(|error| error.on(&target.route))?;
    // Cards are renumbered when one drops out. Another route may know a card by another UUID.
    let found = driver.info();
    let expected = &target.info;
    if differs(&found.pci, &expected.pci)
        || (found.id == expected.id && differs(&found.uuid, &expected.uuid))
    {
        return Err(Error::driver(
            "this name now leads to a different card from the one that was discovered",
        )
        .on(&target.route));
    }
    let device = Device::new(target.info.clone(), target.route.clone(), driver);
    *entry = Some(device.clone());
    Ok(device)
}

/// Returns whether two identifiers are both known and are not the same.
fn differs(a: &Option<String>, b: &Option<String>) -> bool {
    a.is_some() && b.is_some() && a != b
}

/// Forgets every device, which closes those that nobody else holds.
pub(crate) fn close_all() {
    // The devices close only after both locks are released.
    let forgotten = (std::mem::take(&mut *lock(&OPEN)), std::mem::take(&mut *lock(&BY_NAME)));
    drop(forgotten);
}

/// Returns the device for code that names none.
///
/// That is the device given to [`set_primary_device`]. Without one, it is the device that
/// `DEVTOOL_DEVICE` names, and without that it is `auto`.
pub fn primary_device() -> Result<Device> {
    let chosen = lock(&PRIMARY).clone();
    if let Some(device) = chosen {
        return Ok(device);
    }
    let name = default_name()?.unwrap_or(Name::Auto);
    named(name)
}

/// Makes `device` the [`primary_device`] for the whole process.
pub fn set_primary_device(device: &Device) {
    *lock(&PRIMARY) = Some(device.clone());
}

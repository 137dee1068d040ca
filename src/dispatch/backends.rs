//! Asking one backend what it has.

use serde::{Deserialize, Serialize};

use crate::backend::BACKENDS;
use crate::device::{Api, Backend, DeviceKind, DriverFacts, FoundDevice, Name, Route};
use crate::error::{Error, ErrorKind, Result, contain};
use crate::report::{BackendReport, BackendStatus};

/// One backend's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BackendReply {
    pub backend: BackendReport,
    pub found: Vec<FoundDevice>,
    /// The named routes that lead to no device, each with the reason.
    pub dead_ends: Vec<(Route, String)>,
}

impl BackendReply {
    /// Returns the reply for a backend whose worker gave no answer.
    pub fn failed(name: &str, reason: String) -> Self {
        Self {
            backend: BackendReport::new(name, BackendStatus::Failed, Some(reason)),
            found: Vec::new(),
            dead_ends: Vec::new(),
        }
    }
}

pub(super) fn backend_for(api: Api) -> Result<&'static dyn Backend> {
    let backend = BACKENDS.iter().copied().find(|backend| backend.serves(api));
    backend.ok_or_else(|| Error::unavailable(format!("this build of devtool leaves out {}", api.0)))
}

pub(crate) fn backend_named(name: &str) -> Option<&'static dyn Backend> {
    BACKENDS.iter().copied().find(|backend| backend.name() == name)
}

/// Returns the routes among `names`, each once.
pub(crate) fn routes_in(names: &[Name]) -> Vec<Route> {
    let mut routes = Vec::new();
    for name in names {
        if let Name::Route(route) = name
            && !routes.contains(route)
        {
            routes.push(route.clone());
        }
    }
    routes
}

/// Returns the backends to ask. A route needs only its own backend, and any other name needs all.
pub(crate) fn backends_for(names: &[Name]) -> Vec<&'static dyn Backend> {
    let all = BACKENDS.iter().copied();
    all.filter(|backend| names.iter().any(|name| is_needed_for(*backend, name))).collect()
}

fn is_needed_for(backend: &dyn Backend, name: &Name) -> bool {
    match name {
        Name::Route(route) => backend.serves(route.api),
        _ => !backend.only_when_named(),
    }
}

/// Returns each backend that was not asked, but is the only one to know the peaks of a card that
/// was found.
pub(crate) fn backends_with_peaks(replies: &[BackendReply]) -> Vec<&'static dyn Backend> {
    let cards = replies.iter().flat_map(|reply| &reply.found).map(|found| &found.info);
    let cards = cards.filter(|card| card.kind == DeviceKind::Gpu);
    let mut needed = Vec::new();
    for &backend in BACKENDS.iter() {
        let Some(vendor) = backend.knows_peaks_of() else { continue };
        let was_asked = replies.iter().any(|reply| reply.backend.name == backend.name());
        if !was_asked && cards.clone().any(|card| card.vendor.as_deref() == Some(vendor)) {
            needed.push(backend);
        }
    }
    needed
}

/// Returns the report of a backend or monitor that gave this error.
pub(super) fn report_of(name: &str, error: &Error) -> BackendReport {
    let status = if error.kind() == ErrorKind::Unavailable {
        BackendStatus::Absent
    } else {
        BackendStatus::Failed
    };
    BackendReport::new(name, status, Some(error.reason()))
}

/// Asks a backend for its devices. This loads the backend's driver into this process.
pub(crate) fn ask_backend(backend: &dyn Backend, named: &[Route]) -> BackendReply {
    let served: Vec<Route> =
        named.iter().filter(|route| backend.serves(route.api)).cloned().collect();
    let mut driver = DriverFacts::default();
    let (report, found) = match contain(|| backend.discover(&served, &mut driver)) {
        Ok(found) => {
            let status = if driver.partial_fault.is_some() {
                BackendStatus::Failed
            } else {
                BackendStatus::Ok
            };
            (BackendReport::new(backend.name(), status, driver.partial_fault), found)
        }
        Err(error) => (report_of(backend.name(), &error), Vec::new()),
    };
    BackendReply {
        backend: BackendReport { library: driver.library, version: driver.version, ..report },
        found,
        dead_ends: driver.dead_ends,
    }
}

//! The shared core: discovery, identity, selection, live readings and the open devices.

mod backends;
mod identity;
mod live;
mod machine;
mod mask;
mod paths;
mod pools;
mod registry;
mod select;

pub(crate) use backends::{
    BackendReply, ask_backend, backend_named, backends_for, backends_with_peaks, routes_in,
};
pub(crate) use identity::borrow_facts;
pub(crate) use live::{Live, MonitorReply, node_in, read_now, sources, watch};
pub(crate) use machine::{Environment, Machine};
pub(crate) use registry::{close_all, open};
pub use registry::{device, discover, primary_device, set_primary_device};
pub(crate) use select::{Target, default_name, matching};

//! The metrics of the machine around the cards.

use super::metrics::{Labels, Metric, Metrics, flag};
use crate::device::{Node, RdmaPort};

const INFO: Metric = ("host_info", "What the machine is.");
const SXIDS: Metric = ("sxids_total", "The NVSwitch chips' error reports in the kernel's log.");
const PORT_INFO: Metric = ("port_info", "What an InfiniBand or RoCE port is.");

/// A metric, and the function that reads its value.
type NodeReader<T> = (Metric, fn(&T) -> Option<f64>);

const NODE_METRICS: [NodeReader<Node>; 5] = [
    (("host_memory_corrected_total", "Errors in the host's memory that were corrected."), |node| {
        Some(node.memory_corrected? as f64)
    }),
    (
        ("host_memory_uncorrected_total", "Errors in the host's memory that were not corrected."),
        |node| Some(node.memory_uncorrected? as f64),
    ),
    (("nvswitches", "The NVSwitch chips on the bus."), |node| Some(node.nvswitches?.into())),
    (("acs_bridges", "The switch ports above a GPU that have ACS on."), |node| {
        Some(node.acs_bridges.as_ref()?.len() as f64)
    }),
    (("gpudirect_rdma", "Whether the drivers let a port reach a card's memory."), |node| {
        node.gpudirect_rdma.map(flag)
    }),
];

const PORT_METRICS: [NodeReader<RdmaPort>; 5] = [
    (("port_active", "Whether the port is active. One without a cable is not."), |port| {
        if port.state.is_some() { Some(flag(port.is_active())) } else { None }
    }),
    (("port_bytes_per_second", "The port's rate, one way."), |port| port.bytes_per_s),
    (("port_link_downed_total", "How often the link went down."), |port| {
        Some(port.link_downed? as f64)
    }),
    (("port_symbol_errors_total", "Symbols that arrived damaged."), |port| {
        Some(port.symbol_errors? as f64)
    }),
    (
        ("port_integrity_errors_total", "How often errors or overruns passed their threshold."),
        |port| Some(port.integrity_errors? as f64),
    ),
];

pub(super) fn add_node(metrics: &mut Metrics, host: &Labels, node: &Node) {
    if let Some(model) = &node.server_model {
        metrics.set(INFO, &host.with("server_model", &**model), 1.0);
    }
    for (metric, read) in NODE_METRICS {
        metrics.set(metric, host, read(node));
    }
    for sxid in node.sxids.iter().flatten() {
        let labels = host.with("code", &*sxid.code.to_string()).with("cause", &*sxid.cause);
        metrics.set(SXIDS, &labels, sxid.count as f64);
    }
    for port in node.ports.iter().flatten() {
        let labels = host.with("port", &*port.name);
        let info =
            labels.with("kind", port.kind.as_deref()).with("firmware", port.firmware.as_deref());
        metrics.set(PORT_INFO, &info, 1.0);
        for (metric, read) in PORT_METRICS {
            metrics.set(metric, &labels, read(port));
        }
    }
}

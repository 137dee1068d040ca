//! Prometheus's text format. Live readings and saved results share no name, since node_exporter
//! refuses a series that two files have.

mod live;
mod metrics;
mod node;
mod saved;

pub(crate) use live::LiveMetrics;
pub(crate) use saved::saved_metrics;

//! The product from outside: the binary and the library, over real software drivers and
//! simulated ones. It is one binary, so that linking is quick.

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "much serves only Linux's tests"))]
mod support;

mod auto_tolerance;
mod check;
mod disk;
mod fit;
mod generated;
mod history;
mod hub;
mod judging;
mod library;
mod model_files;
#[cfg(target_os = "linux")]
mod node;
mod released;
mod report;
mod rules;
#[cfg(target_os = "linux")]
mod stress;
mod structure;
#[cfg(target_os = "linux")]
mod topology;
mod usage;
mod verdicts;
mod views;

// These need the simulated drivers, or Linux's proc and sys.
#[cfg(target_os = "linux")]
mod conformance;
#[cfg(target_os = "linux")]
mod diag;
#[cfg(target_os = "linux")]
mod disk_trouble;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod drivers;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod fleet;
#[cfg(target_os = "linux")]
mod h100;
#[cfg(target_os = "linux")]
mod health;
#[cfg(target_os = "linux")]
mod kernels;
#[cfg(target_os = "linux")]
mod latency;
#[cfg(target_os = "linux")]
mod launchers;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod manual;
#[cfg(target_os = "linux")]
mod matrix_units;
#[cfg(target_os = "linux")]
mod metrics;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod network_cards;
#[cfg(target_os = "linux")]
mod outputs;
#[cfg(target_os = "linux")]
mod pools;
#[cfg(target_os = "linux")]
mod power;
#[cfg(target_os = "linux")]
mod ptx;
#[cfg(target_os = "linux")]
mod readings;
#[cfg(target_os = "linux")]
mod recipes;
#[cfg(target_os = "linux")]
mod repeat;
#[cfg(target_os = "linux")]
mod shared_disk;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod software;
#[cfg(target_os = "linux")]
mod watch;
#[cfg(target_os = "linux")]
mod whole_node;

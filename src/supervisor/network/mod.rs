//! Runs tests between hosts. This process only schedules them. The launcher's pipe carries the
//! instructions, and TCP or NCCL carries the data.

mod cluster;
mod meetings;
mod orders;
mod pairs;
mod rounds;

pub(crate) use orders::{Orders, split_order};

use super::order::{Exit, Notice, Response};
use super::remote::{Connections, HostNews, failed_response, with_connections};
use crate::bench::{Participants, Test, participants_of, shared_size};
use crate::device::DeviceKind;
use crate::error::Result;
use crate::process::interrupted;
use crate::report::{Measurement, Status};
use crate::worker::Ssh;
use cluster::{Cluster, ClusterHost, TestSeries};
use orders::{NetworkOrder, Required};

/// Runs the tests, and adds their results to `responses`. That list holds what each host did alone,
/// or is empty. A [`Notice::Note`] means that a host has failed.
pub(crate) fn measure_network(
    ssh: &Ssh,
    names: &[String],
    order: &NetworkOrder,
    logins: usize,
    responses: &mut Vec<Response>,
    notify: &mut dyn FnMut(&str, Notice),
) -> Result<()> {
    let mut indices = Vec::from_iter(0..names.len());
    indices.retain(|index| {
        responses.get(*index).is_none_or(|response| !response.report.host.has_failed())
    });
    if !responses.is_empty() && (indices.len() < 2 || interrupted()) {
        return Ok(());
    }
    let invited: Vec<&str> = indices.iter().map(|index| &*names[*index]).collect();
    let hosts = with_connections(ssh, &invited, &order.meeting, logins, |connections| {
        let hosts = gather(connections, &invited, notify);
        let mut cluster = Cluster { hosts, connections, time: order.options.time, notify };
        for test in &order.tests {
            for series in series_of(test, order, &cluster.hosts) {
                rounds::run_series(&mut cluster, &series, order.options.all_pairs);
            }
        }
        cluster.hosts
    })?;
    let results = hosts.iter().flat_map(|host| &host.report.results);
    let exit = exit_of(&results.collect::<Vec<_>>(), order);
    for (index, host) in indices.into_iter().zip(hosts) {
        let mut response = response_of(host, exit, order);
        if let Some(alone) = responses.get_mut(index) {
            merge(alone, &mut response);
        } else {
            responses.push(response);
        }
    }
    Ok(())
}

/// Waits until every host has answered or failed.
fn gather(
    connections: &Connections,
    names: &[&str],
    notify: &mut dyn FnMut(&str, Notice),
) -> Vec<ClusterHost> {
    let mut hosts = std::collections::BTreeMap::new();
    while hosts.len() < names.len() {
        let Some((index, news)) = connections.next() else { break };
        let reason = match news {
            HostNews::Answered(response) => {
                let reason = response.report.host.reason.clone();
                hosts.insert(index, ClusterHost::new(names[index].to_owned(), response.report));
                reason
            }
            HostNews::Lost { reason, .. } => Some(reason),
            HostNews::Invited(_) | HostNews::Ended(_) | HostNews::Stepped(_) => None,
        };
        if let Some(reason) = reason
            && let Some(host) = hosts.get_mut(&index)
        {
            notify(&host.name, Notice::Note(reason.clone()));
            host.lost = Some(reason);
            host.report.chosen.clear();
        }
    }
    hosts.into_values().collect()
}

fn series_of(test: &'static Test, order: &NetworkOrder, hosts: &[ClusterHost]) -> Vec<TestSeries> {
    let Some(participants) = participants_of(test.name) else { return Vec::new() };
    let max_cards = hosts.iter().map(|host| host.chosen(DeviceKind::Gpu).count()).max();
    let rails = match participants {
        Participants::Rails => (0..max_cards.unwrap_or(0)).map(Some).collect(),
        Participants::Interfaces | Participants::AllCards => vec![None],
    };
    let is_size_asked = participants != Participants::Interfaces && !order.options.sizes.is_empty();
    let sizes = if is_size_asked {
        order.options.sizes.iter().copied().map(Some).collect()
    } else {
        vec![shared_size(test, hosts.iter().flat_map(|host| host.chosen(DeviceKind::Gpu)))]
    };
    let mut series = Vec::new();
    for size_bytes in sizes {
        for &rail in &rails {
            series.push(TestSeries { test, participants, rail, size_bytes, is_size_asked });
        }
    }
    series
}

/// Returns `Done` if all tests gave figures. That says nothing about the network's health.
fn exit_of(results: &[&Measurement], order: &NetworkOrder) -> Exit {
    let lacks_figures = order.tests.iter().any(|test| {
        !results.iter().any(|result| result.test == test.name && result.status == Status::Ok)
    });
    if results.iter().any(|result| result.status == Status::Failed) {
        Exit::No
    } else if lacks_figures || results.iter().any(|result| result.status != Status::Ok) {
        Exit::NoAnswer
    } else {
        Exit::Done
    }
}

fn response_of(host: ClusterHost, exit: Exit, order: &NetworkOrder) -> Response {
    let ClusterHost { name, mut report, lost, .. } = host;
    let has_interface = report.devices.iter().any(|device| device.kind == DeviceKind::Net);
    if order.required == Required::Nothing
        || (order.required == Required::Interface && has_interface)
    {
        report.warnings.clear();
    }
    if let Some(reason) = lost {
        return failed_response(report, &name, reason);
    }
    report.complete &= !interrupted();
    let exit = if interrupted() {
        Exit::Interrupted
    } else if report.warnings.is_empty() {
        exit
    } else {
        exit.max(Exit::NoAnswer)
    };
    Response { report, estimates: Vec::new(), exit }
}

/// Adds what a host did with the others to what it did alone.
fn merge(alone: &mut Response, together: &mut Response) {
    let report = &mut alone.report;
    for device in std::mem::take(&mut together.report.devices) {
        let is_used = together.report.results.iter().any(|result| result.device == device.id);
        if is_used && report.device(&device.id).is_none() {
            report.devices.push(device);
        }
    }
    report.results.append(&mut together.report.results);
    for warning in std::mem::take(&mut together.report.warnings) {
        if !report.warnings.contains(&warning) {
            report.warnings.push(warning);
        }
    }
    report.complete &= together.report.complete;
    report.host.status = together.report.host.status;
    report.host.reason = together.report.host.reason.take();
    alone.exit = alone.exit.max(together.exit);
}

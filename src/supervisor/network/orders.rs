//! Splits a command's work into what each host does alone, and what the hosts do together.

use super::pairs::rounds;
use crate::bench::{
    BenchOptions, Case, Estimate, Participants, Plan, Test, names_a_test_between_hosts,
    participants_of, tests_between_hosts,
};
use crate::device::{Api, DeviceInfo, DeviceKind, Name, Route};
use crate::dispatch::Target;
use crate::error::{Error, Result};
use crate::supervisor::order::{Level, Order, Task};
use crate::worker::make_room_for;

/// Every host's report holds a result for every other, so the whole grows with the square.
const MAX_HOSTS_IN_ALL_PAIRS: usize = 256;

/// The two halves of a command's work. At least one of them is present.
pub(crate) struct Orders {
    pub on_each_host: Option<Order>,
    pub between_hosts: Option<NetworkOrder>,
}

pub(crate) struct NetworkOrder {
    /// The order that makes a host find its devices and stay connected.
    pub(super) meeting: Order,
    pub(super) tests: Vec<&'static Test>,
    pub(super) options: BenchOptions,
    pub(super) required: Required,
}

/// The devices of the meeting that the user asked for. A host that lacks them gives no full answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Required {
    Nothing,
    Interface,
    All,
}

fn is_over_tcp(test: &Test) -> bool {
    participants_of(test.name) == Some(Participants::Interfaces)
}

fn default_interface() -> Name {
    Name::Route(Route::new(Api::NET, 0))
}

/// Returns a copy of `order` with another task and other devices.
fn derived_order(order: &Order, task: Task, names: &[Name]) -> Order {
    Order { task, names: names.iter().map(Name::to_string).collect(), ..order.clone() }
}

/// Splits an order for this number of hosts, which is 0 for a run on this machine. It fails on bad
/// usage.
pub(crate) fn split_order(order: &Order, hosts: usize) -> Result<Orders> {
    let names = order.parsed_names()?;
    let (nets, others): (Vec<Name>, Vec<Name>) =
        names.into_iter().partition(|name| name.is_of(Api::NET));
    let orders = match &order.task {
        Task::Bench(options) | Task::Plan(options) => split_bench(order, options, &nets, &others)?,
        Task::Diag(options) if options.level == Level::Quick && !nets.is_empty() => {
            return Err(Error::invalid("the quick level does not test the network"));
        }
        Task::Diag(options) if options.level != Level::Quick && (hosts > 1 || !nets.is_empty()) => {
            split_diag(order, &nets, &others)
        }
        _ => Orders { on_each_host: Some(order.clone()), between_hosts: None },
    };
    let Some(between_hosts) = &orders.between_hosts else { return Ok(orders) };
    if hosts < 2 {
        return Err(Error::invalid(
            "the network is measured between hosts; name two or more with --host",
        ));
    }
    if nets.iter().any(|name| *name != nets[0]) {
        return Err(Error::invalid("a run measures one interface; name only one"));
    }
    if between_hosts.options.all_pairs && hosts > MAX_HOSTS_IN_ALL_PAIRS {
        return Err(Error::invalid(format!(
            "--all-pairs takes at most {MAX_HOSTS_IN_ALL_PAIRS} hosts"
        )));
    }
    if !matches!(order.task, Task::Plan(_)) {
        make_room_for(hosts)?;
    }
    Ok(orders)
}

fn split_diag(order: &Order, nets: &[Name], others: &[Name]) -> Orders {
    let mut names = others.to_vec();
    names.retain(|name| !name.is_of(Api::DISK));
    if names.is_empty() {
        names.push(Name::Gpus);
    }
    names.push(nets.first().cloned().unwrap_or_else(default_interface));
    Orders {
        on_each_host: Some(derived_order(order, order.task.clone(), others)),
        between_hosts: Some(NetworkOrder {
            meeting: derived_order(order, Task::Meet, &names),
            tests: tests_between_hosts().collect(),
            options: BenchOptions::new(),
            required: if nets.is_empty() { Required::Nothing } else { Required::Interface },
        }),
    }
}

/// Returns the tests between hosts that the options ask for. It fails if a named test has no device.
fn choose_tests(
    options: &BenchOptions,
    nets: &[Name],
    cards: &[Name],
    names_no_device: bool,
) -> Result<Vec<&'static Test>> {
    let takes_all = options.tests.is_empty() || options.names("all");
    let mut tests = Vec::new();
    for test in tests_between_hosts().filter(|test| !options.skips(test)) {
        let is_named = options.names(test.name);
        let has_device = if is_over_tcp(test) {
            names_no_device || !nets.is_empty()
        } else {
            (names_no_device && is_named) || !cards.is_empty()
        };
        if is_named && !has_device {
            let device = if is_over_tcp(test) { default_interface() } else { Name::Gpus };
            return Err(Error::invalid(format!("{} runs on '{device}'; name that too", test.name)));
        }
        let is_implied = is_over_tcp(test) && takes_all && !nets.is_empty();
        if has_device && (is_named || is_implied || options.names(test.family())) {
            tests.push(test);
        }
    }
    Ok(tests)
}

fn split_bench(
    order: &Order,
    options: &BenchOptions,
    nets: &[Name],
    others: &[Name],
) -> Result<Orders> {
    let names_no_device = nets.is_empty() && others.is_empty();
    let mut cards = others.to_vec();
    cards.retain(|name| !name.is_of(Api::DISK) && !name.is_of(Api::CPU));
    let tests = choose_tests(options, nets, &cards, names_no_device)?;
    let mut alone = options.clone();
    alone.tests.retain(|name| !names_a_test_between_hosts(name));
    if !nets.is_empty() && !tests.iter().any(|test| is_over_tcp(test)) {
        return Err(Error::invalid("none of these tests runs on 'net'; try --test network"));
    }
    if tests.is_empty() {
        if alone.tests != options.tests || options.all_pairs {
            return Err(Error::invalid(
                "nothing here runs between hosts; name 'net', or 'gpus' with --test network",
            ));
        }
        return Ok(Orders { on_each_host: Some(order.clone()), between_hosts: None });
    }
    if options.repeat.is_some() {
        return Err(Error::invalid("tests between hosts take no --repeat; run them by themselves"));
    }
    let has_tests_alone = options.tests.is_empty() || !alone.tests.is_empty();
    let works_alone = has_tests_alone && (names_no_device || !others.is_empty());
    if !works_alone && (options.sweep || options.together || !options.asked.is_empty()) {
        return Err(Error::invalid("tests between hosts take no --sweep, --threads or --together"));
    }
    let mut names = Vec::new();
    if tests.iter().any(|test| is_over_tcp(test)) {
        names.push(nets.first().cloned().unwrap_or_else(default_interface));
    }
    if tests.iter().any(|test| !is_over_tcp(test)) {
        names.extend(if names_no_device { vec![Name::Gpus] } else { cards });
    }
    let on_each_host =
        if works_alone { Some(derived_order(order, Task::Bench(alone), others)) } else { None };
    Ok(Orders {
        on_each_host,
        between_hosts: Some(NetworkOrder {
            meeting: derived_order(order, Task::Meet, &names),
            tests,
            options: options.clone(),
            required: Required::All,
        }),
    })
}

impl Orders {
    /// Returns the plan for `--dry-run`. It contacts no host, so it knows nothing about their
    /// cards.
    pub fn plan(&self, hosts: &[String]) -> Result<Plan> {
        let order = match &self.between_hosts {
            Some(order)
                if self.on_each_host.is_none()
                    && order.tests.iter().all(|test| is_over_tcp(test)) =>
            {
                order
            }
            _ => return Err(Error::invalid("with --host, --dry-run plans only 'bench net'")),
        };
        let id = order.meeting.names.concat();
        let info = DeviceInfo { id: id.clone(), kind: DeviceKind::Net, ..DeviceInfo::default() };
        let target = Target { info, route: id.try_into()? };
        let rounds = rounds(&Vec::from_iter(0..hosts.len()), order.options.all_pairs);
        let mut cases = Vec::new();
        for test in &order.tests {
            let estimate = Estimate::of(&Case::new(test, &target), &order.options);
            for (round, pairs) in (1..).zip(&rounds) {
                for way in [0, 1] {
                    for pair in pairs {
                        let sender = &hosts[pair[way]];
                        let receiver = &hosts[pair[1 - way]];
                        cases.push(estimate.between(sender, receiver, round, way));
                    }
                }
            }
        }
        Ok(Plan::new(cases, Vec::new()))
    }
}

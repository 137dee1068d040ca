//! Splitting a command's work into what each host does alone, and what the hosts do together.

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

/// At least one of the two is there.
pub(crate) struct Orders {
    pub on_each_host: Option<Order>,
    pub between_hosts: Option<NetworkOrder>,
}

pub(crate) struct NetworkOrder {
    /// This makes a host find its devices, and stay.
    pub(super) meeting: Order,
    pub(super) tests: Vec<&'static Test>,
    pub(super) options: BenchOptions,
    pub(super) required: Required,
}

/// Which of the meeting's devices the user asked for, so that a host is short if it lacks them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Required {
    Nothing,
    Interface,
    All,
}

fn is_over_tcp(test: &Test) -> bool {
    participants_of(test.name) == Some(Participants::Interfaces)
}

fn net() -> Name {
    Name::Route(Route::new(Api::NET, 0))
}

fn with(order: &Order, task: Task, names: &[Name]) -> Order {
    Order { task, names: names.iter().map(Name::to_string).collect(), ..order.clone() }
}

/// Fails on bad usage. `hosts` is 0 for a run on this machine.
pub(crate) fn split_order(order: &Order, hosts: usize) -> Result<Orders> {
    let names: Vec<Name> = order.names.iter().map(|name| name.parse()).collect::<Result<_>>()?;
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
    names.push(nets.first().cloned().unwrap_or_else(net));
    Orders {
        on_each_host: Some(with(order, order.task.clone(), others)),
        between_hosts: Some(NetworkOrder {
            meeting: with(order, Task::Meet, &names),
            tests: tests_between_hosts().collect(),
            options: BenchOptions::new(),
            required: if nets.is_empty() { Required::Nothing } else { Required::Interface },
        }),
    }
}

fn split_bench(
    order: &Order,
    options: &BenchOptions,
    nets: &[Name],
    others: &[Name],
) -> Result<Orders> {
    let is_bare = nets.is_empty() && others.is_empty();
    let mut cards = others.to_vec();
    cards.retain(|name| !name.is_of(Api::DISK) && !name.is_of(Api::CPU));
    let takes_all = options.tests.is_empty() || options.names("all");
    let mut tests = Vec::new();
    for test in tests_between_hosts().filter(|test| !options.skips(test)) {
        let is_named = options.names(test.name);
        let (has_device, is_implied) = if is_over_tcp(test) {
            (is_bare || !nets.is_empty(), takes_all && !nets.is_empty())
        } else {
            ((is_bare && is_named) || !cards.is_empty(), false)
        };
        if is_named && !has_device {
            let device = if is_over_tcp(test) { net() } else { Name::Gpus };
            return Err(Error::invalid(format!("{} runs on '{device}'; name that too", test.name)));
        }
        if has_device && (is_named || is_implied || options.names(test.family())) {
            tests.push(test);
        }
    }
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
    let has_own_tests = options.tests.is_empty() || !alone.tests.is_empty();
    let works_alone = has_own_tests && (is_bare || !others.is_empty());
    if !works_alone && (options.sweep || options.together || !options.asked.is_empty()) {
        return Err(Error::invalid("tests between hosts take no --sweep, --threads or --together"));
    }
    let mut names = Vec::new();
    if tests.iter().any(|test| is_over_tcp(test)) {
        names.push(nets.first().cloned().unwrap_or_else(net));
    }
    if tests.iter().any(|test| !is_over_tcp(test)) {
        names.extend(if is_bare { vec![Name::Gpus] } else { cards });
    }
    Ok(Orders {
        on_each_host: works_alone.then(|| with(order, Task::Bench(alone), others)),
        between_hosts: Some(NetworkOrder {
            meeting: with(order, Task::Meet, &names),
            tests,
            options: options.clone(),
            required: Required::All,
        }),
    })
}

impl Orders {
    /// The plan of `--dry-run`. It reaches no host, so it knows nothing of their cards.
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
            let one = Estimate::of(&Case::new(test, &target), &order.options);
            for (round, pairs) in (1..).zip(&rounds) {
                for way in [0, 1] {
                    for pair in pairs {
                        cases.push(one.between(
                            &hosts[pair[way]],
                            &hosts[pair[1 - way]],
                            round,
                            way,
                        ));
                    }
                }
            }
        }
        Ok(Plan::new(cases, Vec::new()))
    }
}

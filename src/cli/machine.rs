//! `list`, `info`, `bench`, `stress`, `doctor` and `diag`: one order, and reports in return.

use std::time::Duration;

use super::finished::{Finished, ReportFile};
use super::inputs::Inputs;
use super::output::{Output, print, print_message};
use super::progress::Progress;
use super::run_arguments::RunArguments;
use crate::bench::Plan;
use crate::device::Name;
use crate::error::Result;
use crate::judge::Questions;
use crate::report::Saved;
use crate::supervisor::{Exit, Notice, Order, Response, Task, split_order};
use crate::{dispatch, render, worker};

pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// A cold driver on a machine with many GPUs is slow.
pub(super) const LONG_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn run(
    task: Task,
    names: &[Name],
    run_arguments: &RunArguments,
    output: &Output,
) -> Result<Exit> {
    let (order, inputs) = order(task, names, run_arguments)?;
    if matches!(order.task, Task::Plan(_)) {
        let file = output.destination(&inputs)?;
        let hosts = run_arguments.hosts()?;
        let orders = split_order(&order, hosts.len())?;
        if !hosts.is_empty() {
            let plan = orders.plan(&hosts)?;
            output.deliver(&plan, || render::rounds(&plan), file.as_ref())?;
            return Ok(Exit::Done);
        }
        let response = run_here(&order, None, output)?;
        let plan = Plan::new(response.estimates, response.report.warnings);
        output.deliver(&plan, || render::plan(&plan), file.as_ref())?;
        return Ok(response.exit);
    }
    let questions = order.task.depth().map(Questions::to);
    let run = carry_out(&order, run_arguments, &inputs, questions.as_ref(), output)?;
    let width = output.style.width;
    print(&match &run.reports[..] {
        _ if output.json => run.to_json()?,
        [only] if !run.is_fleet => render::report(&only.report, width).to_terminal(output.style),
        all => render::fleet(all, run.judgement.as_ref(), width).to_terminal(output.style),
    })?;
    run.saved.map(|()| run.exit)
}

/// The order for a task, and the files that it reads.
pub(super) fn order(
    task: Task,
    names: &[Name],
    run_arguments: &RunArguments,
) -> Result<(Order, Inputs)> {
    let is_short = matches!(task, Task::List | Task::Info | Task::Topology);
    let order = Order {
        task,
        names: names.iter().map(Name::to_string).collect(),
        timeout: run_arguments.timeout.unwrap_or(if is_short {
            SHORT_TIMEOUT
        } else {
            LONG_TIMEOUT
        }),
    };
    let mut names = names.to_vec();
    if names.is_empty() {
        // A wrong default is the order's to refuse, and only if it is used.
        names.extend(dispatch::default_name().ok().flatten());
    }
    order.task.check_suits(&names)?;
    let mut inputs =
        Inputs::default().with_disks(&names, order.timeout).with(run_arguments.host_files());
    if let Task::Doctor(python) = &order.task {
        inputs = inputs.with(python);
    }
    Ok((order, inputs))
}

/// Runs the order here or on the hosts, puts the questions to the judge, and saves what `-o` asks for.
pub(super) fn carry_out(
    order: &Order,
    run_arguments: &RunArguments,
    inputs: &Inputs,
    questions: Option<&Questions>,
    output: &Output,
) -> Result<Finished> {
    let hosts = run_arguments.hosts()?;
    let orders = split_order(order, hosts.len())?;
    if !hosts.is_empty() {
        return super::fleet::run(order, &orders, run_arguments, inputs, questions, output);
    }
    let file = output.destination(inputs)?.map(|file| ReportFile::new(file, &order.task, output));
    let response = run_here(order, file.as_ref(), output)?;
    let mut run = Finished::new(vec![Saved::new(response.report)], false, response.exit, questions);
    if let Some(file) = file {
        run.saved = file.save(&run);
    }
    Ok(run)
}

fn run_here(order: &Order, file: Option<&ReportFile>, output: &Output) -> Result<Response> {
    worker::catch_signals();
    let progress = Progress::new(output.verbose);
    let response = order.run(&mut |notice| match notice {
        Notice::SoFar(report) => file.into_iter().for_each(|file| file.refresh(&report)),
        notice => progress.show(notice),
    })?;
    drop(progress);
    // The first line of `diag` must be its verdict, which tells of these too.
    if !matches!(order.task, Task::Diag(_)) {
        response
            .report
            .warnings
            .iter()
            .for_each(|warning| print_message("error", &warning.message));
    }
    Ok(response)
}

//! Runs a command that gives one order and gets reports back: `list`, `info`, `bench`, `stress`,
//! `doctor` or `diag`.

use std::time::Duration;

use super::finished::Finished;
use super::fleet::run_on_hosts;
use super::options::{LONG_TIMEOUT, RunOptions, SHORT_TIMEOUT};
use super::report_file::ReportFile;
use crate::bench::Plan;
use crate::device::Name;
use crate::error::Result;
use crate::judge::Questions;
use crate::output::{Inputs, Output, ProgressDisplay, print, print_message};
use crate::report::{Report, Saved};
use crate::supervisor::{self, Exit, Notice, Order, Response, Task, split_order};
use crate::{dispatch, process, render};

/// Runs a task on the named devices, and prints its reports.
pub(crate) fn run_task(
    task: Task,
    names: &[Name],
    options: &RunOptions,
    output: &Output,
) -> Result<Exit> {
    let (order, inputs) = prepare_order(task, names, options)?;
    if matches!(order.task, Task::Plan(_)) {
        return show_plan(&order, options, &inputs, output);
    }
    let questions = order.task.depth().map(Questions::to);
    let run = carry_out(&order, options, &inputs, questions.as_ref(), output)?;
    if output.json {
        print(&run.to_json()?)?;
    } else {
        let width = output.style.width;
        let page = match &run.reports[..] {
            [only] if !run.is_fleet => render::report(&only.report, width),
            all => render::fleet(all, run.judgement.as_ref(), width),
        };
        print(&page.to_terminal(output.style))?;
    }
    run.saved?;
    Ok(run.exit)
}

fn show_plan(
    order: &Order,
    options: &RunOptions,
    inputs: &Inputs,
    output: &Output,
) -> Result<Exit> {
    let file = output.destination(inputs)?;
    let hosts = options.hosts()?;
    let orders = split_order(order, hosts.len())?;
    if !hosts.is_empty() {
        let plan = orders.plan(&hosts)?;
        output.deliver(&plan, || render::rounds(&plan), file.as_ref())?;
        return Ok(Exit::Done);
    }
    let response = run_here(order, None, output)?;
    let plan = Plan::new(response.estimates, response.report.warnings);
    output.deliver(&plan, || render::plan(&plan), file.as_ref())?;
    Ok(response.exit)
}

/// Returns the order for a task, and the files that it reads.
pub(crate) fn prepare_order(
    task: Task,
    names: &[Name],
    options: &RunOptions,
) -> Result<(Order, Inputs)> {
    let only_lists = matches!(task, Task::List | Task::Info | Task::Topology);
    let default_timeout = if only_lists { SHORT_TIMEOUT } else { LONG_TIMEOUT };
    let timeout = options.timeout.unwrap_or(default_timeout);
    let order = Order { task, names: names.iter().map(Name::to_string).collect(), timeout };
    let mut names = names.to_vec();
    // A wrong default is ignored here. The order refuses it later, if it uses the default.
    if names.is_empty()
        && let Ok(Some(default)) = dispatch::default_name()
    {
        names.push(default);
    }
    order.task.check_suits(&names)?;
    let mut inputs = Inputs::default().with_disks(&names, timeout).with(options.host_files());
    if let Task::Doctor(python) = &order.task {
        inputs = inputs.with(python);
    }
    Ok((order, inputs))
}

/// Runs the order here or on the hosts, puts the questions to the judge, and saves the file of `-o`.
pub(crate) fn carry_out(
    order: &Order,
    options: &RunOptions,
    inputs: &Inputs,
    questions: Option<&Questions>,
    output: &Output,
) -> Result<Finished> {
    let hosts = options.hosts()?;
    let orders = split_order(order, hosts.len())?;
    if !hosts.is_empty() {
        return run_on_hosts(&hosts, &order.task, &orders, options, inputs, questions, output);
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
    process::catch_signals();
    let progress = ProgressDisplay::new(output.verbose);
    let response = order.run(&mut |notice| match notice {
        Notice::SoFar(report) => {
            if let Some(file) = file {
                file.refresh(&report);
            }
        }
        notice => progress.show(notice),
    })?;
    drop(progress);
    // The first line of `diag` must be its verdict, which includes these warnings.
    if !matches!(order.task, Task::Diag(_)) {
        for warning in &response.report.warnings {
            print_message("error", &warning.message);
        }
    }
    Ok(response)
}

/// Returns a report of all devices on this machine.
pub(crate) fn discover_here(timeout: Option<Duration>, output: &Output) -> Report {
    process::catch_signals();
    let progress = ProgressDisplay::new(output.verbose);
    let timeout = timeout.unwrap_or(LONG_TIMEOUT);
    supervisor::discover(&[Name::All], timeout, &mut |notice| progress.show(notice)).report
}

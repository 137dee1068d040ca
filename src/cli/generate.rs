//! `generate`.

use clap::{Command, ValueEnum};
use clap_complete::Shell;

use super::inputs::Inputs;
use super::output::{Output, print};
use crate::bench::Plan;
use crate::error::{Error, Result, suggestion};
use crate::fit::Fit;
use crate::report::{Fleet, Judgement, Report, Sample, to_json};
use crate::supervisor::Exit;

/// The date of the manual. It is fixed, so that the committed pages can be checked.
const MANUAL_DATE: &str = "2026-12-25";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  devtool generate man bench\n  devtool generate schema\n  devtool generate bash -o devtool.bash"
)]
pub(super) struct Arguments {
    /// What to print
    what: Generated,
    /// For man, a command; for schema, a kind of document [default: devtool, report]
    topic: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Generated {
    Man,
    Schema,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub(super) fn run(arguments: &Arguments, root: Command, output: &Output) -> Result<Exit> {
    let text = match (arguments.what, arguments.topic.as_deref()) {
        (Generated::Man, topic) => man(root, topic)?,
        (Generated::Schema, topic) => schema(topic.unwrap_or("report"))?,
        (_, Some(_)) => return Err(Error::invalid("completions take no topic")),
        (Generated::Bash, _) => completions(root, Shell::Bash),
        (Generated::Zsh, _) => completions(root, Shell::Zsh),
        (Generated::Fish, _) => completions(root, Shell::Fish),
        (Generated::Powershell, _) => completions(root, Shell::PowerShell),
    };
    match output.destination(&Inputs::default())? {
        Some(file) => file.write(&text)?,
        None => drop(print(&text)?),
    }
    Ok(Exit::Done)
}

fn completions(mut root: Command, shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "devtool", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

fn schema(kind: &str) -> Result<String> {
    let schemas = [
        ("report", schemars::schema_for!(Report)),
        ("fleet", schemars::schema_for!(Fleet<Report>)),
        ("check", schemars::schema_for!(Judgement)),
        ("fit", schemars::schema_for!(Fit)),
        ("plan", schemars::schema_for!(Plan)),
        ("sample", schemars::schema_for!(Sample)),
    ];
    let kinds = schemas.each_ref().map(|(kind, _)| *kind).join(", ");
    let found = schemas.iter().find(|(name, _)| *name == kind);
    to_json(
        &found
            .ok_or_else(|| {
                Error::invalid(format!("no schema for '{kind}'; the kinds are {kinds}"))
            })?
            .1,
        true,
    )
}

fn man(root: Command, topic: Option<&str>) -> Result<String> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let command = match topic.filter(|topic| *topic != "devtool") {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            Error::invalid(format!(
                "no command '{name}'{}",
                suggestion(name, root.get_subcommands().map(|c| c.get_name()))
            ))
        })?,
    };
    let title = command.get_display_name().unwrap_or("devtool").to_uppercase();
    let source = concat!("devtool ", env!("CARGO_PKG_VERSION"));
    let page = clap_mangen::Man::new(command.clone().after_help(None::<&str>))
        .title(title)
        .date(MANUAL_DATE)
        .source(source);
    let mut roff = Vec::new();
    page.manual("devtool manual")
        .render(&mut roff)
        .map_err(|cause| Error::io("rendering", &cause))?;
    let extras = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    Ok(tidy(&String::from_utf8_lossy(&roff))
        + &extras.split("\n\n").filter_map(section).collect::<String>())
}

/// Without the blank lines, idle breaks and long lines that mandoc warns of.
fn tidy(roff: &str) -> String {
    let mut lines: Vec<&str> =
        roff.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.dedup_by(|next, last| *next == ".br" && *last == ".br");
    let wrapping = textwrap::Options::new(76)
        .subsequent_indent("\\&")
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    let wrap = |line: &str| match line.starts_with('.') {
        true => line.to_owned(),
        false => textwrap::fill(line, &wrapping),
    };
    lines.into_iter().map(|line| wrap(line) + "\n").collect()
}

/// A titled block of the help's closing text, as a section that keeps its line breaks.
fn section(block: &str) -> Option<String> {
    let (title, body) = block.split_once(":\n")?;
    let (name, remark) = title
        .split_once(" (")
        .map_or((title, String::new()), |(name, rest)| (name, format!("({rest}\n")));
    let lines: String = body
        .lines()
        .map(|line| {
            format!(
                "\\&{}\n",
                line.trim().replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq")
            )
        })
        .collect();
    Some(format!(".SH \"{}\"\n{remark}.nf\n{lines}.fi\n", name.to_uppercase()))
}

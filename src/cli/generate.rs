//! The `generate` command, which prints man pages, schemas and completions.

use clap::{Command, ValueEnum};
use clap_complete::Shell;

use super::descriptions::description;
use crate::bench::Plan;
use crate::error::{Error, Result, suggestion};
use crate::fit::Fit;
use crate::output::{Inputs, Output, man_page, print};
use crate::report::{Fleet, Judgement, Report, Sample, to_json};
use crate::supervisor::Exit;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  devtool generate man bench\n  devtool generate schema\n  devtool generate bash -o devtool.bash"
)]
pub(super) struct GenerateArguments {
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

pub(super) fn run(arguments: &GenerateArguments, root: Command, output: &Output) -> Result<Exit> {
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
        None => print(&text)?,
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
    let Some((_, schema)) = schemas.iter().find(|(name, _)| *name == kind) else {
        let kinds = schemas.each_ref().map(|(name, _)| *name).join(", ");
        return Err(Error::invalid(format!("no schema for '{kind}'; the kinds are {kinds}")));
    };
    to_json(schema, true)
}

fn man(root: Command, topic: Option<&str>) -> Result<String> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let name = topic.unwrap_or("devtool");
    let command = if name == "devtool" { Some(&root) } else { root.find_subcommand(name) };
    if let Some(command) = command
        && let Some(description) = description(name)
    {
        return man_page(command, description);
    }
    let hint = suggestion(name, root.get_subcommands().map(Command::get_name));
    Err(Error::invalid(format!("no command '{name}'{hint}")))
}

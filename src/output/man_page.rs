//! Makes a command's man page from its clap definition.

use clap::{Arg, Command};

use crate::error::{Error, Result};

/// The date of the manual. It is fixed, so that the committed pages can be checked.
const MANUAL_DATE: &str = "2026-12-25";

/// Returns the page, in roff, of a command that clap has built.
pub(crate) fn man_page(command: &Command, description: &'static str) -> Result<String> {
    let title = command.get_display_name().unwrap_or("devtool").to_uppercase();
    let described = command.clone().long_about(description).after_help(None::<&str>);
    let page = clap_mangen::Man::new(described)
        .title(title)
        .date(MANUAL_DATE)
        .source(concat!("devtool ", env!("CARGO_PKG_VERSION")))
        .manual("devtool manual");
    let mut bytes = Vec::new();
    page.render(&mut bytes).map_err(|cause| Error::io("rendering", &cause))?;
    let mut roff = String::from_utf8_lossy(&bytes).into_owned();
    // The generated synopsis leaves out the values of options, so it is replaced.
    if let Some(start) = roff.find(".SH SYNOPSIS\n")
        && let Some(end) = roff.find(".SH DESCRIPTION\n")
    {
        roff.replace_range(start..end, &synopsis(command));
    }
    let mut roff = tidy(&roff);
    let closing_text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    roff.extend(closing_text.split("\n\n").filter_map(section));
    Ok(roff)
}

fn synopsis(command: &Command) -> String {
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let mut lines = vec![".SH SYNOPSIS".to_owned(), bold(name)];
    let mut options: Vec<&Arg> =
        command.get_arguments().filter(|argument| !argument.is_positional()).collect();
    options.sort_by_key(|option| option.get_display_order());
    lines.extend(options.into_iter().map(option_usage));
    lines.extend(command.get_positionals().map(positional_usage));
    if command.has_subcommands() {
        lines.push(format!("[{}]", italic("COMMAND")));
    }
    lines.join("\n") + "\n"
}

/// Returns an option as the synopsis shows it, such as `[-o|--output FILE]`.
fn option_usage(option: &Arg) -> String {
    let mut names = Vec::new();
    if let Some(short) = option.get_short() {
        names.push(bold(&format!("-{short}")));
    }
    if let Some(long) = option.get_long() {
        names.push(bold(&format!("--{long}")));
    }
    let names = names.join("|");
    let value_count = option.get_num_args().unwrap_or_default();
    if value_count.max_values() == 0 {
        format!("[{names}]")
    } else if value_count.min_values() == 0 {
        format!("[{names} [{}]]", value_name(option))
    } else {
        format!("[{names} {}]", value_name(option))
    }
}

/// Returns a positional argument as the synopsis shows it, such as `[DEVICE...]`.
fn positional_usage(argument: &Arg) -> String {
    let mut usage = value_name(argument);
    if argument.get_num_args().unwrap_or_default().max_values() > 1 {
        usage += "...";
    }
    if argument.is_required_set() { usage } else { format!("[{usage}]") }
}

fn value_name(argument: &Arg) -> String {
    match argument.get_value_names() {
        Some([name, ..]) => italic(name),
        _ => italic(argument.get_id().as_str()),
    }
}

fn bold(text: &str) -> String {
    format!("\\fB{}\\fR", escape(text))
}

fn italic(text: &str) -> String {
    format!("\\fI{}\\fR", escape(text))
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq")
}

/// Removes the blank lines, repeated breaks and long lines that mandoc warns of.
fn tidy(roff: &str) -> String {
    let mut lines: Vec<&str> =
        roff.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.dedup_by(|next, last| *next == ".br" && *last == ".br");
    let wrapping = textwrap::Options::new(76)
        .subsequent_indent("\\&")
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    let mut tidied = String::new();
    for line in lines {
        let is_request = line.starts_with('.');
        if is_request {
            tidied += line;
        } else {
            tidied += &textwrap::fill(line, &wrapping);
        }
        tidied.push('\n');
    }
    tidied
}

/// Turns a titled block of the help's closing text into a section that keeps its line breaks.
fn section(block: &str) -> Option<String> {
    let (title, body) = block.split_once(":\n")?;
    let mut roff = match title.split_once(" (") {
        Some((name, remark)) => format!(".SH \"{}\"\n({remark}\n", name.to_uppercase()),
        None => format!(".SH \"{}\"\n", title.to_uppercase()),
    };
    roff += ".nf\n";
    for line in body.lines() {
        roff += &format!("\\&{}\n", escape(line.trim()));
    }
    roff += ".fi\n";
    Some(roff)
}

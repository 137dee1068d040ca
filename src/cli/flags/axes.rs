//! The flags that the tests' axes declare.

use std::collections::BTreeMap;

use clap::{Arg, ArgAction, ArgMatches, Command};
use indexmap::IndexSet;

use crate::bench::parameters;

/// The values that the user gave for each parameter, by the parameter's name. Each value occurs once.
#[derive(Default)]
pub(in crate::cli) struct AxisArguments(pub BTreeMap<String, Vec<u64>>);

impl clap::Args for AxisArguments {
    fn augment_args(mut command: Command) -> Command {
        for parameter in parameters() {
            let Some(flag) = &parameter.flag else { continue };
            let argument = Arg::new(parameter.name)
                .long(flag.long)
                .value_name(flag.value_name)
                .help(flag.help)
                .action(ArgAction::Append)
                .value_delimiter(',')
                .allow_negative_numbers(true)
                .value_parser(flag.parse);
            command = command.arg(argument);
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for AxisArguments {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut arguments = Self::default();
        arguments.update_from_arg_matches(matches)?;
        Ok(arguments)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for parameter in parameters().filter(|parameter| parameter.flag.is_some()) {
            if let Some(values) = matches.get_many::<u64>(parameter.name) {
                let distinct: IndexSet<u64> = values.copied().collect();
                self.0.insert(parameter.name.to_owned(), Vec::from_iter(distinct));
            }
        }
        Ok(())
    }
}

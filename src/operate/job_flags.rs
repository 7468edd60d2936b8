//! A flag for each of a job's columns.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tickline_admin::JobFields;
use tickline_core::column::{Column, Shape};
use tickline_core::definition::Definition;

use super::values;

/// The fields that were given.
pub(super) struct Flags(pub(super) JobFields);

/// `managed_by` is for `apply` to set.
fn columns() -> impl Iterator<Item = &'static Column> {
    Definition::COLUMNS.iter().filter(|column| column.name != "managed_by")
}

fn json(value: impl Serialize) -> Box<RawValue> {
    to_raw_value(&value).unwrap_or_default()
}

fn millis(text: &str) -> Result<i64, String> {
    text.parse().or_else(|_| values::time(text).map(|time| time.timestamp_millis()))
}

/// clap keeps a flag's names for as long as the program runs.
fn lasting(name: String) -> &'static str {
    name.leak()
}

/// Each parses to the JSON that the API takes.
fn flag(column: &Column) -> Arg {
    let flag = Arg::new(column.name)
        .long(lasting(column.name.replace('_', "-")))
        .help(column.flag_help.unwrap_or(column.help));
    let text = clap::builder::StringValueParser::new().map(json);
    let (flag, placeholder) = match column.shape {
        Shape::Json => (flag.value_parser(values::json), Some("JSON")),
        Shape::Script => (flag.value_parser(values::text.map(json)), None),
        Shape::Instant => (flag.value_parser(values::time.map(json)), Some("TIME")),
        Shape::Millis => (flag.value_parser(millis.map(json)), Some("MS")),
        Shape::Duration => (flag.value_parser(text), Some("DURATION")),
        Shape::Number(..) => (flag.value_parser(value_parser!(i64).map(json)).allow_negative_numbers(true), Some("N")),
        Shape::Choice(words) => (flag.value_parser(PossibleValuesParser::new(words()).map(json)), None),
        Shape::Names => (flag.value_parser(text).action(ArgAction::Append), None),
        Shape::Flag => {
            let flag = flag.num_args(0..=1).default_missing_value("true").require_equals(true);
            (flag.value_parser(clap::builder::BoolValueParser::new().map(json)), Some("BOOL"))
        }
        _ => (flag.value_parser(text), None),
    };
    flag.value_name(column.placeholder.or(placeholder).unwrap_or_else(|| lasting(column.name.to_uppercase())))
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(columns().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |column: &Column| {
            let mut values: Vec<_> = matches.get_many::<Box<RawValue>>(column.name)?.cloned().collect();
            let value = if matches!(column.shape, Shape::Names) { json(values) } else { values.pop()? };
            Some((column.name.to_owned(), value))
        };
        Ok(Self(JobFields(columns().filter_map(given).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

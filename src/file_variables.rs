//! Lets each of Tickline's settings, `TICKLINE_X`, be given as `TICKLINE_X_FILE`, as Kubernetes and Docker mount secrets.

use std::any::TypeId;
use std::cell::LazyCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Arg, Command};

/// Other names that end in `_FILE` are a job's, or a script's own, as `TICKLINE_LOG_FILE` is likely to be.
fn is_a_setting(command: &Command, variable: &str) -> bool {
    let families = ["TICKLINE_KAFKA_", "TICKLINE_ALERTS_", "TICKLINE_DATABASE_PASSWORD"];
    let is_read = families.iter().any(|start| variable.starts_with(start)) || flag_of(command, variable).is_some();
    is_read && variable != "TICKLINE_LOG"
}

/// A wrapper has done `X=$(cat "$X_FILE")`.
fn is_read_already(variable: &str) -> bool {
    let saved = || tickline_bus::read_value(std::env::var_os(format!("{variable}_FILE"))?.as_ref()).ok();
    std::env::var(variable).is_ok_and(|value| saved().is_some_and(|saved| saved.trim() == value.trim()))
}

/// Replaces each `TICKLINE_X_FILE` by `TICKLINE_X`, so that no reader of a variable needs to know of files.
///
/// # Safety
/// No other thread is running.
pub(crate) unsafe fn install(command: fn() -> Command) -> Result<()> {
    let command = LazyCell::new(command);
    let is_wanted = |name: &str| is_a_setting(&command, name) && !is_read_already(name);
    for (name, value) in tickline_bus::variables_in_files(is_wanted)? {
        // A file's content that is taken for a path would be quoted in the error about that path.
        let is_path =
            flag_of(&command, &name).is_some_and(|flag| flag.get_value_parser().type_id() == TypeId::of::<PathBuf>());
        ensure!(!is_path, "{name} names a file itself; set it in place of {name}_FILE");
        // SAFETY: the caller's promise.
        unsafe {
            std::env::remove_var(format!("{name}_FILE"));
            std::env::set_var(name, value);
        }
    }
    Ok(())
}

/// The flag, of any command, that `variable` stands for.
fn flag_of<'a>(command: &'a Command, variable: &str) -> Option<&'a Arg> {
    let own = command.get_arguments().find(|flag| flag.get_env().is_some_and(|name| name == variable));
    own.or_else(|| command.get_subcommands().find_map(|inner| flag_of(inner, variable)))
}

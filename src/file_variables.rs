//! Lets every `TICKLINE_X` be given as `TICKLINE_X_FILE`, as Kubernetes and Docker mount secrets.

use std::any::TypeId;
use std::cell::LazyCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Arg, Command};

/// What a worker gives its commands, which may call this program. They name files to read or write.
fn is_a_jobs(variable: &str) -> bool {
    variable.starts_with("TICKLINE_RUN_") || matches!(variable, "TICKLINE_PROGRESS" | "TICKLINE_CHECKPOINT")
}

/// Replaces each `TICKLINE_X_FILE` by `TICKLINE_X`, so that no reader of a variable needs to know of files.
///
/// # Safety
/// No other thread is running.
pub(crate) unsafe fn install(command: fn() -> Command) -> Result<()> {
    let command = LazyCell::new(command);
    let is_wanted = |name: &str| !is_a_jobs(name) && flag_of(&command, &format!("{name}_FILE")).is_none();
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

//! What the tables' constraints and the scanner would refuse, found without a server.

use tickline_core::check::{self, Cause, Fault};
use tickline_core::table::Record;

/// Everything that is wrong with one record taken alone, with the remedies that are particular to TOML.
pub fn faults(record: &Record) -> Vec<Fault> {
    let mut faults = check::record(record);
    for fault in faults.iter_mut().filter(|fault| fault.cause == Cause::NotJson) {
        fault.text += r#"; text is taken as JSON, so write '"hello"' for a string, or a table such as { id = 1 }"#;
    }
    faults
}

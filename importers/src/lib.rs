//! Turns the jobs of cron, Kubernetes, XXL-JOB and Quartz into job files (internal). An importer only reads its source.

pub mod crontab;
mod draft;
pub mod kubernetes;
pub mod quartz;
mod shell;
mod source;
pub mod xxl_job;

use tickline_core::schedule::Schedule;
use tickline_schemas::line_name_for as slug;

pub use self::draft::Draft;

/// A schedule that has the fire times which Quartz, or XXL-JOB's copy of it, gives `text`.
fn quartz_cron(text: &str, notes: &mut Vec<String>) -> String {
    if text.split_whitespace().nth(3).is_some_and(|days| days.contains(',') && days.contains(['L', 'l', 'W', 'w'])) {
        notes.push("fires on every day that it lists; with L or W in a list, Quartz passes over some".into());
    }
    let Some(plain) = Schedule::quartz_reading(text) else { return text.to_owned() };
    notes.push(format!("`{text}` fired as `{plain}` does, since Quartz's parser ignores a part of it; that is kept"));
    plain
}

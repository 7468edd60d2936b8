//! Run keys: `line/name@fire-time`, then one `#part` for a manual run and for each level of fan-out.
//!
//! Keys are opaque to users' programs. Only Tickline takes them apart, and only here.

use chrono::SecondsFormat;

use crate::Time;

/// The longest key that the tables hold, in characters.
pub const MAX_CHARS: usize = 400;

/// The key of a job's occurrence.
pub fn occurrence(line: &str, name: &str, fire_at: Time) -> String {
    format!("{line}/{name}@{}", fire_at.to_rfc3339_opts(SecondsFormat::Millis, true))
}

/// What a run that was asked for adds to its key.
pub fn manual_suffix(request: u64) -> String {
    format!("#manual-{request}")
}

/// The key of one shard, or of one worker's run of a broadcast.
pub fn shard(parent: &str, index: u32) -> String {
    format!("{parent}#shard-{index}")
}

/// The key of a subtask that a map step emitted.
pub fn subtask(parent: &str, index: u32) -> String {
    format!("{parent}#task-{index}")
}

/// The key of the step that reduces a map step's subtasks.
pub fn reduce(parent: &str) -> String {
    format!("{parent}#reduce")
}

/// What a manual run added to `key`; empty for a scheduled one.
///
/// A name may hold `@` and `#`, but a suffix never holds `@`, so the last one ends the name.
pub fn manual_part(key: &str) -> &str {
    let tail = key.rsplit_once('@').map_or("", |(_, tail)| tail);
    let part = tail.find("#manual-").map_or("", |at| &tail[at..]);
    part.match_indices('#').nth(1).map_or(part, |(end, _)| &part[..end])
}

/// The map step and the index of the subtask that `key` is, or is the reduce step of.
pub fn nearest_subtask(key: &str) -> Option<(&str, u32)> {
    let (parent, index) = key.trim_end_matches("#reduce").rsplit_once("#task-")?;
    Some((parent, index.parse().ok()?))
}

/// Whether a map step emitted it.
pub fn is_subtask(key: &str) -> bool {
    nearest_subtask(key).is_some() && !key.ends_with("#reduce")
}

/// `key`, then the key of each run that it is a child of, up to the occurrence.
pub fn lineage(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |key| {
        let (parent, part) = key.rsplit_once('#')?;
        (!part.contains('@') && !part.starts_with("manual-") && part != "skipped").then_some(parent)
    })
}

/// The line and the job's name, or `None` for text that is no key.
pub fn job(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once('@')?.0.split_once('/')
}

/// `None` for text that is no key.
pub fn fire_time(key: &str) -> Option<Time> {
    key.rsplit_once('@')?.1.split('#').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_reads_as_the_job_and_its_fire_time() {
        let at = "2026-12-24T18:00:00Z".parse().unwrap();
        assert_eq!(occurrence("billing", "nightly", at), "billing/nightly@2026-12-24T18:00:00.000Z");
    }

    #[test]
    fn a_name_full_of_separators_comes_back_whole() {
        let name = "a/b@2026-01-01T00:00:00.000Z#shard-1";
        let plain = occurrence("billing", name, Time::UNIX_EPOCH);
        assert_eq!((job(&plain), manual_part(&plain)), (Some(("billing", name)), ""));
        let child = shard(&(plain + &manual_suffix(7)), 3);
        assert_eq!((job(&child), manual_part(&child)), (Some(("billing", name)), "#manual-7"));
        assert_eq!(lineage(&reduce(&child)).skip(1).collect::<Vec<_>>(), [&child, child.trim_end_matches("#shard-3")]);
        assert_eq!(lineage(&occurrence("billing", name, Time::UNIX_EPOCH)).count(), 1);
    }
}

//! The verdict as Markdown.

use std::collections::BTreeMap;

use chrono::DateTime;

use crate::check::{Breach, Seen, Verdict};
use crate::evidence::Evidence;
use crate::job::Millis;
use crate::schedule::Kind;
use crate::timings::seconds;
use crate::trial::Settings;

/// The time of day in UTC, as the logs show it.
pub(crate) fn stamp(at: Millis) -> String {
    DateTime::from_timestamp_millis(at).map_or(at.to_string(), |at| at.format("%H:%M:%S%.3f").to_string())
}

pub(crate) fn summary(settings: Settings, evidence: &Evidence, verdict: &Verdict, took: Millis) -> String {
    let edited = evidence.jobs.iter().filter(|job| job.name.starts_with("edited-"));
    let figures = [
        ("Faults", evidence.faults.len()),
        ("Runs that reached a handler", verdict.runs),
        ("Runs that made an effect", evidence.effects.len()),
        ("Random SQL edits", edited.map(|job| job.edits.len() - 1).sum()),
        ("Occurrences checked", verdict.occurrences),
        ("Occurrences of a row that was overwritten or deleted before a scanner read it", verdict.overlooked),
        ("Runs whose reports were in a deleted topic, and that are recorded as misfires", verdict.forgotten),
        ("Duplicates under the same key", verdict.duplicates),
        ("Runs whose first start was not their first delivery", verdict.passed_on),
        ("Handlers that a drain stopped", verdict.drained),
        ("Handlers that began from a checkpoint", verdict.resumed),
        ("Runs whose place in a routing key's order was checked", verdict.ordered),
    ];
    let mut text = format!("Mode `{:?}`, seed {}, {} s.\n\n", settings.mode, settings.seed, took / 1_000);
    text += "| Figure | Count |\n|---|--:|\n";
    let breaches = Breach::ALL.map(|breach| (breach.title(), verdict.count(breach)));
    text.extend(figures.into_iter().chain(breaches).map(|(name, count)| format!("| {name} | {count} |\n")));

    text += "\n| Checked | Cases |\n|---|--:|\n";
    for (seen, title) in Seen::ALL {
        let cases = verdict.cases(seen);
        text += &format!("| {title} | {} |\n", if cases > 0 { cases.to_string() } else { "**none**".to_owned() });
    }

    text += "\n| SDK | Executions in the mixed line | Faults aimed at it |\n|---|--:|--:|\n";
    for &(sdk, share) in &verdict.shares {
        let aimed = evidence.faults.iter().filter(|fault| matches!(fault.kind, Kind::OnSdk(at, _) if at == sdk));
        text += &format!("| {sdk} | {share} | {} |\n", aimed.count());
    }

    let mut endings = BTreeMap::<_, usize>::new();
    evidence.history.iter().for_each(|row| *endings.entry((&row.state, &row.reason)).or_default() += 1);
    text += "\n| State | Reason | Rows |\n|---|---|--:|\n";
    text.extend(endings.iter().map(|((state, reason), count)| format!("| {state} | {reason} | {count} |\n")));

    let slowest = evidence.probes.iter().try_fold(0, |slowest, probe| Some((probe.done? - probe.due).max(slowest)));
    text + &format!("\nThe slowest probe, from its fire time to a final state: {}.\n", seconds(slowest))
}

/// Up to `most` findings of each kind.
pub(crate) fn findings(verdict: &Verdict, most: usize) -> String {
    let of = |breach: Breach| {
        let found = verdict.findings.iter().filter(move |finding| finding.breach == breach);
        found.take(most).map(move |finding| format!("{}: {}\n", breach.title(), finding.detail))
    };
    Breach::ALL.into_iter().flat_map(of).collect()
}

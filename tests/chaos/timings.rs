//! The report's tables of faults: how often each struck, and what it cost when it struck alone.

use std::collections::BTreeMap;

use crate::check::{lateness, recovery};
use crate::evidence::Evidence;
use crate::job::Millis;
use crate::schedule::Kind;

pub(crate) fn tables(evidence: &Evidence) -> String {
    let mut kinds = BTreeMap::<Kind, usize>::new();
    evidence.faults.iter().for_each(|fault| *kinds.entry(fault.kind).or_default() += 1);
    let mut text = "\n| Fault | Times |\n|---|--:|\n".to_owned();
    text.extend(kinds.iter().map(|(kind, count)| format!("| {kind} | {count} |\n")));

    let alone = lateness::of_faults(evidence);
    if !alone.is_empty() {
        text += "\n| Fault, alone | Time to recover | Latest start | Latest start after another call's end \
                 | Runs in a lost worker's hands start again | Kafka's election |\n|---|--:|--:|--:|--:|--:|\n";
    }
    for (fault, late) in alone {
        let recovered = seconds(recovery::time_to_recover(fault, &evidence.probes));
        let [plain, dependent, in_hand] = [late.plain, late.dependent, late.in_hand]
            .map(|worst| worst.map_or(String::new(), |(length, job)| format!("{} ({job})", seconds(Some(length)))));
        let election = fault.election.map_or(String::new(), |length| seconds(Some(length)));
        text += &format!("| {} | {recovered} | {plain} | {dependent} | {in_hand} | {election} |\n", fault.kind);
    }
    text
}

pub(crate) fn seconds(length: Option<Millis>) -> String {
    length.map_or("never".to_owned(), |length| format!("{:.1} s", length as f64 / 1_000.0))
}

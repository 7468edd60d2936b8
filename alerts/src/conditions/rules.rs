//! When a condition is raised and when it is cleared: pure rules, with the time as an argument.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_store::alerts::{Condition, Finding, Shares};

use crate::news::Status;

/// How long the facts must differ from what was told before that is news.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) raise: TimeDelta,
    pub(crate) clear: TimeDelta,
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) changed: Vec<Condition>,
    pub(crate) over: Vec<Condition>,
    pub(crate) news: Vec<(Status, Finding)>,
}

/// Compares what is `known` with what was `found`. Of several findings on one subject, the first speaks.
///
/// Where a line's findings were cut short, an absence proves nothing. What is silenced is raised once it no longer is.
pub(crate) fn compare(
    known: Vec<Condition>,
    found: Shares<Finding>,
    patience: Patience,
    is_silenced: impl Fn(&Finding) -> bool,
    now: Time,
) -> Changes {
    let mut all = BTreeMap::<_, (Option<Condition>, Option<Finding>)>::new();
    for condition in known {
        all.insert((condition.line.clone(), condition.subject.clone()), (Some(condition), None));
    }
    for finding in found.rows {
        all.entry((finding.line.clone(), finding.subject.clone())).or_default().1.get_or_insert(finding);
    }
    let mut changes = Changes::default();
    for ((line, subject), (known, finding)) in all {
        let told = known.as_ref().is_some_and(|known| known.told);
        let since = known.as_ref().and_then(|known| known.differs_since).unwrap_or(now);
        let mut next = Condition { line: line.clone(), subject: subject.clone(), told, differs_since: None };
        match finding {
            Some(_) if told => {}
            Some(finding) if now - since >= patience.raise && !is_silenced(&finding) => {
                next.told = true;
                changes.news.push((Status::Firing, finding));
            }
            None if !told || (now - since >= patience.clear && !found.cut_lines.contains(&line)) => {
                changes.news.extend(told.then(|| (Status::Resolved, Finding { line, subject, ..Finding::default() })));
                changes.over.push(next);
                continue;
            }
            _ => next.differs_since = Some(since),
        }
        if known.as_ref() != Some(&next) {
            changes.changed.push(next);
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One character a second: `x` where it is found, and `s` where it is found and silenced.
    ///
    /// Gives `!` where it is raised and `=` where it is cleared.
    fn told(facts: &str, cut_line: &str) -> String {
        let patience = Patience { raise: TimeDelta::seconds(2), clear: TimeDelta::seconds(2) };
        let mut known = Vec::new();
        let step = |(second, fact)| {
            let found = (fact != '.').then(|| Finding { line: "a".into(), ..Finding::default() });
            let now = Time::UNIX_EPOCH + TimeDelta::seconds(second);
            let changes = compare(
                known.clone(),
                Shares { rows: Vec::from_iter(found), cut_lines: vec![cut_line.into()] },
                patience,
                |_| fact == 's',
                now,
            );
            if !changes.changed.is_empty() || !changes.over.is_empty() {
                known = changes.changed;
            }
            changes.news.first().map_or('.', |(status, _)| if *status == Status::Firing { '!' } else { '=' })
        };
        (0..).zip(facts.chars()).map(step).collect()
    }

    #[test]
    fn a_condition_is_told_once_when_it_has_lasted_and_once_when_it_has_stayed_away() {
        assert_eq!(told("xxxxx....xxx", "b"), "..!....=...!");
    }

    #[test]
    fn a_flicker_is_no_news_either_way() {
        assert_eq!(told("xx.xx.xxx..x..x", "b"), "........!......");
    }

    #[test]
    fn what_outlasts_its_silence_is_told_then_and_what_does_not_is_never_told() {
        assert_eq!(told("ssssxxss...ssss...", "b"), "....!.....=.......");
    }

    #[test]
    fn incomplete_findings_clear_nothing() {
        assert_eq!(told("xxx.....", "a"), "..!.....");
    }
}

use proptest::prelude::*;
use tickline_core::condition::{Fate, judge};
use tickline_core::vocabulary::{Reason, RunIf, Word};
use tickline_core::workflow::Readiness;

use crate::seeded;

const ENDS: &[Fate] = &[Fate::Succeeded, Fate::Failed, Fate::Cancelled, Fate::Unneeded, Fate::Skipped, Fate::Missing];

fn verdict(run_if: RunIf, fates: impl Iterator<Item = Fate>) -> Readiness {
    judge(run_if, &fates.map(|fate| (String::new(), fate)).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_early_verdict_is_the_one_that_all_parents_ends_would_give(
        run_if in prop::sample::select(RunIf::ALL),
        parents in prop::collection::vec((prop::sample::select(ENDS), any::<bool>()), 1..4),
    ) {
        let any = |fate| parents.iter().any(|(end, _)| *end == fate);
        let holds = match run_if {
            RunIf::AllSucceeded => parents.iter().all(|(end, _)| *end == Fate::Succeeded),
            RunIf::AllEnded => true,
            RunIf::AnyFailed => any(Fate::Failed),
            RunIf::AnySucceeded => any(Fate::Succeeded),
        };
        match verdict(run_if, parents.iter().map(|(end, _)| *end)) {
            Readiness::Ready => prop_assert!(holds),
            Readiness::Never(_, reason, _) => prop_assert!(!holds && (reason == Reason::ParentFailed) == any(Fate::Failed)),
            Readiness::Waiting(_) => prop_assert!(false, "it waits for nothing"),
        }
        let early = verdict(run_if, parents.iter().map(|(end, is_open)| if *is_open { Fate::Open } else { *end }));
        prop_assert!(matches!(early, Readiness::Waiting(_)) || (early == Readiness::Ready) == holds);
    }
}

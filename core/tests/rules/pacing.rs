use chrono::TimeDelta;
use proptest::prelude::*;
use tickline_core::definition::Definition;
use tickline_core::limit::{Allowance, Limit, Rate, Usage};
use tickline_core::policy::{Policy, hashed_delay};

use crate::{seeded, time};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn starts_keep_to_the_rate_and_the_burst_however_long_runs_take_to_start(
        rate in 1..20_u32,
        burst in 1..8_u32,
        each_tenant: bool,
        passes in prop::collection::vec(1..600_i64, 1..60),
        delays in prop::collection::vec((0..3_000_i64, 0..500_i64), 1..20),
    ) {
        // For each run, in milliseconds: when it starts, and when that is known.
        let (mut runs, mut bucket, mut now) = (Vec::<(i64, i64)>::new(), None, 0);
        for gap in passes {
            now += gap;
            let unstarted = u32::try_from(runs.iter().filter(|(_, known)| *known > now).count()).unwrap();
            let rate = Some(Rate::new(rate, TimeDelta::seconds(1), Some(burst)));
            let limit = Limit { rate, each_tenant, ..Limit::default() };
            let usage = [Usage { unstarted, tenant: 1, ..Usage::default() }];
            let mut allowance = Allowance::new(vec![limit], &usage, time(0) + TimeDelta::milliseconds(now));
            allowance.learn(Vec::from_iter(bucket.clone()));
            while allowance.has_room("h", 1) {
                allowance.take("h", 1);
                let (delay, report) = delays[runs.len() % delays.len()];
                runs.push((now + delay, now + delay + report));
            }
            prop_assert!(!each_tenant || allowance.has_room("h", 3), "another tenant has its own bucket");
            let (mut kept, removed) = allowance.changed_buckets();
            bucket = kept.pop().or(bucket.filter(|_| removed.is_empty()));
        }
        prop_assert!(runs.len() >= burst as usize);
        runs.sort_unstable();
        for (index, (from, _)) in runs.iter().enumerate() {
            for (count, (until, _)) in (1_i64..).zip(&runs[index..]) {
                prop_assert!((count - i64::from(burst)) * 1_000 <= (until - from) * i64::from(rate));
            }
        }
    }

    #[test]
    fn backoff_doubles_up_to_its_cap_and_jitter_stays_in_bounds(key in ".{0,20}", millis in 0..9_000_000_i64, failures in 1..70_u32) {
        let policy = Policy::of("l", &Definition { backoff: Some(format!("{millis}ms")), ..Definition::default() }).unwrap();
        let least = (i128::from(millis) << (failures - 1)).min(millis.max(3_600_000).into());
        let wait = policy.backoff_after(&key, failures).num_milliseconds().into();
        prop_assert!((least..=least + least / 4).contains(&wait));
        let jitter = hashed_delay(&key, 0, TimeDelta::milliseconds(millis));
        prop_assert!((0..=millis).contains(&jitter.num_milliseconds()));
    }
}

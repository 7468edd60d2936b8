//! Workers' reports, and what the pure rules make of them.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use rand::Rng;
use serde_json::{Value, json};
use tickline_core::definition::{Definition, JobId};
use tickline_core::policy::Policy;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Source, State};
use tickline_core::{Time, attempt, heartbeat};
use tickline_schemas::{Log, Report, key, limits};

use crate::campaign::{Campaign, unless_refused};

/// The run that the corpus speaks of.
pub(crate) const KEY: &str = "billing/nightly@2020-12-24T18:00:00.000Z";
const AT: &str = "2020-12-24T18:00:01.250Z";
pub(crate) const TOKENS: &str = "succeeded|failed|failed_permanently|bad_payload|timed_out|snoozed|cancelled|returned|\
    busy|no_handler|expired|offline|draining|null|true|[]|{}|[|\\u0000|\\ud800|#task-|#reduce|#shard-0|@|*||0000-01-01T00:00:00Z|\
    2016-12-31T23:59:60.5Z|9999-12-31T23:59:59.9999Z|+262142-12-31T23:59:59Z|-262143-01-01T00:00:00Z";

/// Between them they have every field of a report.
pub(crate) fn corpus() -> Vec<String> {
    let of_run = |mut fields: Value| {
        (fields["key"], fields["delivery"]) = (KEY.into(), 1.into());
        json!([fields])
    };
    let heartbeat = json!({
        "at": AT, "state": "online", "handlers": ["work", "*"], "concurrency": 64, "runs": of_run(json!({})),
        "grace_ms": 10_000, "host": "app-1", "client": "java/0.2.0", "stuck": 0, "clock_wanted": true,
        "clock_offset_ms": 3, "capacity": {"runs": 8, "handlers": {"work": 2}, "partitions": [0], "full": false},
    });
    let reports = [
        json!({"queued": of_run(json!({"at": AT}))}),
        json!({"started": of_run(json!({"at": AT})), "heartbeat": heartbeat}),
        json!({"logs": of_run(json!({"offset": 0, "offset_excess": 0, "text": "12 rows 订单\n"}))}),
        json!({
            "progress": of_run(json!({"done": 3, "total": 9, "note": "copying"})),
            "checkpoints": of_run(json!({"value": {"after": [7, "a"]}})),
        }),
        json!({"finished": of_run(json!({"outcome": "succeeded", "started_at": AT, "at": AT, "result": {"n": 99}}))}),
        json!({"finished": of_run(json!({"outcome": "failed", "at": AT, "error": "no", "retry_after_ms": 500}))}),
        json!({
            "subtasks": of_run(json!({"first": 0, "items": [{"handler": "part", "payload": [1]}]})),
            "finished": of_run(
                json!({"outcome": "succeeded", "at": AT, "subtasks": 1, "reduce": "sum", "nothing_to_do": false})
            ),
        }),
        json!({"results_wanted": [{"key": format!("{KEY}#reduce"), "first": 0}]}),
        json!({"undecodable": [{"topic": "runs", "partition": 0, "offset": 5, "error": "no run", "value": "{"}]}),
        json!({"marker": {"at": AT, "partitions": 1}}),
    ];
    let signed = reports.into_iter().map(|mut report| {
        report["worker"] = "app-1-4242".into();
        report.to_string()
    });
    signed.collect()
}

/// In the tracker's order, and all on one run, whatever their keys are.
fn fold(run: &mut Run, log: &mut Log, report: &Report, policy: &Policy, now: Time) {
    let worker = &report.worker;
    for (claims, state) in [(&report.queued, State::Queued), (&report.started, State::Running)] {
        for claim in claims {
            attempt::claim(run, worker, claim, state, now);
        }
    }
    report.progress.iter().for_each(|progress| attempt::note_progress(run, worker, progress));
    report.checkpoints.iter().for_each(|checkpoint| attempt::save_checkpoint(run, worker, checkpoint));
    for finished in &report.finished {
        if let Some(attempt) = attempt::finish(run, worker, finished, Some(policy), now) {
            assert!((run.release_at..=now).contains(&attempt.finished_at));
            assert!(attempt.error.unwrap_or_default().len() <= limits::ERROR_BYTES);
        }
    }
    for chunk in &report.logs {
        log.add(chunk.start(), &chunk.text);
        log.trim(100);
    }
    if let Some(beat) = &report.heartbeat {
        let mut runs = BTreeMap::from([(KEY.to_owned(), run.clone())]);
        heartbeat::hear(worker, beat, Some(&heartbeat::Worker::default()), &mut runs, now);
        *run = runs.remove(KEY).unwrap();
    }
}

#[test]
fn any_report_is_refused_or_reads_back_and_leaves_its_run_sound() {
    let policy = Policy::of("billing", &Definition { max_attempts: Some(3), ..Definition::default() }).unwrap();
    let earlier = Vec::from_iter(corpus().iter().map(|report| serde_json::from_str::<Report>(report).unwrap()));
    let fire_at = key::fire_time(KEY).unwrap();
    let now = fire_at + TimeDelta::seconds(5);
    Campaign::new("reports", 5_000, corpus(), TOKENS).run(|input, random| {
        let decoded = serde_json::from_slice::<Report>(input).map_err(|error| format!("{:.500}", error.to_string()));
        let Some(report) = unless_refused(decoded) else { return false };
        let written = serde_json::to_string(&report).unwrap();
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Report>(&written).unwrap()).unwrap(), written);

        let mut run = Run::new(JobId::new("billing", "nightly"), KEY.into(), fire_at, Source::RunAt);
        let mut log = Log::default();
        run.release(fire_at);
        for report in earlier.iter().filter(|_| random.random_ratio(1, 5)) {
            fold(&mut run, &mut log, report, &policy, now);
        }
        let had_succeeded = run.state == State::Succeeded;
        fold(&mut run, &mut log, &report, &policy, now);
        assert!(!had_succeeded || run.state == State::Succeeded, "{run:?}");
        assert!([run.started_at, run.finished_at].iter().flatten().all(|at| (fire_at..=now).contains(at)), "{run:?}");
        assert!(run.due_at.is_none_or(|due| due <= now + TimeDelta::days(365)) && run.failures <= 3, "{run:?}");
        assert!(log.text_from(0).len() <= 100, "{log:?}");
        assert_eq!(Log::restore(log.text_from(0), log.gap()), log);
        true
    });
}

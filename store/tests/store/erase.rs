//! Erasing a job's history, and the metrics that outlive it.

use tickline_core::definition::JobId;
use tickline_core::vocabulary::State;
use tickline_schemas::{Checkpoint, Finished, LogChunk, Outcome, Report, Run, Subtask, Subtasks, Undecodable};
use tickline_store::admin::{ErasedCounts, Erasure, JobMetrics, KeptData, MAX_JOBS_WITH_METRICS, NotErased};

use crate::worker::{WORKER, from, json};
use crate::world::{LINE, World, at, key, time};

const SECRET: &str = "hunter2";
const PAYLOAD: &str = r#"{"password": "hunter2"}"#;

impl World {
    async fn erase(&mut self, name: &str) -> Erasure {
        self.store.erase(&JobId::new(LINE, name), "ada", self.now).await.unwrap().unwrap()
    }

    /// Each text column, of any table, that holds the secret.
    async fn hiding_places(&mut self) -> Vec<String> {
        let searches = format!(
            "SELECT CONCAT('SELECT DISTINCT ''', SUBSTRING(table_name, 10), '.', column_name, ''' FROM ', table_name, \
             ' WHERE LOCATE(''{SECRET}'', `', column_name, '`)') FROM information_schema.columns \
             JOIN information_schema.tables USING (table_schema, table_name) WHERE table_schema = DATABASE() \
             AND table_type = 'BASE TABLE' AND data_type REGEXP 'char|text|blob|binary|json'"
        );
        let searches = self.sql(&searches).await;
        let mut places = self.sql(&searches.join(";")).await;
        places.sort();
        places
    }

    /// Ends a run whose handler repeats the secret wherever it can.
    async fn blab(&mut self, run: &Run, outcome: Outcome) {
        let (key, delivery) = (run.key.clone(), run.delivery);
        self.start(run).await;
        let progress =
            format!(r#"{{"key": "{key}", "delivery": {delivery}, "done": 1, "total": 2, "note": "{SECRET}"}}"#);
        let report = Report {
            progress: vec![serde_json::from_str(&progress).unwrap()],
            logs: vec![LogChunk::new(&key, delivery, 0, SECRET)],
            checkpoints: vec![Checkpoint { key, delivery, value: json(PAYLOAD) }],
            ..from(WORKER)
        };
        self.report(LINE, &report).await;
        let error = (outcome != Outcome::Succeeded).then(|| format!("no login with {SECRET}"));
        self.end_with(run, Finished { error, result: Some(json(PAYLOAD)), ..self.ending(run, outcome) }).await;
    }

    async fn retry(&mut self, key: &str, latest: bool) -> String {
        self.request(&format!("action = 'retry', run_key = '{key}', latest = {latest}")).await
    }

    async fn metrics(&mut self) -> Vec<(String, JobMetrics)> {
        let exported = self.store.job_metrics(self.now).await.unwrap();
        exported.jobs.into_iter().map(|(job, metrics)| (job.name, metrics)).collect()
    }

    /// Runs a job by hand for so many seconds.
    async fn run_for(&mut self, name: &str, start: i64, seconds: i64, outcome: Outcome) {
        self.jump_to(start);
        self.request(&format!("action = 'run', name = '{name}'")).await;
        let run = self.run_at(start).await;
        self.start(&run).await;
        self.jump_to(start + seconds);
        self.end_with(&run, Finished { started_at: Some(time(start)), ..self.ending(&run, outcome) }).await;
    }
}

#[tokio::test]
async fn after_erasing_no_column_of_any_table_holds_the_password_and_the_job_goes_on() {
    let mut w = World::new().await;
    w.job("j", &format!("schedule = '@hourly', payload = '{PAYLOAD}', script = 'login {SECRET}'")).await;
    w.job("next", r#"depends_on = '["j"]'"#).await;
    let failed = w.run_at(0).await;
    w.blab(&failed, Outcome::Failed).await;
    w.nothing_at(1).await;
    w.request(&format!("action = 'run', name = 'j', payload = '{PAYLOAD}'")).await;
    let manual = w.run_at(2).await;
    w.blab(&manual, Outcome::Succeeded).await;
    let step = w.run_at(3).await;
    w.end(&step, Outcome::Succeeded).await;
    let value = format!(r#"{{"key": "{}", "payload": {PAYLOAD}"#, failed.key);
    let record = Undecodable { topic: "t".into(), partition: 0, offset: 0, error: SECRET.into(), value };
    w.store.set_aside(&[record], w.now).await.unwrap();
    let reply = format!(r#"{{"id":18446744073709551617,"line":"shop","name":"j","payload":{PAYLOAD}}}"#);
    w.sql(&format!("INSERT INTO tickline_replies VALUES ('r', 'f', 202, '{reply}', NOW())")).await;

    w.edit("j", "payload = '\"clean\"', script = NULL").await;
    assert_eq!(w.store.erase(&JobId::new(LINE, "j"), "ada", w.now).await.unwrap().unwrap_err(), NotErased::Unplanned);
    w.nothing_at(4).await;
    assert_eq!(
        w.hiding_places().await.join(" "),
        "attempts.error attempts.result logs.log replies.body requests.payload runs.checkpoint runs.error runs.payload \
         runs.progress runs.result runs.workflow_payload set_aside.error set_aside.value versions.definition \
         versions.payload"
    );
    let Erasure { erased, kept } = w.erase("j").await;
    assert_eq!(w.hiding_places().await, [""; 0]);
    let said = "1 version, 3 runs, 1 attempt, 2 logs, 1 request, 1 stored answer, 1 undecodable record";
    assert_eq!((erased.to_string().as_str(), kept.to_string().as_str()), (said, "the present version 2"));
    assert_eq!(
        w.one("SELECT changed_by, action, name, detail FROM tickline_changes").await,
        format!("ada job.erase j erased {said}")
    );
    assert!(w.one("SELECT body FROM tickline_replies").await.contains("18446744073709551617"));
    assert_eq!(w.show(&failed.key, "state, error").await, "failed (erased)");
    assert_eq!(w.erase("j").await.erased, ErasedCounts::default());

    let refusal = w.retry(&failed.key, false).await;
    assert!(refusal.starts_with("refused") && refusal.contains("erased; add --latest"), "{refusal}");
    w.request("action = 'retry', name = 'j'").await;
    w.nothing_at(5).await;
    assert_eq!(w.show(&failed.key, "state, reason").await, "failed job_invalid", "a bulk replay sends nothing either");
    w.retry(&failed.key, true).await;
    let again = w.run_at(6).await;
    assert_eq!((again.payload.get(), again.checkpoint.is_none(), &again.script), ("\"clean\"", true, &None));
    assert_eq!(w.run_at(3600).await.payload.get(), "\"clean\"");
    assert_eq!(w.one("SELECT MAX(version) FROM tickline_versions WHERE name = 'j'").await, "2");
}

#[tokio::test]
async fn an_open_run_keeps_its_payload_until_it_ends_and_a_job_with_a_like_name_is_left_alone() {
    let mut w = World::new().await;
    w.job("j", &format!("run_at = NOW(), shards = 2, max_attempts = 2, payload = '{PAYLOAD}'")).await;
    w.job("j@2", "run_at = NOW(), payload = '1'").await;
    let runs = w.runs_at(0).await;
    w.blab(&runs[0], Outcome::Succeeded).await;
    w.blab(&runs[1], Outcome::Failed).await;
    w.succeed_with(&runs[2], "7").await;
    w.edit("j", "payload = NULL").await;
    w.nothing_at(0).await;
    let Erasure { erased, kept } = w.erase("j").await;
    assert_eq!(
        (erased, kept),
        (ErasedCounts::default(), KeptData { versions: vec![1], open_runs: 3, ..KeptData::default() })
    );

    let again = w.run_at(5).await;
    assert_eq!((again.payload.get(), again.checkpoint.as_ref().unwrap().get()), (PAYLOAD, PAYLOAD));
    w.blab(&again, Outcome::Succeeded).await;
    w.nothing_at(6).await;
    assert_eq!(w.erase("j").await.kept, KeptData::default());
    assert_eq!(w.hiding_places().await, [""; 0]);
    assert_eq!(w.show(&runs[2].key, "name, result").await, "j@2 7");
}

#[tokio::test]
async fn a_deleted_job_is_erased_and_the_same_definition_works_when_it_is_inserted_again() {
    let mut w = World::new().await;
    assert_eq!(w.store.erase(&JobId::new(LINE, "j"), "ada", w.now).await.unwrap().unwrap_err(), NotErased::Unknown);
    let columns = format!("payload = '{PAYLOAD}'");
    w.job("j", &columns).await;
    for version in 0..60 {
        w.edit("j", &format!("owner = {version}")).await;
        w.scan().await;
    }
    w.delete("j").await;
    assert_eq!(w.erase("j").await.erased.versions, 60);
    assert_eq!(w.hiding_places().await, [""; 0]);
    w.job("j", &format!("{columns}, owner = 59")).await;
    w.request("action = 'run', name = 'j'").await;
    assert_eq!(w.run_at(1).await.payload.get(), PAYLOAD);
}

#[tokio::test]
async fn a_run_whose_own_payload_was_erased_never_takes_the_jobs_unasked() {
    let mut w = World::new().await;
    w.job("j", "payload = '1', shards = 1").await;
    w.request(&format!("action = 'run', name = 'j', payload = '{PAYLOAD}'")).await;
    let shard = w.run_at(0).await;
    w.end(&shard, Outcome::Failed).await;
    w.nothing_at(1).await;
    w.erase("j").await;
    assert!(w.retry(&shard.key, false).await.contains("add --latest"));
    w.request("action = 'retry'").await;
    w.nothing_at(2).await;
    w.retry(&shard.key, true).await;
    assert_eq!(w.run_at(3).await.payload.get(), "1");
}

#[tokio::test]
async fn a_large_map_reduce_is_erased_in_batches_and_none_of_it_runs_again() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW()").await;
    let map = w.run_at(0).await;
    let items = vec![Subtask { handler: "part".into(), payload: json(PAYLOAD) }; 600];
    let finished = Finished { subtasks: Some(600), reduce: Some("sum".into()), ..w.ending(&map, Outcome::Succeeded) };
    let subtasks = vec![Subtasks { key: map.key.clone(), delivery: map.delivery, first: 0, items }];
    w.report(LINE, &Report { subtasks, finished: vec![finished], ..from(WORKER) }).await;
    let parts = w.runs_at(1).await;
    let succeeded = |run| Finished { result: Some(json(PAYLOAD)), ..w.ending(run, Outcome::Succeeded) };
    let finished = parts[1..].iter().map(succeeded).collect();
    w.report(LINE, &Report { finished, ..from(WORKER) }).await;
    w.end(&parts[0], Outcome::Failed).await;
    w.nothing_at(2).await;

    let erased = w.erase("j").await.erased;
    assert!(erased.subtasks == 600 && erased.runs >= 599, "{erased}");
    assert_eq!(w.hiding_places().await, [""; 0]);
    for key in [&map.key, &parts[0].key] {
        assert!(w.retry(key, true).await.contains("run the job anew"));
    }
    w.request("action = 'retry', latest = TRUE").await;
    w.nothing_at(3).await;
    w.request(&format!("action = 'succeed', run_key = '{}'", parts[0].key)).await;
    w.nothing_at(4).await;
    assert_eq!(w.show(&format!("{}#reduce", map.key), "state, reason").await, "failed job_invalid");
}

#[tokio::test]
async fn a_result_stays_while_a_later_step_has_yet_to_read_it() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@hourly'").await;
    w.job("step", r#"depends_on = '["j"]', max_attempts = 2"#).await;
    let first = w.run_at(0).await;
    w.succeed_with(&first, PAYLOAD).await;
    assert_eq!(w.erase("j").await.kept.awaited_runs, 1, "before the step has a run");
    let step = w.run_at(1).await;
    w.end(&step, Outcome::Failed).await;
    assert_eq!(w.erase("j").await.kept.awaited_runs, 1, "while the step waits for its retry");
    let step = w.run_at(10).await;
    assert_eq!(step.parents["shop/j"].get(), PAYLOAD);
    w.succeed(&[step]).await;
    w.nothing_at(11).await;

    w.job("later", &format!(r#"depends_on = '["j"]', run_at = {}"#, at(1800))).await;
    w.nothing_at(12).await;
    assert_eq!(w.erase("j").await.kept.awaited_runs, 1, "before the time of a job with its own");
    let later = w.run_at(1800).await;
    assert_eq!(later.parents["shop/j"].get(), PAYLOAD);
    w.succeed(&[later]).await;
    w.nothing_at(1810).await;
    assert_eq!(w.erase("j").await.erased.runs, 1);
    assert_eq!(w.show(&key("j", 0), "state, result").await, "succeeded -");
}

#[tokio::test]
async fn a_last_success_outlives_retention_and_goes_when_the_job_opts_out() {
    let mut w = World::new().await;
    w.job("j", "metrics = TRUE").await;
    w.job("watched", "deadline = '1h'").await;
    w.work().await;
    assert_eq!(w.metrics().await, [("j".to_owned(), JobMetrics::default())]);
    w.run_for("j", 10, 5, Outcome::Succeeded).await;
    for start in [20, 30, 40, 50] {
        w.run_for("j", start, 2, Outcome::Failed).await;
    }
    let expected = [("j".to_owned(), JobMetrics { succeeded_at: Some(time(15)), last_run: Some((time(52), 2_000)) })];
    assert_eq!(w.metrics().await, expected);
    for state in [State::Succeeded, State::Failed] {
        w.store.purge_runs(LINE, state, w.now, w.now).await.unwrap();
    }
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_runs").await, "0");
    assert_eq!(w.metrics().await, expected);
    w.run_for("j", 60, 1, Outcome::Failed).await;
    assert_eq!(w.metrics().await[0].1, JobMetrics { succeeded_at: Some(time(15)), last_run: Some((time(61), 1_000)) });
    w.edit("j", "metrics = FALSE").await;
    assert_eq!(w.metrics().await, []);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_job_metrics").await, "0");
}

#[tokio::test]
async fn only_so_many_jobs_export_metrics_and_a_deleted_one_makes_room() {
    let mut w = World::new().await;
    let rows: Vec<_> = (0..=MAX_JOBS_WITH_METRICS).map(|n| format!("('shop', 'j{n:04}', 'work', TRUE)")).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, metrics) VALUES {}", rows.join(","))).await;
    w.work().await;
    for (first, is_capped) in [("j0000", true), ("j0001", false)] {
        let exported = w.store.job_metrics(w.now).await.unwrap();
        assert_eq!((exported.jobs.len(), exported.is_capped), (MAX_JOBS_WITH_METRICS, is_capped));
        assert_eq!(exported.jobs[0].0.name, first);
        w.delete(first).await;
    }
}

#[tokio::test]
async fn a_skipped_step_that_was_erased_takes_the_present_definition_when_its_parent_recovers() {
    let mut w = World::new().await;
    w.job("a", "schedule = '@hourly'").await;
    w.job("j", &format!(r#"depends_on = '["a"]', payload = '{PAYLOAD}'"#)).await;
    let a = w.run_at(0).await;
    w.end(&a, Outcome::Failed).await;
    w.nothing_at(1).await;
    w.edit("j", "payload = '1'").await;
    w.nothing_at(2).await;
    w.erase("j").await;
    w.request(&format!("action = 'succeed', run_key = '{}'", a.key)).await;
    assert_eq!(w.run_at(5).await.payload.get(), "1");
}

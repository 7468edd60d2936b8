//! Exchanges, step by step. They read as the protocol's examples.

use std::time::Duration;

use tickline_schemas::{Capacity, ClockAnswer, Control, Outcome, Report, Run, Time};

use super::{WORKER, broadcast, cancel, later, machine, movable, record, records, run};
use crate::protocol::{Action, Ending, Event, Machine, Now};

struct Bench(Machine<()>, Now);

impl Bench {
    /// A worker whose first heartbeat is acknowledged.
    fn online(concurrency: usize) -> Self {
        let mut bench = Self(machine(concurrency), Now::default());
        assert_eq!(bench.wait(0), "send Online []");
        assert_eq!(bench.on(Event::Acknowledged), "");
        bench
    }

    fn on(&mut self, event: Event) -> String {
        self.0.handle(event, self.1);
        self.wait(0)
    }

    /// What the machine does after so many milliseconds, in words.
    fn wait(&mut self, millis: u64) -> String {
        self.1 = later(self.1, Duration::from_millis(millis));
        let words = self.0.advance(self.1).into_iter().filter_map(|action| {
            Some(match action {
                Action::Send(reports) => {
                    format!("send {}", reports.iter().flat_map(said).collect::<Vec<_>>().join(", "))
                }
                Action::Commit => "commit".into(),
                Action::Decline => "decline".into(),
                Action::Start(id, arrival, ()) => format!("start {} as {id}", arrival.run.key),
                Action::Stop(id, reason) => format!("stop {id} {reason:?}"),
                Action::Results(page) => format!("results for {}", page.key),
                Action::CloseIntake => "close intake".into(),
                Action::Exit(unreported) => format!("exit with {unreported} unreported"),
                Action::CollectLogs => return None,
            })
        });
        words.collect::<Vec<_>>().join("; ")
    }

    /// Offers runs, and sees their claim through. Returns the answers, and what then starts.
    fn claim(&mut self, runs: impl IntoIterator<Item = Run>) -> [String; 2] {
        let answers = self.on(records(runs));
        assert_eq!(self.on(Event::Acknowledged), "commit");
        [answers, self.on(Event::Committed(Ok(())))]
    }

    /// Lets time pass while Kafka answers at once. Returns the runs that were handed back, and the last capacity.
    fn pass(&mut self, millis: u64) -> (Vec<String>, Option<Capacity>) {
        let (mut busy, mut capacity) = (Vec::new(), None);
        for _ in 0..millis / 10 {
            self.1 = later(self.1, Duration::from_millis(10));
            for action in self.0.advance(self.1) {
                match action {
                    Action::Send(reports) => {
                        for report in reports {
                            let refused = report.finished.into_iter().filter(|end| end.outcome == Outcome::Busy);
                            busy.extend(refused.map(|end| end.key));
                            capacity = report.heartbeat.and_then(|beat| beat.capacity).or(capacity);
                        }
                        self.0.handle(Event::Acknowledged, self.1);
                    }
                    Action::Commit => self.0.handle(Event::Committed(Ok(())), self.1),
                    _ => {}
                }
            }
        }
        (busy, capacity)
    }

    fn end(&mut self, id: u64, outcome: Outcome) -> String {
        self.on(Event::Ended(id, Ending::of(outcome)))
    }
}

fn said(report: &Report) -> Vec<String> {
    let mut words = Vec::from_iter(report.queued.iter().map(|claim| format!("queued {}", claim.key)));
    words.extend(report.started.iter().map(|claim| format!("started {}", claim.key)));
    words.extend(report.logs.iter().map(|chunk| format!("log {}", chunk.text)));
    words.extend(report.progress.iter().map(|own| format!("{}/{} {}", own.done, own.total, own.note)));
    words.extend(report.checkpoints.iter().map(|own| format!("saved {}", own.value)));
    words.extend(report.finished.iter().map(|end| format!("{:?} {}", end.outcome, end.key)));
    words.extend(report.undecodable.iter().map(|record| format!("undecodable {}", record.value)));
    words.extend(report.heartbeat.iter().map(|beat| {
        format!("{:?} [{}]", beat.state, beat.runs.iter().map(|run| run.key.as_str()).collect::<Vec<_>>().join(" "))
    }));
    words
}

#[test]
fn a_run_is_reported_then_committed_then_started_and_its_end_waits_for_company() {
    let mut worker = Bench::online(1);
    assert_eq!(worker.on(records([run("a", "any")])), "send started a");
    assert_eq!(worker.0.room(), 0);
    assert_eq!(worker.on(Event::Acknowledged), "commit");
    assert_eq!(worker.on(Event::Committed(Ok(()))), "start a as 1");
    assert_eq!(worker.on(Event::Logged(1, 0, "hello".into())), "");
    assert_eq!(worker.end(1, Outcome::Succeeded), "");
    assert_eq!(worker.0.wake_at(), worker.1.moment + Duration::from_millis(5));
    assert_eq!(worker.wait(5), "send log hello, Succeeded a");
}

#[test]
fn every_record_gets_one_answer_but_a_second_copy() {
    let mut worker = Bench::online(8);
    worker.on(Event::Control(cancel("unwanted", 1)));
    let unfit = Run { payload: serde_json::value::to_raw_value(&false).unwrap(), ..run("unfit", "any") };
    let script = Run { script: Some("true".into()), ..run("script", "any") };
    let mut runs = Vec::from(["a", "a", "b", "c", "d", "unwanted"].map(|key| run(key, "one")));
    runs.extend([unfit, script, run("strange", "other")]);
    let answers = "send queued b, queued c, started a, Busy d, Cancelled unwanted, BadPayload unfit, \
                   NoHandler script, NoHandler strange";
    assert_eq!(worker.claim(runs), [answers, "start a as 1"]);
    assert_eq!(worker.on(Event::Records(vec![record(&7)])), "send undecodable 7");
}

#[test]
fn runs_whose_offsets_cannot_be_committed_are_dropped_from_the_next_heartbeat_and_may_come_again() {
    let mut worker = Bench::online(1);
    worker.on(records([run("a", "any")]));
    worker.on(Event::Acknowledged);
    assert_eq!(worker.on(Event::Committed(Err("no longer ours".into()))), "send Online []");
    worker.on(Event::Acknowledged);
    assert_eq!(worker.claim([run("a", "any")]), ["send started a", "start a as 2"]);
}

#[test]
fn behind_quick_handlers_runs_are_claimed_ahead_and_handed_back_if_no_slot_comes() {
    let mut worker = Bench::online(1);
    worker.claim([run("quick", "any")]);
    worker.end(1, Outcome::Succeeded);
    assert_eq!(worker.0.room(), 2);
    let claimed = worker.claim([run("slow", "any"), run("next", "any")]);
    assert_eq!(claimed, ["send started slow, started next, Succeeded quick", "start slow as 2"]);
    assert_eq!(worker.wait(2000), "send Busy next, Online [slow]");
}

#[test]
fn a_handler_that_outlasts_its_timeout_and_its_cleanup_is_reported_once_and_keeps_its_slot() {
    let mut worker = Bench::online(1);
    worker.claim([Run { timeout_ms: Some(500), ..run("a", "any") }]);
    assert_eq!([worker.wait(499), worker.wait(1)], ["", "stop 1 TimedOut"]);
    worker.on(Event::CleaningUp(1, Duration::from_secs(5)));
    assert_eq!(worker.wait(7999), "send Online [a]");
    worker.on(Event::Acknowledged);
    assert_eq!(worker.wait(1), "send TimedOut a, Online []");
    worker.on(Event::Acknowledged);
    assert_eq!(worker.0.room(), 0);
    assert_eq!([worker.end(1, Outcome::Succeeded), worker.wait(100)], ["", ""]);
    assert_eq!(worker.0.room(), 1);
}

#[test]
fn a_deadline_is_judged_by_the_databases_clock_once_that_has_answered() {
    let mut worker = Bench::online(2);
    let at = |seconds| Time::UNIX_EPOCH + Duration::from_secs(seconds);
    let due = |key, seconds| Run { start_by: Some(at(seconds)), ..run(key, "any") };
    assert_eq!(worker.on(records([due("late", 60), due("timely", 180)])), "");
    let clock = Some(ClockAnswer { asked_at: at(0), now: at(120) });
    let answer = record(&Control { worker: Some(WORKER.into()), clock, ..Control::default() });
    assert_eq!(worker.on(Event::Control(answer)), "send started timely, Expired late");
}

#[test]
fn of_old_control_messages_only_cancels_count_and_another_workers_never_do() {
    let mut worker = Bench::online(1);
    let drain =
        |worker: Option<&str>| record(&Control { worker: worker.map(Into::into), drain: true, ..Control::default() });
    for event in
        [Event::OldControl(drain(None)), Event::Control(drain(Some("other"))), Event::OldControl(cancel("a", 1))]
    {
        assert_eq!(worker.on(event), "");
    }
    assert_eq!(worker.claim([run("a", "any")]), ["send Cancelled a", ""]);
    assert_eq!(worker.on(Event::Control(drain(None))), "close intake; send Offline []");
}

#[test]
fn a_drain_hands_back_what_waits_at_once_and_what_runs_at_its_deadline_and_fails_nothing() {
    let mut worker = Bench::online(1);
    assert_eq!(worker.on(broadcast(run("part", "any"))), "send started part");
    assert_eq!(worker.on(Event::Acknowledged), "start part as 1");
    worker.claim([run("waiting", "any")]);
    assert_eq!(worker.on(Event::Leave), "close intake; send Returned waiting, Draining [part]");
    assert_eq!(worker.on(records([run("offered", "any")])), "decline");
    for event in [broadcast(run("late", "any")), Event::IntakeClosed, Event::Acknowledged] {
        assert_eq!(worker.on(event), "");
    }
    assert_eq!(worker.wait(25_000), "stop 1 Draining; send Returned late, Draining [part]");
    worker.on(Event::Acknowledged);
    assert_eq!(worker.end(1, Outcome::Returned), "send Returned part, Offline []");
    assert_eq!(worker.on(Event::Acknowledged), "exit with 0 unreported");
}

#[test]
fn a_worker_that_leaves_while_kafka_is_away_says_how_many_ends_are_unreported() {
    let mut worker = Bench::online(1);
    worker.claim([run("a", "any")]);
    worker.on(Event::Leave);
    worker.end(1, Outcome::Succeeded);
    assert_eq!([worker.wait(24_999), worker.wait(1)], ["", "exit with 1 unreported"]);
}

#[test]
fn a_full_worker_says_so_reads_on_and_hands_back_what_may_move() {
    let mut worker = Bench::online(1);
    worker.0.handle(Event::Assigned(vec![4]), worker.1);
    worker.0.handle(movable([run("long", "any")]), worker.1);
    let handlers = [("one".to_owned(), 1)].into();
    assert_eq!(worker.pass(600).1, Some(Capacity { runs: 1, handlers, partitions: vec![4], full: true }));
    assert!(worker.0.room() > 100);

    worker.0.handle(records([run("fixed", "any")]), worker.1);
    worker.pass(50);
    worker.0.handle(movable([run("next", "any")]), worker.1);
    assert_eq!(worker.pass(550).0, [""; 0]);
    assert_eq!(worker.pass(2_000).0, ["next"]);

    worker.0.handle(Event::Ended(1, Ending::of(Outcome::Succeeded)), worker.1);
    worker.pass(50);
    worker.0.handle(Event::Ended(2, Ending::of(Outcome::Succeeded)), worker.1);
    assert_eq!(worker.pass(1_500).1.map(|capacity| capacity.full), Some(false));
    assert_eq!(worker.0.room(), 1);
}

#[test]
fn a_worker_whose_runs_may_not_move_leaves_them_in_kafka() {
    let mut worker = Bench::online(1);
    worker.0.handle(records([run("long", "any")]), worker.1);
    assert_eq!(worker.pass(3_000).1.map(|capacity| capacity.full), Some(false));
    assert_eq!(worker.0.room(), 0);
}

#[test]
fn a_stall_of_kafka_is_no_backlog() {
    let mut worker = Bench::online(1);
    assert_eq!(worker.on(movable([run("a", "any"), run("b", "any")])), "send queued b, started a");
    assert!((0..30).all(|_| worker.wait(50).is_empty()));
    worker.0.handle(Event::Acknowledged, worker.1);
    let (busy, capacity) = worker.pass(100);
    assert!(busy.is_empty() && !capacity.is_some_and(|capacity| capacity.full));
}

#[test]
fn behind_short_handlers_a_worker_asks_for_more_than_its_slots_and_a_backlog_is_overtaken() {
    let mut worker = Bench::online(1);
    worker.0.handle(Event::Assigned(vec![0]), worker.1);
    let urgent = Run { priority: 1, ..run("urgent", "any") };
    worker.0.handle(movable((0..200).map(|key| run(&key.to_string(), "any")).chain([urgent])), worker.1);
    let mut last = None;
    for id in [1, 201, 2] {
        last = worker.pass(120).1.or(last);
        assert!(worker.0.is_running(id), "{id}");
        worker.0.handle(Event::Ended(id, Ending::of(Outcome::Succeeded)), worker.1);
    }
    let capacity = worker.pass(200).1.or(last).unwrap();
    assert_eq!((capacity.runs, capacity.partitions), (5, vec![]), "0.4 s of work, and not through the partition");
}

#[test]
fn a_checkpoint_is_sent_at_once_and_progress_before_the_end() {
    let mut worker = Bench::online(1);
    worker.claim([run("a", "any")]);
    assert_eq!(worker.on(Event::Saved(1, serde_json::value::to_raw_value(&9).unwrap())), "send saved 9");
    worker.on(Event::Acknowledged);
    assert_eq!(worker.on(Event::Progressed(1, 9, 25, "rows".into())), "");
    worker.end(1, Outcome::Returned);
    assert_eq!(worker.wait(5), "send 9/25 rows, Returned a");
}

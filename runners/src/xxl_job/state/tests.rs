use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::xxl_job::tests::seeded;

const ADDRESSES: [&str; 2] = ["http://a/", "http://b/"];

/// The topic, and a bridge that has read all of it.
#[derive(Default)]
struct Topic {
    state: State,
    notes: Vec<Note>,
    last_id: i32,
}

impl Topic {
    fn new() -> Self {
        let mut topic = Self::default();
        for address in ADDRESSES {
            topic.write(Note::Registered { app: "app".into(), address: address.into(), at: 0 });
        }
        topic
    }

    fn write(&mut self, note: Note) {
        self.state.apply(self.notes.len() as i64, note.clone());
        self.notes.push(note);
    }

    fn plan(&mut self, job: &str, address: &str, work: u64) -> Execution {
        self.last_id += 1;
        let (log_id, job_id) = (self.last_id.into(), self.state.job_id(job, address, || self.last_id));
        let (job, address, seen) = (job.into(), address.into(), self.state.seen());
        Execution { log_id, job_id, log_time: 0, address, job, shard: None, work, losses: 0, seen }
    }

    fn start(&mut self, job: &str, work: u64) -> Execution {
        let execution = self.plan(job, ADDRESSES[0], work);
        self.write(Note::Reserved { execution: execution.clone(), delivery: 1 });
        self.write(Note::Held { execution: execution.clone(), delivery: 1, is_sent: true });
        execution
    }

    fn end_of(&self, execution: &Execution) -> Option<End> {
        self.state.entry(execution.log_id).unwrap().end.clone()
    }
}

fn result(code: i64) -> End {
    End::Result(Verdict { code, message: String::new() })
}

#[derive(Clone, Debug)]
enum Step {
    /// A bridge plans an execution on what it has read. Its note may be slow.
    Plan(bool, bool),
    /// The others think of a note for an execution that is open.
    Send(Index),
    Finish(Index),
    GiveUp(Index),
    /// Any note that was ever thought of reaches the topic, perhaps again.
    Arrive(Index),
    ArriveLatest,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        2 => any::<(bool, bool)>().prop_map(|(job, address)| Step::Plan(job, address)),
        2 => any::<Index>().prop_map(Step::Send),
        2 => any::<Index>().prop_map(Step::Finish),
        1 => any::<Index>().prop_map(Step::GiveUp),
        3 => any::<Index>().prop_map(Step::Arrive),
        6 => Just(Step::ArriveLatest),
    ];
    vec(step, 0..200)
}

/// Calls `check` after each step.
fn play(steps: Vec<Step>, mut check: impl FnMut(&State)) -> Topic {
    let (mut topic, mut thought) = (Topic::new(), vec![Note::Mark]);
    for (work, step) in (0..).zip(steps) {
        let mut open: Vec<Execution> = topic.state.open().map(|entry| entry.execution.clone()).collect();
        open.sort_by_key(|execution| execution.log_id);
        match step {
            Step::Plan(job, address) => {
                let execution = topic.plan(&job.to_string(), ADDRESSES[usize::from(address)], work);
                thought.push(Note::Reserved { execution, delivery: 1 });
            }
            Step::Arrive(index) => topic.write(index.get(&thought).clone()),
            Step::ArriveLatest => topic.write(thought[thought.len() - 1].clone()),
            _ if open.is_empty() => {}
            Step::Send(at) => thought.push(Note::Held { execution: at.get(&open).clone(), delivery: 1, is_sent: true }),
            Step::Finish(at) => thought.push(Note::Ended { log_id: at.get(&open).log_id, end: result(200) }),
            Step::GiveUp(at) => {
                thought.push(Note::GivenUp { work: at.get(&open).work, delivery: 1, cause: Cause::Lost })
            }
        }
        check(&topic.state);
    }
    topic
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn however_late_or_often_notes_come_no_kill_can_reach_another_execution(steps in steps()) {
        play(steps, |state| {
            let killable = state.entries.values().filter(|entry| entry.end.is_none() || entry.needs_kill());
            let mut threads = HashSet::new();
            killable.for_each(|entry| assert!(threads.insert(entry.execution.job_id), "{entry:?}"));
        });
    }

    #[test]
    fn an_execution_ends_once_and_is_never_sent_after_that(steps in steps()) {
        let mut first = HashMap::new();
        play(steps, |state| {
            for (log_id, entry) in &state.entries {
                let now = (entry.end.clone(), entry.is_sent);
                if entry.end.is_some() || first.contains_key(log_id) {
                    assert_eq!(*first.entry(*log_id).or_insert_with(|| now.clone()), now);
                }
            }
        });
    }

    #[test]
    fn a_bridge_that_starts_after_old_notes_are_deleted_learns_the_same_queues(steps in steps(), deleted: Index) {
        let mut topic = play(steps, |_| {});
        let deleted = deleted.index(topic.notes.len());
        let open: Vec<Entry> = topic.state.open().cloned().collect();
        for Entry { execution, is_sent, .. } in open.iter().cloned() {
            topic.write(Note::Held { execution, delivery: 1, is_sent });
        }
        let mut late = State::default();
        (0..).zip(topic.notes).skip(deleted).for_each(|(offset, note)| late.apply(offset, note));
        for Entry { execution, is_sent, .. } in &open {
            let known = late.entry(execution.log_id).unwrap();
            prop_assert_eq!((&known.end, known.is_sent), (&None, *is_sent));
            // It may also wait for one that has ended, until it finds that nobody holds it.
            let mut ahead = late.ahead_of(execution);
            ahead.retain(|log_id| open.iter().any(|entry| entry.execution.log_id == *log_id));
            prop_assert_eq!(ahead, topic.state.ahead_of(execution));
        }
    }
}

#[test]
fn a_job_keeps_its_thread_until_that_is_killed() {
    let mut topic = Topic::new();
    let first = topic.start("job", 1);
    topic.write(Note::Ended { log_id: first.log_id, end: result(500) });
    let (other, second) = (topic.start("other", 2), topic.start("job", 3));
    topic.write(Note::GivenUp { work: 3, delivery: 1, cause: Cause::Stopped });
    topic.write(Note::Ended { log_id: second.log_id, end: result(200) });
    let third = topic.start("job", 4);
    assert_eq!([&other, &second, &third].map(|later| later.job_id == first.job_id), [false, true, false]);
    assert_eq!(topic.end_of(&second), Some(End::Cut(Cause::Stopped)));
}

#[test]
fn a_bridge_that_was_taken_for_dead_cannot_stop_or_send_what_another_holds() {
    let mut topic = Topic::new();
    let execution = topic.plan("job", ADDRESSES[0], 1);
    topic.write(Note::Reserved { execution: execution.clone(), delivery: 1 });
    topic.write(Note::Held { execution: execution.clone(), delivery: 2, is_sent: false });
    topic.write(Note::Held { execution: execution.clone(), delivery: 1, is_sent: true });
    topic.write(Note::GivenUp { work: 1, delivery: 1, cause: Cause::Stopped });
    let entry = topic.state.latest(1).unwrap();
    assert_eq!((entry.holder, entry.is_sent, &entry.end), (2, false, &None));
}

#[test]
fn of_two_bridges_that_route_one_job_at_once_the_second_must_look_again() {
    let mut topic = Topic::new();
    let plans = [("job", 1), ("job", 2), ("other", 3)].map(|(job, work)| topic.plan(job, ADDRESSES[0], work));
    plans.into_iter().for_each(|execution| topic.write(Note::Reserved { execution, delivery: 1 }));
    assert_eq!([1, 2, 3].map(|work| topic.state.latest(work).is_some()), [true, false, true]);

    // Offsets start again in a topic that is made anew.
    topic.notes.clear();
    topic.write(Note::Mark);
    let execution = topic.plan("job", ADDRESSES[0], 2);
    topic.write(Note::Reserved { execution, delivery: 1 });
    assert!(topic.state.latest(2).is_some());
}

#[test]
fn memory_is_bounded_and_what_is_open_is_never_forgotten() {
    let mut topic = Topic::new();
    let long = topic.start("long", 0);
    for work in 1..=MAX_JOBS as u64 + 1 {
        let (log_id, job) = (-work.cast_signed(), work.to_string());
        let execution = Execution { log_id, job, work, seen: topic.state.seen(), ..long.clone() };
        let end = End::Result(Verdict { code: 200, message: "x".repeat(2048) });
        for note in [Note::Reserved { execution, delivery: 1 }, Note::Ended { log_id, end }] {
            topic.state.apply(topic.state.seen(), note);
        }
    }
    let state = &topic.state;
    assert!(state.jobs.len() <= MAX_JOBS && state.latest.len() <= ENDED_BYTES / 2048);
    assert_eq!([1, MAX_JOBS as u64].map(|work| state.latest(work).is_some()), [false, true]);
    assert_eq!(state.open().map(|entry| &entry.execution).collect::<Vec<_>>(), [&long]);
}

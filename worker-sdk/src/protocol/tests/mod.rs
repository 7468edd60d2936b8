//! The machine on its own: no Kafka, no tasks, and a clock that is moved by hand.

mod cases;
mod properties;

use std::time::Duration;

use serde::Serialize;
use tickline_bus::{Partition, Record};
use tickline_schemas::{Control, Delivery, MOVABLE_HEADER, Run, RunEvent};

use super::{Config, Event, Limits, Machine, Now};

const WORKER: &str = "w";

/// With the handlers `any`, and `one` that runs one at a time with a queue of two. No handler takes `false`.
fn machine(concurrency: usize) -> Machine<()> {
    let config = Config {
        id: WORKER.into(),
        host: "host".into(),
        concurrency,
        drain_timeout: Duration::from_secs(25),
        grace: Duration::from_secs(10),
        limits: vec![Limits::default(), Limits { concurrency: Some(1), queue: 2, ..Limits::default() }],
        names: vec!["any".into(), "one".into()],
        fallback_lane: None,
        script_lane: None,
        prepare: Box::new(|_, payload| if payload == "false" { Err("not that".into()) } else { Ok(()) }),
    };
    Machine::new(config)
}

fn later(now: Now, wait: Duration) -> Now {
    Now { moment: now.moment + wait, wall: now.wall + wait }
}

fn run(key: &str, handler: &str) -> Run {
    Run { key: key.into(), handler: handler.into(), attempt: 1, delivery: 1, ..Run::default() }
}

fn record(value: &impl Serialize) -> Record {
    let partition = Partition { topic: "topic".into(), index: 0 };
    Record { partition, offset: 0, value: serde_json::to_vec(value).unwrap(), headers: Vec::new() }
}

fn records(runs: impl IntoIterator<Item = Run>) -> Event {
    Event::Records(runs.into_iter().map(|run| record(&RunEvent::from(run))).collect())
}

/// As [`records`], on a line whose services place runs.
fn movable(runs: impl IntoIterator<Item = Run>) -> Event {
    let marked = |run| Record { headers: vec![(MOVABLE_HEADER.into(), "1".into())], ..record(&RunEvent::from(run)) };
    Event::Records(runs.into_iter().map(marked).collect())
}

fn cancel(key: &str, delivery: u32) -> Record {
    record(&Control { cancel: vec![Delivery { key: key.into(), delivery }], ..Control::default() })
}

fn broadcast(run: Run) -> Event {
    Event::Control(record(&Control { worker: Some(WORKER.into()), run: Some(run.into()), ..Control::default() }))
}

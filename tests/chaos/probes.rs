//! A steady stream of one-shots, each timed from its fire time until the history shows it as final.

use std::cell::{Cell, RefCell};

use anyhow::Result;

use crate::evidence::Probe;
use crate::job::{Job, Millis, Task, Timing, now, sleep};
use crate::load::{BUSY_LINES, Load};

const EVERY: Millis = 200;
/// Half of them are due at once, which no horizon covers. The others wait this long in a dispatcher.
pub(crate) const AHEAD: Millis = 3_000;
/// Long enough that every worker has one in hand when it dies.
const WORK: Millis = 300;
const WATCHED: usize = 600;
/// More than this many overdue probes say nothing new, and would only keep a small machine from catching up.
const MOST_OVERDUE: usize = 200;

#[derive(Default)]
pub(crate) struct Probes {
    /// A probe's job is named by its index.
    pub(crate) all: RefCell<Vec<Probe>>,
    /// Set once no recovery is being timed.
    pub(crate) may_pause: Cell<bool>,
}

impl Probes {
    /// Writes probes until `over` is set.
    pub(crate) async fn send(&self, load: &Load, over: &Cell<bool>) -> Result<()> {
        while !over.get() {
            let (first, at) = (self.all.borrow().len(), now());
            if self.may_pause.get() && self.overdue() > MOST_OVERDUE {
                sleep(EVERY).await;
                continue;
            }
            let batch: Vec<_> = BUSY_LINES.into_iter().flat_map(|line| [(line, at), (line, at + AHEAD)]).collect();
            let job = |(index, &(line, at))| Job {
                task: Task { work: WORK, ..Task::default() },
                ..Job::new(line, format!("probe-{index}"), Timing::Once(at))
            };
            load.add((first..).zip(&batch).map(job).collect()).await?;
            let written = now();
            let probes = batch.into_iter().map(|(line, at)| Probe { line, written, due: at.max(written), done: None });
            self.all.borrow_mut().extend(probes);
            sleep(at + EVERY - written).await;
        }
        Ok(())
    }

    /// How many are due, and not yet seen to be done.
    pub(crate) fn overdue(&self) -> usize {
        let at = now();
        self.all.borrow().iter().filter(|probe| probe.done.is_none() && probe.due <= at).count()
    }

    /// Notes when each is done. It returns only on an error.
    pub(crate) async fn watch(&self, load: &Load) -> Result<()> {
        loop {
            sleep(EVERY).await;
            for line in BUSY_LINES {
                let (all, at) = (self.all.borrow().iter().copied().enumerate().collect::<Vec<_>>(), now());
                let open =
                    all.iter().filter(|(_, probe)| probe.done.is_none() && probe.due <= at && probe.line == line);
                let names: Vec<String> = open.take(WATCHED).map(|(index, _)| format!("probe-{index}")).collect();
                for name in load.ledger.ended(line, &names).await? {
                    self.all.borrow_mut()[name.trim_start_matches("probe-").parse::<usize>()?].done = Some(now());
                }
            }
        }
    }

    /// Waits until every probe that is due by `due` is done, or until `deadline`.
    pub(crate) async fn caught_up(&self, due: Millis, deadline: Millis) {
        sleep(due - now()).await;
        while now() < deadline && self.all.borrow().iter().any(|probe| probe.done.is_none() && probe.due <= due) {
            sleep(EVERY).await;
        }
    }
}

//! The worker's loop: it gives the machine its events and the time, and carries out its actions.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tickline_bus::Tail;
use tickline_schemas::{Json, Outcome, ResultsPage};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::kafka::Reporter;
use crate::context::{Link, Origin};
use crate::execution::{Execution, panic_text};
use crate::handler::Call;
use crate::inbox::{Inbox, Message};
use crate::protocol::{Action, Arrival, Config, Event, Machine, Now, RunId};
use crate::telemetry::Telemetry;
use crate::{Context, Error, StopReason, Worker, lock};

const CONTROL_BATCH: usize = 1000;

/// A handler with its payload, and its time to clean up.
type Work = (Call, Duration);

struct Running {
    context: Context,
    cleanup_time: Duration,
    /// Those who wait for a page of results, by its first index.
    readers: Vec<(u32, oneshot::Sender<Vec<Json>>)>,
}

pub(super) struct Driver {
    machine: Machine<Work>,
    began: Instant,
    worker: Worker,
    /// Where handlers run.
    runtime: Handle,
    telemetry: Arc<Telemetry>,
    inbox: Inbox,
    /// Starts the drain, and stops intake.
    leave: CancellationToken,
    running: BTreeMap<RunId, Running>,
    /// Lets intake commit.
    commit: Option<oneshot::Sender<()>>,
    /// Handlers that wait for the next batch of reports.
    emitters: Vec<oneshot::Sender<()>>,
    failure: Option<Error>,
}

impl Driver {
    pub(super) fn new(worker: Worker, runtime: Handle, inbox: Inbox, leave: CancellationToken) -> Self {
        let (machine, telemetry, began) = (Machine::new(config(&worker)), Telemetry::new(&worker), Instant::now());
        let (running, emitters, commit, failure) = Default::default();
        Self { machine, began, worker, runtime, telemetry, inbox, leave, running, commit, emitters, failure }
    }

    /// Reads the control topic's next records. Cancel-safe.
    pub(super) async fn read_control(&mut self, control: &mut Tail) -> Result<(), Error> {
        let event = if control.has_caught_up() { Event::Control } else { Event::OldControl };
        for record in control.poll(CONTROL_BATCH).await.map_err(Error::new)? {
            self.tell(event(record));
        }
        Ok(())
    }

    pub(super) async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        mut control: Tail,
        reporter: Reporter,
        room: watch::Sender<usize>,
    ) -> Result<(), Error> {
        let (mut messages, leave, mut control_open, mut leaving) = (Vec::new(), self.leave.clone(), true, false);
        let mut sending = None;
        loop {
            if !leaving && leave.is_cancelled() {
                leaving = true;
                self.tell(Event::Leave);
            }
            for action in self.machine.advance(self.now()) {
                match action {
                    Action::Send(reports) => {
                        sending = Some(Box::pin(reporter.send(reports, std::mem::take(&mut self.emitters))));
                    }
                    Action::Commit => drop(self.commit.take().map(|intake| intake.send(()))),
                    Action::Decline => self.commit = None,
                    Action::Start(id, arrival, work) => self.start(id, arrival, work),
                    Action::Stop(id, reason) => self.stop(id, reason),
                    Action::CollectLogs => self.collect_logs(),
                    Action::Results(page) => self.hand_out(&page),
                    Action::CloseIntake => leave.cancel(),
                    Action::Exit(unreported) => return self.outcome(unreported),
                }
            }
            let (wanted, wake_at) = (self.machine.room(), (self.began + self.machine.wake_at()).into());
            room.send_if_modified(|room| std::mem::replace(room, wanted) != wanted);
            tokio::select! {
                Some(sent) = OptionFuture::from(sending.as_mut()) => {
                    sending = None;
                    if sent.is_err() {
                        // With no way to report, there is nothing to drain for.
                        self.running.values().for_each(|running| running.context.0.request_stop(StopReason::Draining));
                        leave.cancel();
                        return sent;
                    }
                    self.tell(Event::Acknowledged);
                }
                _ = inbox.recv_many(&mut messages, 4096) => messages.drain(..).for_each(|message| self.hear(message)),
                read = self.read_control(&mut control), if control_open => if let Err(error) = read {
                    control_open = false;
                    self.fail(error);
                },
                () = leave.cancelled(), if !leaving => {}
                () = tokio::time::sleep_until(wake_at) => {}
            }
        }
    }

    fn now(&self) -> Now {
        Now { moment: self.began.elapsed(), wall: chrono::Utc::now() }
    }

    fn tell(&mut self, event: Event) {
        self.machine.handle(event, self.now());
    }

    fn hear(&mut self, message: Message) {
        let event = match message {
            Message::Event(event) => event,
            Message::Records(records, commit) => {
                self.commit = Some(commit);
                Event::Records(records)
            }
            Message::IntakeClosed(outcome) => {
                outcome.unwrap_or_else(|error| self.fail(error));
                Event::IntakeClosed
            }
            // Dropping the reply tells the handler that its run has ended.
            Message::Subtasks(id, ..) | Message::Checkpoint(id, ..) | Message::ResultsWanted(id, ..)
                if !self.machine.is_running(id) =>
            {
                return;
            }
            Message::Checkpoint(id, value, saver) => {
                self.emitters.push(saver);
                Event::Saved(id, value)
            }
            Message::Subtasks(id, chunk, emitter) => {
                self.emitters.push(emitter);
                Event::Emitted(id, chunk)
            }
            Message::ResultsWanted(id, first, reader) => {
                let Some(Running { readers, .. }) = self.running.get_mut(&id) else { return };
                readers.retain(|(_, reader)| !reader.is_closed());
                readers.push((first, reader));
                Event::ResultsWanted(id, first)
            }
            Message::Ended(id, mut ending) => {
                let Some(Running { context, .. }) = self.running.remove(&id) else { return };
                for (offset, text) in lock(&context.0.log).take() {
                    self.tell(Event::Logged(id, offset, text));
                }
                progress(id, &context).into_iter().for_each(|event| self.tell(event));
                let has_worked = ending.outcome == Outcome::Succeeded && !ending.nothing_to_do;
                ending.fan_out = lock(&context.0.emitted).fan_out().filter(|_| has_worked);
                Event::Ended(id, ending)
            }
        };
        self.tell(event);
    }

    fn start(&mut self, id: RunId, Arrival { run, event, traceparent, .. }: Arrival, (call, cleanup_time): Work) {
        let link = Link::Worker(id, self.inbox.clone());
        let context = Context::new(run, Origin { event, traceparent, worker: self.worker.id.clone(), link });
        self.running.insert(id, Running { context: context.clone(), cleanup_time, readers: Vec::new() });
        let execution = Execution { context, call, cleanup_time, store: self.worker.store.clone() };
        self.runtime.spawn(execution.into_task(id, self.inbox.clone(), self.telemetry.clone()));
    }

    fn stop(&mut self, id: RunId, reason: StopReason) {
        let Some(Running { context, cleanup_time, .. }) = self.running.get(&id) else { return };
        context.0.request_stop(reason);
        if context.0.needs_cleanup_time() {
            self.tell(Event::CleaningUp(id, *cleanup_time));
        }
    }

    fn collect_logs(&mut self) {
        for (id, Running { context, .. }) in &self.running {
            let mut log = lock(&context.0.log);
            // A handler that does not stop gets no last chance.
            for (offset, text) in if context.0.reason().is_some() { log.take() } else { log.take_if_due() } {
                self.machine.handle(Event::Logged(*id, offset, text), self.now());
            }
            if let Some(event) = progress(*id, context) {
                self.machine.handle(event, self.now());
            }
        }
    }

    fn hand_out(&mut self, page: &ResultsPage) {
        for running in self.running.values_mut().filter(|running| running.context.key() == page.key) {
            for (_, reader) in running.readers.extract_if(.., |(first, _)| *first == page.first) {
                let _ = reader.send(page.results.clone());
            }
        }
    }

    /// Drains, and then ends with `error`.
    fn fail(&mut self, error: Error) {
        tracing::error!(%error, "the worker cannot go on");
        self.failure.get_or_insert(error);
        self.leave.cancel();
    }

    fn outcome(self, unreported: usize) -> Result<(), Error> {
        tracing::info!("the worker has left");
        match (self.failure, unreported) {
            (Some(error), _) => Err(error),
            (None, 0) => Ok(()),
            (None, runs) => Err(Error::new(format_args!(
                "the worker left while Kafka was away, with the end of {runs} runs unreported; they will run again"
            ))),
        }
    }
}

/// What the handler has said of its progress since the last time.
fn progress(id: RunId, context: &Context) -> Option<Event> {
    lock(&context.0.progress).take().map(|(done, total, note)| Event::Progressed(id, done, total, note))
}

fn config(worker: &Worker) -> Config<Work> {
    let (names, mut handlers): (Vec<_>, Vec<_>) = worker.handlers.iter().cloned().unzip();
    handlers.extend(worker.fallback.iter().chain(&worker.script_handler).cloned());
    Config {
        id: worker.id.to_string(),
        host: worker.host.clone(),
        concurrency: worker.concurrency,
        drain_timeout: worker.drain_timeout,
        grace: worker.grace,
        limits: handlers.iter().map(|handler| handler.limits).collect(),
        fallback_lane: worker.fallback.as_ref().map(|_| names.len()),
        script_lane: worker.script_handler.as_ref().map(|_| handlers.len() - 1),
        names,
        prepare: Box::new(move |lane, payload| {
            match catch_unwind(AssertUnwindSafe(|| (handlers[lane].prepare)(payload))) {
                Ok(read) => read.map(|call| (call, handlers[lane].cleanup_time)).map_err(|error| error.to_string()),
                Err(panic) => Err(format!("reading it panicked: {}", panic_text(&*panic))),
            }
        }),
    }
}

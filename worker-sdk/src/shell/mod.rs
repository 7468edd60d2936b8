//! All I/O around the [protocol](crate::protocol): the worker's thread, Kafka, signals, timers and handlers' tasks.

mod driver;
mod intake;
mod kafka;

use tickline_bus::{Consumer, Tail};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::driver::Driver;
use self::intake::Intake;
use self::kafka::Reporter;
use crate::inbox::{Inbox, Message};
use crate::protocol::Event;
use crate::{Error, Worker};

/// Starts `worker` on a thread and a runtime of its own. Handlers run on the caller's runtime.
pub(crate) fn spawn(
    worker: Worker,
    on_signals: bool,
    leave: CancellationToken,
) -> Result<oneshot::Receiver<Result<(), Error>>, Error> {
    let handlers = Handle::try_current().map_err(|_| Error::new("a worker must be run inside a Tokio runtime"))?;
    let failed = |error| Error::new(format_args!("cannot start the worker's thread: {error}"));
    let (report, ended) = oneshot::channel();
    let span = tracing::info_span!("worker", line = worker.line, worker = &*worker.id);
    let body = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(serve(worker, handlers, on_signals, leave).instrument(span));
            // Dropping it would wait for calls to a Kafka that may be down.
            runtime.shutdown_background();
            let _ = report.send(outcome);
        }
        Err(error) => drop(report.send(Err(failed(error)))),
    };
    std::thread::Builder::new().name("tickline-worker".into()).spawn(body).map_err(failed)?;
    Ok(ended)
}

async fn serve(worker: Worker, handlers: Handle, on_signals: bool, leave: CancellationToken) -> Result<(), Error> {
    let (inbox, messages) = mpsc::unbounded_channel();
    if on_signals {
        watch_signals(leave.clone(), inbox.clone())?;
    }
    let (settings, line, concurrency) = (worker.settings.clone(), worker.line.clone(), worker.concurrency);
    let (topics, group) = (&settings.topics, settings.topics.worker_group(&line));
    let connect = async {
        let reporter = Reporter::connect(&worker).await.map_err(Error::new)?;
        let mut control = Tail::new(&settings, &group, &topics.control(&line)).map_err(Error::new)?;
        let mut driver = Driver::new(worker, handlers, inbox.clone(), leave.clone());
        // Before the first heartbeat, as the worker gets broadcasts from then on.
        while !control.has_caught_up() {
            driver.read_control(&mut control).await?;
        }
        Ok::<_, Error>((driver, control, reporter))
    };
    let Some((driver, control, reporter)) = leave.run_until_cancelled(connect).await.transpose()? else {
        return Ok(());
    };

    let mut consumer = Consumer::new(&settings, &group).map_err(Error::new)?;
    consumer.subscribe(&[topics.runs(&line)]);
    let (room, wanted) = watch::channel(0);
    let partitions = (Vec::new(), tokio::time::Instant::now());
    tokio::spawn(Intake { consumer, room: wanted, inbox, partitions }.run(leave).in_current_span());
    tracing::info!(concurrency, "the worker is online");
    driver.run(messages, control, reporter, room).await
}

fn watch_signals(leave: CancellationToken, inbox: Inbox) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(|error| Error::new(format_args!("cannot listen for signals: {error}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    tokio::spawn(async move {
        for repeated in [false, true] {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            leave.cancel();
            if repeated {
                let _ = inbox.send(Message::Event(Event::Hurry));
            }
        }
    });
    Ok(())
}

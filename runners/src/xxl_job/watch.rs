//! Waiting for an execution's result, and noticing that none will come.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::delivery::Delivery;
use super::state::{Cause, End, Execution, Note};

const ASK_EVERY: Duration = Duration::from_secs(1);
/// Well within the time after which an execution counts as an orphan.
const RENEW_EVERY: Duration = Duration::from_secs(30);
/// A note that takes longer shows that Kafka was away, and so that no bridge could take a result.
const OUTAGE: Duration = Duration::from_secs(4);

impl Delivery<'_> {
    /// How the execution ended, and why it was given up for lost, if this delivery did that.
    pub(super) async fn watch(&self, execution: &Execution) -> (End, Option<String>) {
        let ended = || self.bridge.board.until(|state| state.entry(execution.log_id)?.end.clone());
        let renew = async {
            loop {
                sleep(RENEW_EVERY).await;
                self.hold(execution, true).await;
            }
        };
        let why = tokio::select! {
            biased;
            end = ended() => return (end, None),
            why = self.until_lost(execution) => why,
            never = renew => never,
        };
        self.give_up(Cause::Lost).await;
        // A result may have come first. Or a later delivery holds the execution, and this one is about to be stopped.
        let end = ended().await;
        let why = (end == End::Cut(Cause::Lost)).then_some(why);
        (end, why)
    }

    /// An executor answers no question about one execution. But its thread serves no other while it is open.
    async fn until_lost(&self, execution: &Execution) -> String {
        let options = &self.bridge.options;
        let (mut silent_since, mut idle_since) = (None::<Instant>, None::<Instant>);
        loop {
            sleep(ASK_EVERY).await;
            let asked_at = Instant::now();
            match self.bridge.executors.is_idle(execution).await {
                Err(error) if silent_since.is_some_and(|since| since.elapsed() >= options.executor_grace) => {
                    return format!("it stopped answering ({})", error.root_cause());
                }
                Err(_) => silent_since = silent_since.or(Some(asked_at)),
                Ok(false) => (silent_since, idle_since) = (None, None),
                Ok(true) => {
                    silent_since = None;
                    let marked_at = Instant::now();
                    self.bridge.board.write(Note::Mark).await;
                    idle_since.take_if(|_| marked_at.elapsed() > OUTAGE);
                    if idle_since.get_or_insert_with(Instant::now).elapsed() >= options.result_wait {
                        return "it is no longer at work on it, and has sent no result".into();
                    }
                }
            }
        }
    }
}

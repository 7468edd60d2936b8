//! In a burst, starting runs comes before recording them, as both wait for the same database.

use std::time::{Duration, Instant};

use tickline_service::Context;

/// A batch with fewer events is no burst's, and costs too little to ask about.
pub(crate) const BUSY_EVENTS: usize = 250;
/// A burst begins with this many runs overdue, and lasts while the second number are.
const BURST_RUNS: (usize, usize) = (25_000, 2_000);
/// Under a lasting overload results must go on being recorded, so each burst gets this long and no more.
const LONGEST: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// One line's state.
#[derive(Clone, Copy, Default)]
pub(crate) struct Precedence {
    burst_since: Option<Instant>,
}

impl Precedence {
    /// Returns when a batch of `events` may be recorded.
    pub(crate) async fn give_way(&mut self, context: &Context, line: &str, events: usize) {
        if events < BUSY_EVENTS && self.burst_since.is_none() {
            return;
        }
        // If MySQL is away, recording will say so.
        while context.store.is_behind(line, self.threshold(), context.store.now()).await.unwrap_or(false) {
            let since = *self.burst_since.get_or_insert_with(Instant::now);
            if since.elapsed() >= LONGEST || !context.sleep(LOOK_EVERY).await {
                return;
            }
        }
        self.burst_since = None;
    }

    fn threshold(self) -> usize {
        if self.burst_since.is_none() { BURST_RUNS.0 } else { BURST_RUNS.1 }
    }
}

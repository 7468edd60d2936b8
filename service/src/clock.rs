//! Keeps the process's idea of the database's time fresh, and reports a machine whose own clock is off.

use std::time::{Duration, Instant};

use anyhow::Result;
use tickline_core::DRIFT_LIMIT_MS;

use crate::{Context, RepeatedTask};

const WARN_EVERY: Duration = Duration::from_secs(60);
const NOTE_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct ClockSync {
    /// One reading may be off by a slow answer, so it takes two.
    was_off: bool,
    warned: Option<Instant>,
    noted: Option<Instant>,
}

impl RepeatedTask for ClockSync {
    const WHAT: &'static str = "reading the database's clock";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let offset_ms = context.store.read_clock().await?.num_milliseconds();
        crate::observe::metrics::clock_offset(offset_ms);
        let is_off = offset_ms.abs() > DRIFT_LIMIT_MS;
        if is_off && self.was_off && self.warned.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!(offset_ms, "this machine's clock is off the database's, which decides; check NTP on both");
        }
        // For the alerts, which may be another process's work.
        if is_off && self.was_off && self.noted.is_none_or(|at| at.elapsed() >= NOTE_EVERY) {
            self.noted = Some(Instant::now());
            let host = nix::unistd::gethostname()?;
            context.store.note_clock_drift(&host.to_string_lossy(), offset_ms, context.store.now()).await?;
        }
        self.was_off = is_off;
        Ok(Duration::from_secs(1))
    }
}

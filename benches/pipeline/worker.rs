//! This program as an SDK worker with default settings, in a process of its own so that its cost shows.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use chrono::Utc;
use serde::de::IgnoredAny;
use tickline_worker::{Context, Worker};

pub(crate) const HANDLER: &str = "nothing";

/// Keeps the child's side of [`crate::journal`].
pub(crate) async fn run(line: &str) -> Result<()> {
    let journal = Arc::<Mutex<Vec<u8>>>::default();
    let noted = journal.clone();
    let worker = Worker::from_env(line)?.handler(HANDLER, move |run: Context, _: IgnoredAny| {
        let (now, fire_at) = (Utc::now().timestamp_micros(), run.fire_at().timestamp_micros());
        let outcome = writeln!(noted.lock().unwrap_or_else(PoisonError::into_inner), "{} {fire_at} {now}", run.name());
        async { anyhow::Ok(outcome?) }
    });
    std::thread::spawn(move || std::process::exit(answer(&journal).is_err().into()));
    Ok(worker.run_until(std::future::pending()).await?)
}

fn answer(journal: &Mutex<Vec<u8>>) -> std::io::Result<()> {
    for request in std::io::stdin().lines() {
        request?;
        let mut lines = std::mem::take(&mut *journal.lock().unwrap_or_else(PoisonError::into_inner));
        lines.push(b'\n');
        std::io::stdout().write_all(&lines)?;
    }
    Ok(())
}

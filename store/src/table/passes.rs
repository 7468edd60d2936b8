//! `tickline_passes`: one row releases a whole batch of a flood, whose own rows cannot be written in the time left.
//!
//! The gate writes a pass while it holds its runs' locks, and whoever locks a `sent` run looks for one afterwards. So
//! every transaction sees the run as released, and only reads without a lock see it as `sent` for a few more seconds.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::vocabulary::State;

use crate::columns::FromColumn;
use crate::session::Session;
use crate::sql::{Raw, sql};
use crate::{Result, Store};

/// By then the flood has reached its workers. It is under `LOST_AFTER`, so no lost run is found later for it.
const COPY_AFTER: TimeDelta = TimeDelta::seconds(5);

/// Each run's key and delivery.
struct Members(Vec<(String, u32)>);

impl FromColumn for Members {
    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }
}

impl Store {
    /// The pass that is next to be copied to its runs' rows, and when.
    pub async fn next_pass(&self) -> Result<Option<(u64, Time)>> {
        let select =
            sql!("SELECT id, GREATEST(passed_at, last_release_at) AS at FROM tickline_passes ORDER BY at LIMIT 1");
        Ok(self.session().await?.row::<(u64, Time)>(select).await?.map(|(id, at)| (id, at + COPY_AFTER)))
    }

    /// Writes `released` to those of a pass's runs that still say `sent`, and removes it. False if another process is
    /// doing that, or has done it.
    pub async fn copy_pass(&self, id: u64) -> Result<bool> {
        let mut session = self.begin().await?;
        let select = sql!("SELECT passed_at, runs FROM tickline_passes WHERE id = {} FOR UPDATE SKIP LOCKED", id);
        let pass = session.row::<(Time, Members)>(select).await?;
        if let Some((passed_at, Members(members))) = &pass {
            let mut by_delivery = BTreeMap::<u32, Vec<&str>>::new();
            members.iter().for_each(|(key, delivery)| by_delivery.entry(*delivery).or_default().push(key));
            for (delivery, keys) in by_delivery {
                session.release_runs(&keys, sql!("state = 'sent' AND delivery = {}", delivery), *passed_at).await?;
            }
            session.execute(sql!("DELETE FROM tickline_passes WHERE id = {}", id)).await?;
        }
        session.commit().await?;
        Ok(pass.is_some())
    }
}

impl Session {
    /// Releases `runs`, which must be locked, without writing their rows.
    pub(crate) async fn insert_pass(&mut self, runs: &[&Run], now: Time) -> Result<()> {
        let Some(Bounds { keys, times }) = Bounds::of(runs.iter().copied()) else { return Ok(()) };
        let members: Vec<(&str, u32)> = runs.iter().map(|run| (run.key.as_str(), run.delivery)).collect();
        let members = serde_json::to_string(&members).unwrap_or_default();
        let row = sql!("({},{},{},{},{},{})", keys.0, keys.1, times.0, times.1, now, members);
        let head =
            "INSERT INTO tickline_passes (first_key, last_key, first_release_at, last_release_at, passed_at, runs)";
        self.insert(Raw(head), vec![row], Raw("")).await
    }

    /// Marks as released those of `runs`, which must be locked, that a pass has released.
    pub(super) async fn apply_passes(&mut self, runs: &mut [Run]) -> Result<()> {
        let is_sent = |run: &Run| run.state == State::Sent;
        let Some(Bounds { keys, times }) = Bounds::of(runs.iter().filter(|run| is_sent(run))) else { return Ok(()) };
        // Joined to itself, or MySQL would fetch the list of every row that it rejects.
        let select = sql!(
            "SELECT p.passed_at, p.runs FROM tickline_passes b STRAIGHT_JOIN tickline_passes p FORCE INDEX (PRIMARY) \
             ON p.id = b.id WHERE b.last_key >= {} AND b.first_key <= {} AND b.last_release_at >= {} \
             AND b.first_release_at <= {}",
            keys.0,
            keys.1,
            times.0,
            times.1
        );
        let passes: Vec<(Time, Members)> = self.rows(select).await?;
        let mut passed = HashMap::new();
        for (at, Members(members)) in &passes {
            passed.extend(members.iter().map(|(key, delivery)| ((key.as_str(), *delivery), *at)));
        }
        for run in runs.iter_mut().filter(|run| is_sent(run)) {
            if let Some(at) = passed.get(&(run.key.as_str(), run.delivery)).copied() {
                run.release(at);
            }
        }
        Ok(())
    }
}

/// The first and the last of some runs' keys, and of their release times.
struct Bounds<'a> {
    keys: (&'a str, &'a str),
    times: (Time, Time),
}

impl<'a> Bounds<'a> {
    fn of(runs: impl Iterator<Item = &'a Run> + Clone) -> Option<Self> {
        let (keys, times) = (runs.clone().map(|run| run.key.as_str()), runs.map(|run| run.release_at));
        Some(Self { keys: (keys.clone().min()?, keys.max()?), times: (times.clone().min()?, times.max()?) })
    }
}

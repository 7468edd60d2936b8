//! The runs that wait for a routing key, a limit or a worker, or take up room there. A slot is written with its run, so
//! it cannot leak.

use std::collections::BTreeSet;

use tickline_core::Time;
use tickline_core::fleet::{Fleet, Need};
use tickline_core::limit::Usage;
use tickline_core::route::{KNOWN_WAITERS, Routes};
use tickline_core::run::Run;
use tickline_core::vocabulary::Slot;

use super::keys;
use crate::db::{Raw, Session, by_name, joined, list, sql};
use crate::{BATCH_ROWS, Result};

const ROUTES_PER_STATEMENT: usize = 100;

impl Session {
    pub(crate) async fn usage(&mut self, line: &str) -> Result<Vec<Usage>> {
        let select = sql!(
            "SELECT handler, tenant, SUM(phase = 'unstarted') AS unstarted, SUM(phase = 'running') AS running \
             FROM tickline_slots FORCE INDEX (by_phase) WHERE phase IN ('unstarted', 'running') AND line = {} \
             GROUP BY handler, tenant",
            line
        );
        self.map(select, by_name!(Usage { handler, tenant, unstarted, running })).await
    }

    /// Tells `fleet` what each worker is running or was sent. What was dealt to it and waits there does not count: it
    /// yields to runs that are placed, and is soon handed back.
    pub(crate) async fn add_loads(&mut self, line: &str, fleet: &mut Fleet) -> Result<()> {
        let select = sql!(
            "SELECT worker, handler, COUNT(*) AS runs FROM (\
               SELECT worker, handler FROM tickline_slots FORCE INDEX (by_phase) WHERE phase = 'unstarted' AND line = {} \
               UNION ALL SELECT worker, handler FROM tickline_runs FORCE INDEX (by_state) \
                 WHERE state = 'running' AND line = {}) held \
             WHERE worker IS NOT NULL GROUP BY worker, handler",
            line,
            line
        );
        let loads: Vec<(String, String, u32)> = self.map(select, by_name!(worker, handler, runs)).await?;
        loads.iter().for_each(|(worker, handler, runs)| fleet.add_load(worker, handler, *runs));
        Ok(())
    }

    /// A batch of the marks that runs have left their routing keys, and the keys of the runs that are next there.
    pub(crate) async fn left_routes(&mut self, line: &str, now: Time) -> Result<(Vec<String>, Vec<String>)> {
        let from = sql!("FROM tickline_slots FORCE INDEX (by_phase) WHERE phase = 'left' AND line = {}", line);
        let select = sql!("SELECT run_key, route {} LIMIT {}", from, BATCH_ROWS / KNOWN_WAITERS);
        let left: Vec<(String, Option<u64>)> = self.map(select, by_name!(run_key, route)).await?;
        let waiters = self.waiters(&left.iter().filter_map(|(_, route)| *route).collect(), now).await?;
        Ok((left.into_iter().map(|(key, _)| key).collect(), waiters.into_iter().map(|(.., key)| key).collect()))
    }

    /// The caller has the line's duty to admit, and decides on the runs that are next or makes them due.
    pub(crate) async fn clear_left(&mut self, marks: &[String]) -> Result<()> {
        let delete = Raw("DELETE s FROM tickline_slots s FORCE INDEX (PRIMARY) WHERE phase = 'left' AND run_key IN");
        self.execute_in(marks, |keys| sql!("{} {}", delete, keys)).await.map(drop)
    }

    pub(crate) async fn routes(&mut self, routes: &BTreeSet<u64>, now: Time) -> Result<Routes> {
        // In this order, so that a run which is handed back meanwhile is seen by one read or the other.
        let mut known = Routes::default();
        for routes in Vec::from_iter(routes).chunks(BATCH_ROWS) {
            let from = sql!("FROM tickline_slots FORCE INDEX (by_route) WHERE route IN {}", list(routes));
            let select = sql!("SELECT route {} AND phase IN ('throttled', 'unstarted', 'running')", from);
            known.taken.extend(self.values::<u64>(select).await?);
        }
        for (route, release_at, key) in self.waiters(routes, now).await? {
            known.waiters.entry(route).or_default().push((release_at, key));
        }
        Ok(known)
    }

    /// The first runs that wait for each of `routes`.
    async fn waiters(&mut self, routes: &BTreeSet<u64>, now: Time) -> Result<Vec<(u64, Time, String)>> {
        let first = |route: &&u64| {
            sql!(
                "(SELECT route, release_at, run_key FROM tickline_slots FORCE INDEX (by_route) WHERE route = {} \
                 AND phase = 'behind' AND release_at <= {} ORDER BY release_at, run_key LIMIT {})",
                route,
                now,
                KNOWN_WAITERS
            )
        };
        let mut waiters = Vec::new();
        for routes in Vec::from_iter(routes).chunks(ROUTES_PER_STATEMENT) {
            let select = joined(routes.iter().map(first), " UNION ALL ");
            waiters.append(&mut self.map(select, by_name!(route, release_at, run_key)).await?);
        }
        Ok(waiters)
    }

    /// Brings the slots of `keys` into line with `runs`, which are those of them that exist, locked. A slot that no run
    /// stands behind, as after a partial restore, would otherwise stay first in its queue for ever.
    pub(crate) async fn mend_slots(&mut self, keys: &[&str], runs: &[Run]) -> Result<()> {
        self.delete_by_key(Raw("tickline_slots"), keys).await?;
        self.write_slots(runs).await
    }

    pub(super) async fn write_slots(&mut self, runs: &[Run]) -> Result<()> {
        let row = |run: &Run| {
            let slot = run.slot()?;
            let need = run.queue.filter(|_| slot == Slot::Throttled).map(|queue| Need { handler: &run.handler, queue });
            let (queue, place) = (need.map(|need| need.name(run.reason)).unwrap_or_default(), -i64::from(run.priority));
            let whose = sql!("{},{},{},{}", run.job.line, run.handler, run.tenant_id(), run.route);
            Some(sql!("({},{},{},{},{},{},{})", run.key, whose, slot, queue, place, run.release_at, run.worker))
        };
        let head = "INSERT INTO tickline_slots \
                    (run_key, line, handler, tenant, route, phase, queue, place, release_at, worker)";
        let tail = "ON DUPLICATE KEY UPDATE handler = VALUES(handler), tenant = VALUES(tenant), route = VALUES(route), \
                    phase = VALUES(phase), queue = VALUES(queue), place = VALUES(place), \
                    release_at = VALUES(release_at), worker = VALUES(worker)";
        // The run's own slot goes with it, so the mark gets a key that no run can have.
        let mark = |run: &Run| {
            let (route, line) = (run.left_route?, &run.job.line);
            let key = format!("{line}/left-{route}-{}", run.version);
            Some(sql!("({},{},'',0,{},'left','',0,{},NULL)", key, line, route, run.release_at))
        };
        let rows = runs.iter().filter_map(row).chain(runs.iter().filter_map(mark));
        self.insert(Raw(head), rows.collect(), Raw(tail)).await?;
        let freed = keys(runs.iter().filter(|run| run.limited && run.slot().is_none()));
        self.delete_by_key(Raw("tickline_slots"), &freed).await
    }
}

//! Reads the runs that wait for a limit or a worker, in the order of [`tickline_core::queue`].
//!
//! Each page is a range of one index, which no statistics can turn into a scan.

use sqlx::mysql::MySqlRow;
use tickline_core::queue::{Entry, Page};
use tickline_core::run::Run;

use crate::Result;
use crate::db::{Named, Raw, Session, Sql, by_name, list, sql};

/// A run's place is counted among no more than this many.
const MOST_COUNTED: u32 = 200_000;

/// What is before a run in its line's queues. It is exact if all of them compete for the same room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ahead {
    pub of_higher_priority: u32,
    pub of_its_tenant: u32,
    /// Those of its priority whose tenants have their turns before its own comes, at most.
    pub of_other_tenants: u32,
    /// The queues were too long to be counted to their end.
    pub is_cut: bool,
}

fn from(line: &str) -> Sql {
    sql!("FROM tickline_slots FORCE INDEX (by_phase) WHERE phase = 'throttled' AND line = {}", line)
}

fn entry(row: &MySqlRow) -> Result<Entry> {
    let (queue, tenant, key) = (row.named("queue")?, row.named("tenant")?, row.named("run_key")?);
    let priority = i32::try_from(-row.named::<i64>("place")?).unwrap_or(0);
    Ok(Entry { queue, priority, tenant, release_at: row.named("release_at")?, key })
}

impl Session {
    pub(crate) async fn has_queue(&mut self, line: &str) -> Result<bool> {
        Ok(self.value::<bool>(sql!("SELECT 1 {} LIMIT 1", from(line))).await?.is_some())
    }

    /// The first `limit` entries of a page. The queues named in `closed` are stepped over.
    pub(crate) async fn queue_page(
        &mut self,
        line: &str,
        page: Page<'_>,
        closed: &[String],
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let level = |of: &Entry| sql!("queue = {} AND place = {}", of.queue, -i64::from(of.priority));
        let (range, order) = match page {
            Page::QueuesAfter(after) => {
                let after = after.map_or(sql!("TRUE"), |queue| sql!("queue > {}", queue));
                let open = if closed.is_empty() { sql!("TRUE") } else { sql!("queue NOT IN {}", list(closed)) };
                (sql!("{} AND {}", after, open), "queue, place, tenant,")
            }
            Page::Below(of) => (sql!("queue = {} AND place > {}", of.queue, -i64::from(of.priority)), "place, tenant,"),
            Page::Tenants(of, tenants) => {
                let order = if tenants.start() == tenants.end() { "" } else { "tenant," };
                (sql!("{} AND tenant BETWEEN {} AND {}", level(of), tenants.start(), tenants.end()), order)
            }
            Page::After(last @ Entry { release_at: at, .. }) => {
                let later = sql!("(release_at > {} OR (release_at = {} AND run_key > {}))", at, at, last.key);
                (sql!("{} AND tenant = {} AND {}", level(last), last.tenant, later), "")
            }
        };
        let select = sql!("SELECT queue, place, tenant, release_at, run_key {} AND {}", from(line), range);
        self.map(sql!("{} ORDER BY {} release_at, run_key LIMIT {}", select, Raw(order), limit), entry).await
    }

    /// How many runs wait in each of a line's queues, counted no further than `cap` in all.
    pub(crate) async fn queue_lengths(&mut self, line: &str, cap: u32) -> Result<Vec<(String, u32)>> {
        let sample = sql!("SELECT queue {} LIMIT {}", from(line), cap);
        self.map(sql!("SELECT queue, COUNT(*) AS runs FROM ({}) q GROUP BY queue", sample), by_name!(queue, runs)).await
    }

    /// For people: it reads the whole queue.
    pub(crate) async fn ahead_of(&mut self, run: &Run) -> Result<Ahead> {
        let (place, tenant, at) = (-i64::from(run.priority), run.tenant_id(), run.release_at);
        let all = sql!("(SELECT place, tenant, release_at, run_key {} LIMIT {}) q", from(&run.job.line), MOST_COUNTED);
        let select = sql!(
            "SELECT COUNT(*) AS counted, COALESCE(SUM(place < {}), 0) AS higher, COALESCE(SUM(place = {} AND tenant = {} \
             AND (release_at < {} OR (release_at = {} AND run_key < {}))), 0) AS own FROM {}",
            place,
            place,
            tenant,
            at,
            at,
            run.key,
            all
        );
        let (counted, of_higher_priority, of_its_tenant): (u32, u32, u32) =
            self.map(select, by_name!(counted, higher, own)).await?.pop().unwrap_or_default();
        let select = sql!(
            "SELECT COALESCE(SUM(LEAST(runs, {})), 0) FROM \
             (SELECT COUNT(*) AS runs FROM {} WHERE place = {} AND tenant <> {} GROUP BY tenant) tenants",
            of_its_tenant + 1,
            all,
            place,
            tenant
        );
        let of_other_tenants = self.value(select).await?.unwrap_or(0);
        Ok(Ahead { of_higher_priority, of_its_tenant, of_other_tenants, is_cut: counted == MOST_COUNTED })
    }
}

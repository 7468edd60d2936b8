//! Reads what lies around a change, so that `core` can tell what it would do. It writes and locks nothing.

use tickline_core::definition::JobId;
use tickline_core::review::{Reach, Review, Surroundings};
use tickline_core::table::Change;

use crate::Result;
use crate::admin::Writing;
use crate::db::{list, lists, sql};
use crate::queries::SCAN_ROWS;

impl Writing {
    /// Ask before [`Self::write`]. The review also has the faults of the jobs in `also`, which stay as they are.
    pub async fn review(&mut self, changes: &[Change], also: Vec<JobId>) -> Result<Review> {
        let Reach { mut moved, written_calendars, parents, calendars } = Reach::of(changes);
        if !moved.is_empty() {
            moved.extend(self.unscanned_dependents().await?);
        }
        let mut jobs = self.session.with_descendants(moved).await?;
        for names in lists(&Vec::from_iter(written_calendars.iter().map(String::as_str))) {
            let users = sql!("SELECT line, name FROM tickline_jobs WHERE calendar IN {}", names);
            jobs.extend(self.session.job_ids(users).await?);
        }
        let rows = self.session.with_ancestors(jobs.into_iter().chain(parents).chain(also).collect()).await?;
        let used = rows.iter().filter_map(|row| row.definition.calendar.as_ref());
        let names: Vec<&str> = used.chain(&calendars).chain(&written_calendars).map(|name| name.trim_end()).collect();
        let calendars = self.session.calendars(&names).await?.0;
        let jobs = rows.into_iter().map(|row| (row.id, row.definition)).collect();
        Ok(Review::of(changes, &Surroundings { jobs, calendars }, self.now))
    }

    /// `tickline_dependencies` has a job's parents only once a scanner has seen it. These still wait for one, as far as
    /// a bounded read finds them.
    async fn unscanned_dependents(&mut self) -> Result<Vec<JobId>> {
        let waiting = sql!("SELECT line FROM tickline_jobs GROUP BY line HAVING MIN(scan_at) <= NOW(6)");
        let lines: Vec<String> = self.session.values(waiting).await?;
        let select = sql!(
            "SELECT line, name FROM (SELECT line, name, depends_on IS NOT NULL AS has_parents FROM tickline_jobs \
             FORCE INDEX (by_scan) WHERE line IN {} AND scan_at <= NOW(6) LIMIT {}) waiting WHERE has_parents",
            list(lines),
            SCAN_ROWS
        );
        self.session.job_ids(select).await
    }
}

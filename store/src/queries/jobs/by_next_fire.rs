//! Finds jobs in the order of their next fire times, which no index has.
//!
//! The page that the first rows of the table would give is a bound. Only a job that fires sooner than its last can
//! take a place on it, and the scanner's index tells which those may be.

use tickline_core::definition::JobId;
use tickline_core::timetable::TICK;
use tickline_core::{Time, check};

use super::next_fire_time;
use super::search::{Condition, JOBS, all_of, behind};
use crate::Result;
use crate::db::{Named, Raw, Session, Sql, sql};
use crate::queries::SCAN_ROWS;
use crate::queries::upcoming::{MOST_LOOKUPS, is_scanned_by};

const BY_SCAN: Raw = Raw("tickline_jobs j FORCE INDEX (by_scan)");

type Place = (Time, JobId);

impl Session {
    /// The range of `condition` must name its lines.
    pub(super) async fn soonest_jobs(
        &mut self,
        Condition { range, test }: &Condition,
        after: Option<Place>,
        wanted: usize,
    ) -> Result<Vec<Place>> {
        // A literal ends with the year 9999, which is where jobs with no time go.
        let time = sql!("CAST(COALESCE({}, CAST({} AS DATETIME(3))) AS DATETIME(3))", next_fire_time(), Time::MAX_UTC);
        let is_later = |(at, job): &Place| sql!("({} > {} OR {} = {} AND {})", time, at, time, at, behind(Some(job)));
        let test = sql!("{} AND {}", test, all_of([after.as_ref().map(is_later)]));
        let first = |table: Raw, part: Sql| {
            let columns = sql!("line, name, {} AS fires_at", time);
            let rest = sql!("ORDER BY fires_at, line, name LIMIT {}", wanted);
            sql!("SELECT {} FROM {} WHERE {} AND {} AND {} {}", columns, table, part, test, range, rest)
        };

        let end =
            sql!("SELECT line, name FROM {} WHERE {} ORDER BY line, name LIMIT 1 OFFSET {}", JOBS, range, SCAN_ROWS);
        let Some(end) = self.job_ids(end).await?.pop() else { return self.places(first(JOBS, sql!("TRUE"))).await };
        let in_sample = sql!("(line < {} OR line = {} AND name <= {})", end.line, end.line, end.name);
        let mut found = self.places(first(JOBS, in_sample)).await?;
        let (mut table, mut rest) = (JOBS, behind(Some(&end)));
        // The other rows lose a tie, by their names.
        if let Some(latest) = found.get(wanted - 1).map(|(at, _)| *at - TICK) {
            let may_fire = is_scanned_by(latest);
            let many =
                sql!("SELECT 1 FROM {} WHERE {} AND {} LIMIT 1 OFFSET {}", BY_SCAN, range, may_fire, MOST_LOOKUPS);
            if self.value::<bool>(many).await?.is_none() {
                table = BY_SCAN;
            }
            // The column is quicker to test than the time, which is never before it.
            let column = sql!("(next_fire_at <= {} OR next_fire_at IS NULL)", latest.min(check::last_timestamp()));
            rest = sql!("{} AND {} AND {} <= {} AND {}", column, may_fire, time, latest, rest);
        }
        found.append(&mut self.places(first(table, rest)).await?);
        found.sort_unstable();
        found.truncate(wanted);
        Ok(found)
    }

    async fn places(&mut self, select: Sql) -> Result<Vec<Place>> {
        self.map(select, |row| Ok((row.named("fires_at")?, row.job_id()?))).await
    }
}

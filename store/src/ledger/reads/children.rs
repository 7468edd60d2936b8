//! The shards, subtasks and reduce steps below a run, at any depth.

use std::collections::BTreeMap;

use serde::Serialize;
use tickline_core::vocabulary::State;
use utoipa::ToSchema;

use super::occurrences::{Counted, SHOWN_STATE};
use super::runs::RunSummary;
use crate::db::{Raw, Session, Sql, by_name, sql};
use crate::queries::Slice;
use crate::queries::jobs::search::all_of;
use crate::{Result, Store};

/// No index has them by number or by state, and a map step may have a million. So only this many are sorted or counted.
const MOST_READ: usize = 20_000;

/// Whether the list goes by key, and the last key that it gave.
type ChildPosition = (bool, String);

/// How many runs there are below a run.
#[derive(Debug, Serialize, ToSchema)]
pub struct ChildCounts {
    pub total: u64,
    /// For each state that any of them has.
    pub states: BTreeMap<String, u64>,
    /// There are more than the 20,000 that were counted.
    pub truncated: bool,
}

impl Store {
    /// The run's own children by number, then its reduce step, and then the children of each of those in turn.
    /// If they are very many, by key.
    pub async fn runs_below(
        &self,
        key: &str,
        state: Option<State>,
        after: Option<ChildPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, ChildPosition>> {
        let place = |child: Sql, parent: Sql| {
            let number = sql!("CAST(SUBSTRING_INDEX({}, '-', -1) AS UNSIGNED)", child);
            let number = sql!("IF({} LIKE '%#reduce', {}, {})", child, u32::MAX, number);
            sql!("CHAR_LENGTH({}), SUBSTRING({}, {}), {}", parent, parent, key.chars().count() + 1, number)
        };
        let mut session = self.session().await?;
        let by_key = match &after {
            Some((by_key, _)) => *by_key,
            None => session.has_many_below(key).await?,
        };
        let own_place = if by_key { sql!("run_key") } else { place(sql!("run_key"), sql!("parent_key")) };
        let behind = after.map(|(_, last)| match last.rsplit_once('#').filter(|_| !by_key) {
            Some((parent, _)) => sql!("({}) > ({})", own_place, place(sql!("{}", last), sql!("{}", parent))),
            None => sql!("run_key > {}", last),
        });
        let tests = all_of([state.map(|state| Sql(Counted::InState(state).condition())), behind]);
        let select = sql!("SELECT run_key {} AND {} ORDER BY {} LIMIT {}", below(key), tests, own_place, limit + 1);
        let page = Slice::of(session.values(select).await?, limit, |key: &String| (by_key, key.clone()));
        let keys: Vec<&str> = page.items.iter().map(String::as_str).collect();
        Ok(Slice { items: session.summaries(&keys).await?, next: page.next })
    }

    pub async fn count_runs_below(&self, key: &str) -> Result<ChildCounts> {
        let mut session = self.session().await?;
        let first = sql!("SELECT {} AS shown {} LIMIT {}", Raw(SHOWN_STATE), below(key), MOST_READ);
        let select = sql!("SELECT shown, COUNT(*) AS runs FROM ({}) counted GROUP BY shown", first);
        let states: Vec<(String, u64)> = session.map(select, by_name!(shown, runs)).await?;
        let total = states.iter().map(|(_, runs)| runs).sum();
        let truncated = total == MOST_READ as u64 && session.has_many_below(key).await?;
        Ok(ChildCounts { total, states: states.into_iter().collect(), truncated })
    }
}

impl Session {
    async fn has_many_below(&mut self, key: &str) -> Result<bool> {
        Ok(self.value::<bool>(sql!("SELECT 1 {} LIMIT 1 OFFSET {}", below(key), MOST_READ)).await?.is_some())
    }
}

/// `#manual`, the one suffix that is no child's, sorts before `#n`, and `$` follows `#`.
fn below(key: &str) -> Sql {
    let from = Raw("FROM tickline_runs FORCE INDEX (PRIMARY) WHERE kind <> 'job'");
    sql!("{} AND run_key > {} AND run_key < {}", from, format!("{key}#n"), format!("{key}$"))
}

//! The shards, subtasks and reduce steps below a run, at any depth.

use std::collections::BTreeMap;

use serde::Serialize;
use tickline_core::vocabulary::State;
use utoipa::ToSchema;

use super::occurrences::{Counted, SHOWN_STATE};
use super::runs::RunSummary;
use crate::db::{Raw, Sql, by_name, sql};
use crate::queries::Slice;
use crate::queries::jobs::search::all_of;
use crate::{Result, Store};

/// How many runs there are below a run.
#[derive(Debug, Serialize, ToSchema)]
pub struct ChildCounts {
    pub total: u64,
    /// For each state that any of them has.
    pub states: BTreeMap<String, u64>,
}

impl Store {
    /// The run's own children by number, then its reduce step, and then the children of each of those in turn.
    pub async fn runs_below(
        &self,
        key: &str,
        state: Option<State>,
        after: Option<String>,
        limit: usize,
    ) -> Result<Slice<RunSummary, String>> {
        let place = |child: Sql, parent: Sql| {
            let number = sql!("CAST(SUBSTRING_INDEX({}, '-', -1) AS UNSIGNED)", child);
            let number = sql!("IF({} LIKE '%#reduce', {}, {})", child, u32::MAX, number);
            sql!("CHAR_LENGTH({}), SUBSTRING({}, {}), {}", parent, parent, key.chars().count() + 1, number)
        };
        let own_place = place(sql!("run_key"), sql!("parent_key"));
        let behind = after.map(|last| {
            let parent = last.rsplit_once('#').map_or("", |(parent, _)| parent);
            sql!("({}) > ({})", own_place, place(sql!("{}", last), sql!("{}", parent)))
        });
        let tests = all_of([state.map(|state| Sql(Counted::InState(state).condition())), behind]);
        let select = sql!("SELECT run_key {} AND {} ORDER BY {} LIMIT {}", below(key), tests, own_place, limit + 1);
        let mut session = self.session().await?;
        let page = Slice::of(session.values(select).await?, limit, String::clone);
        let keys: Vec<&str> = page.items.iter().map(String::as_str).collect();
        Ok(Slice { items: session.summaries(&keys).await?, next: page.next })
    }

    pub async fn count_runs_below(&self, key: &str) -> Result<ChildCounts> {
        let select = sql!("SELECT {} AS shown, COUNT(*) AS runs {} GROUP BY shown", Raw(SHOWN_STATE), below(key));
        let states: Vec<(String, u64)> = self.session().await?.map(select, by_name!(shown, runs)).await?;
        Ok(ChildCounts { total: states.iter().map(|(_, runs)| runs).sum(), states: states.into_iter().collect() })
    }
}

/// `#manual`, the one suffix that is no child's, sorts before `#n`, and `$` follows `#`.
fn below(key: &str) -> Sql {
    let from = Raw("FROM tickline_runs FORCE INDEX (PRIMARY) WHERE kind <> 'job'");
    sql!("{} AND run_key > {} AND run_key < {}", from, format!("{key}#n"), format!("{key}$"))
}

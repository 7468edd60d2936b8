//! What people read. A list reads a bounded stretch of one index, unless it is a search.
//! The reads of runs are in `ledger::reads`.

pub(crate) mod alerts;
pub(crate) mod calendars;
pub(crate) mod charts;
pub(crate) mod evidence;
pub(crate) mod jobs;
pub(crate) mod limits;
pub(crate) mod lines;
mod pairing;
pub(crate) mod upcoming;
pub(crate) mod vitals;
pub(crate) mod workers;
pub(crate) mod workflows;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The most rows that one page looks at when no index serves its filter.
pub(crate) const SCAN_ROWS: usize = 5_000;

/// Any JSON, kept as it was written.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(value_type = Value, as = AnyJson)]
pub struct Json(pub Box<RawValue>);

/// A part of a list. It may be short, or empty, and still have a `next`.
#[derive(Debug)]
pub struct Slice<T, P> {
    pub items: Vec<T>,
    /// Where to go on from.
    pub next: Option<P>,
}

impl<T, P> Slice<T, P> {
    /// From rows that were read with a limit of one more than `limit`.
    pub(crate) fn of(mut items: Vec<T>, limit: usize, position: impl Fn(&T) -> P) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(position), items }
    }
}

/// Some lines, or with `None` all of them.
pub type Lines<'a> = Option<&'a [String]>;

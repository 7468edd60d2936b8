//! What the admin role reads and writes.
//!
//! The records here are the API's as well, so their fields and their comments are public. Every list reads a bounded
//! stretch of one index.

/// Declares a record together with the SQL of its fields. A field without `= "SQL"` is the column of its name.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty $(= $sql:literal)?,)+ }) => {
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        $(#[$meta])*
        pub struct $name { $($(#[$about])* pub $field: $type,)+ }

        impl $name {
            fn columns() -> $crate::sql::Sql {
                $crate::sql::joined([$($crate::sql::Raw(record!(@sql $field $($sql)?))),+], ", ")
            }
        }

        impl $crate::columns::FromRow for $name {
            fn read(columns: &mut $crate::columns::Columns<'_>) -> $crate::Result<Self> {
                Ok(Self { $($field: columns.next()?,)+ })
            }
        }
    };
    (@sql $field:ident) => { stringify!($field) };
    (@sql $field:ident $sql:literal) => { $sql };
}

mod calendars;
mod change;
mod charts;
mod checks;
mod evidence;
mod jobs;
mod limits;
mod lines;
mod pairing;
mod requests;
mod review;
mod tokens;
mod workers;
mod workflows;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use calendars::{CalendarDay, CalendarEntry};
pub use change::{Change, ChangeEntry, Reply, Writing};
pub use charts::Point;
pub use checks::{Privilege, Server};
pub use evidence::{Evidence, Holdup};
pub use jobs::{JobFilter, JobSummary, JobVersion, StoredJob};
pub use limits::Limit;
pub use lines::{Health, LineHealth, LineSettings};
pub use requests::{NewRequest, Request};
pub use tokens::Token;
pub use workers::Worker;
pub use workflows::{Workflow, WorkflowRoot, WorkflowStep};

use crate::columns::FromColumn;
pub use crate::ledger::reads::lists::{RunFilter, RunPosition};
pub use crate::ledger::reads::runs::{Attempt, Run, RunSummary};
use crate::sql::{Sql, list, sql};
pub use crate::table::logs::{Log, LogPosition};

/// The most rows that one page looks at when no index serves its filter.
pub(crate) const SCAN_ROWS: usize = 5_000;

/// Any JSON, kept as it was written.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(value_type = Value, as = AnyJson)]
pub struct Json(pub Box<RawValue>);

impl FromColumn for Json {
    fn parse(text: &str) -> Option<Self> {
        RawValue::from_string(text.to_owned()).ok().map(Self)
    }
}

/// A JSON array of names.
impl FromColumn for Vec<String> {
    fn parse(text: &str) -> Option<Self> {
        Some(serde_json::from_str(text).unwrap_or_default())
    }
}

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

fn among(lines: Lines<'_>) -> Sql {
    when(lines, |lines| sql!("line IN {}", list(lines)))
}

/// The condition for a filter that may be absent.
fn when<T>(value: Option<T>, condition: impl FnOnce(T) -> Sql) -> Sql {
    value.map_or(sql!("TRUE"), condition)
}

/// The right side of `LIKE` for text that starts with `prefix`.
fn starting_with(prefix: &str) -> Sql {
    sql!("{} ESCAPE '!'", prefix.replace('!', "!!").replace('%', "!%").replace('_', "!_") + "%")
}

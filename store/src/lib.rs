//! Tickline's SQL, one named operation a transition (internal).
//!
//! An operation locks its rows, lets `tickline-core` decide, writes in bulk, and returns what must now be published.
//! It takes the time as an argument; services pass [`Store::now`], which is the database's.

pub mod admin;
mod admission;
pub mod alerts;
mod clock;
mod columns;
mod connect;
pub mod declared;
mod demo;
mod error;
mod gate;
mod grants;
mod ledger;
mod migrate;
mod outbox;
mod planning;
mod pools;
mod repair;
mod reports;
mod requests;
mod retention;
mod rows;
mod session;
mod settle;
mod signals;
mod sql;
mod table;
mod topic_errors;
mod vitals;
mod watch;
mod zone_data;

use tickline_core::Time;

pub use admission::Admitted;
pub use clock::Checkup;
pub use connect::{Store, database_name, parse_url};
pub use error::{Error, Result, Unfit};
pub use gate::{Gated, Traffic};
pub use grants::Grants;
pub use migrate::{migrate, migrate_without_lock, migration_script};
pub use outbox::{Resent, SweepCursor};
pub use planning::{Planned, ScanCursor};
pub use pools::API_CONNECTIONS;
pub use reports::{Folded, Start};
pub use settle::Settled;
pub use signals::Signals;
pub use table::lines::Line;
pub use table::runs::RunCursor;
pub use topic_errors::TopicErrorWalk;
pub use vitals::Vitals;
pub use watch::LineWorkers;
pub use zone_data::ZoneDataUser;

/// The most rows that one statement names. It stays under the 1,000 at which MariaDB turns a list into a join.
pub const BATCH_ROWS: usize = 500;
/// The most bytes of payloads that one operation holds, unless a single row has more.
pub const BATCH_BYTES: usize = 8 << 20;

/// A run that must be published.
#[derive(Clone, Debug)]
pub struct Outbound {
    pub run: tickline_schemas::Run,
    /// Workers must not get it before this time.
    pub release_at: Time,
    /// The one worker that a broadcast's run is for.
    pub worker: Option<String>,
}

/// Keeps the leading items whose sizes add up to [`BATCH_BYTES`], and always the first.
fn keep_a_batch_of<T>(items: &mut Vec<T>, bytes: impl Fn(&T) -> usize) {
    let mut total = 0;
    let fitting = items.iter().take_while(|item| {
        total += bytes(item);
        total <= BATCH_BYTES
    });
    let count = fitting.count().max(1);
    items.truncate(count);
}

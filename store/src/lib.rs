//! Tickline's SQL (internal). Services call the transitions in `ops`, and pass [`Store::now`], the database's time.

pub mod admin;
pub mod alerts;
mod config;
mod db;
mod ledger;
mod ops;
mod queries;
mod status;

use tickline_core::Time;

pub use config::declared;
pub use config::lines::Line;
pub use db::clock::Checkup;
pub use db::connect::{Store, connect_options, database_name, parse_url, with_password};
pub use db::error::{Error, Result, Unfit};
pub use db::grants::Grants;
pub use db::migrate::{migrate, migrate_without_lock, migration_script};
pub use db::pools::API_CONNECTIONS;
pub use db::signals::Signals;
pub use ledger::polls::LineWorkers;
pub use ledger::{RunCursor, Traffic};
pub use ops::admit::Admitted;
pub use ops::fold_reports::{Folded, Start};
pub use ops::gate::Gated;
pub use ops::plan::{Planned, ScanCursor};
pub use ops::resend::Resent;
pub use ops::settle::Settled;
pub use ops::sweep::SweepCursor;
pub use queries::vitals::Vitals;
pub use status::presence::{Death, Presence};
pub use status::topic_errors::TopicErrorWalk;
pub use status::zone_data::ZoneDataUser;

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
    /// The one worker that it is for, if it must go through the control topic.
    pub worker: Option<String>,
    /// The partition of the worker that it was placed on.
    pub partition: Option<u32>,
    /// False for a broadcast's run, which no other worker can take.
    pub is_movable: bool,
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

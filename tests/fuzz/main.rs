//! Feeds Tickline's parsers with seeded mutations of real inputs.
//!
//! `make test` runs a fixed number of cases. `make fuzz` sets `FUZZ_SEED` and `FUZZ_SECONDS`, and adds the targets that
//! need servers.

mod allocations;
mod bridge;
mod calendars;
mod campaign;
mod crontabs;
mod java;
mod mutate;
mod reports;
#[allow(dead_code)]
#[path = "../it/rig.rs"]
mod rig;
mod schedules;
mod tracker;

//! Tickline's pure scheduling rules (internal). Nothing here reads a clock or touches a server.

pub mod admission;
pub mod attempt;
pub mod bucket;
pub mod calendar;
pub mod check;
pub mod column;
pub mod condition;
pub mod deadline;
pub mod definition;
pub mod duration;
mod excerpt;
pub mod failure;
pub mod fan_out;
pub mod fleet;
pub mod gate;
pub mod heartbeat;
pub mod job;
pub mod limit;
pub mod overlap;
pub mod plan;
pub mod policy;
pub mod queue;
pub mod request;
pub mod rerun;
pub mod review;
pub mod route;
pub mod run;
pub mod schedule;
pub mod secrets;
pub mod selection;
mod soundness;
mod stretch;
pub mod table;
pub mod timetable;
pub mod trace;
mod verbs;
pub mod vocabulary;
pub mod webhook;
pub mod workflow;
pub mod zone_change;

pub use tickline_schemas::Time;

/// A machine whose clock is further than this from the database's is reported.
pub const DRIFT_LIMIT_MS: i64 = 500;

//! The worker protocol, as a state machine with no I/O: [`Event`]s and the time go in, and [`Action`]s come out.
//!
//! A run's way through it:
//!
//! ```text
//! Records ─▶ waiting ─▶ starting ─▶ running ─▶ Ended ─▶ `finished` is reported
//!           `queued`   `started`    Start, once `started` is acknowledged and the offset committed
//! ```
//!
//! Each file uses only those below it.
//!
//! | File | Decides |
//! |---|---|
//! | `machine` | What each event leads to, each record's answer, heartbeats, and leaving |
//! | `runs` | A held run's life, from its claim to its end |
//! | `slots` | Which waiting run goes next |
//! | `demand` | Whether the worker is full, and how many runs it asks for |
//! | `outbox` | What is reported when, and in how many records |
//! | `clock`, `pace`, `cancels` | The database's time; how far to claim ahead; what was cancelled |
//! | `records` | How records are read |
//! | `messages` | Nothing: it has what goes in and what comes out |

mod cancels;
mod clock;
mod demand;
mod machine;
mod messages;
mod outbox;
mod pace;
mod records;
mod runs;
mod slots;
#[cfg(test)]
mod tests;

pub(crate) use machine::{Config, Machine};
pub use messages::StopReason;
pub(crate) use messages::{Action, Arrival, Chunk, Ending, Event, FanOut, Now, RunId};
pub(crate) use outbox::weight;
pub(crate) use slots::Limits;

//! What Tickline's services share: loops, supervision and records (internal).

mod clock;
mod context;
mod failure_streak;
mod floods;
mod lanes;
pub mod observe;
pub mod records;
mod repeat;
mod twins;

pub use context::Context;
pub use failure_streak::FailureStreak;
pub use floods::Floods;
pub use lanes::{Lanes, LineTask};
pub use repeat::RepeatedTask;
pub use twins::{Role, Twins};

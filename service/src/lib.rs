//! What Tickline's services share: loops, supervision and records (internal).

mod clock;
mod context;
mod floods;
mod lanes;
pub mod observe;
mod pass;
pub mod records;
mod trouble;

pub use context::{Context, Signals};
pub use floods::Floods;
pub use lanes::{Lanes, LinePass};
pub use pass::Pass;
pub use trouble::Trouble;

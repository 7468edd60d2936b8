//! The scanner: turns due jobs into runs, and publishes them to the delay buckets (internal).
//!
//! Any number run at once, with no leader: each skips the rows that another has locked.

mod budget;
mod plan;
mod requests;
mod resend;
mod sweep;
mod topics;

use chrono::TimeDelta;
use tickline_service::{Context, Floods};

/// Starts the scanner's tasks. It plans occurrences up to `horizon` ahead.
pub fn start(context: &Context, horizon: TimeDelta) {
    let keeper = topics::TopicKeeper::default();
    context.repeat(plan::Poll::new(horizon, keeper.new_line.clone()));
    context.repeat(keeper);
    context.repeat(resend::Poll::new(horizon));
    context.repeat(Floods);
    context.repeat(requests::Poll::default());
    context.repeat(sweep::Sweep::new(horizon));
}

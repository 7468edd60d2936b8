//! The dispatcher: walks runs down the delay buckets, through the gate, and releases each at its time (internal).
//!
//! Only the process whose write moves a run to `released` publishes it, so a record that is read twice, as after a
//! rebalance, does no harm.

mod admission;
mod buckets;
mod dealer;
mod gate;
mod intake;
mod receipts;
mod release;
mod timer;

use anyhow::Result;
use tickline_service::Context;

/// Starts the dispatcher's tasks.
pub fn start(context: &Context) -> Result<()> {
    let releaser = release::Releaser::start(context);
    context.spawn("the dispatcher", intake::Intake::new(context, releaser.clone())?.run());
    context.repeat(admission::Poll::new(releaser));
    Ok(())
}

//! The tracker: records what workers report, draws the consequences, and takes back what they have lost (internal).

mod fold;
mod intake;
mod precedence;
mod retention;
mod rotation;
mod settle;
mod watchdog;

use anyhow::Result;
use tickline_service::{Context, Floods};

/// Starts the tracker's tasks.
pub fn start(context: &Context) -> Result<()> {
    let (lines, intake) = intake::Intake::new(context)?;
    context.spawn("the tracker", intake.run());
    context.repeat(lines);
    context.repeat(Floods);
    context.repeat(settle::Poll::default());
    context.repeat(watchdog::Watchdog::default());
    context.repeat(retention::Retention::default());
    Ok(())
}

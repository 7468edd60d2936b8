//! An application that edits a job and then keeps its row locked. Scanners pass over such a row, so the gate alone
//! must keep the old definition from firing. Any other edit reaches a scanner first, unless all are away.

use std::cell::Cell;

use anyhow::Result;

use crate::job::{Edit, Job, Millis, Rule, Timing, now};
use crate::load::{self, LEAD, Load};
use crate::rust_line::LINE;

pub(crate) const LOCKED: &str = "locked";
/// Long enough for two occurrences that must obey the edit.
pub(crate) const HOLD: Millis = 5_000;
const PERIOD: Millis = 1_500;
const REST: Millis = 4_000;

/// Edits until `over` is set. Only the payload changes, so no occurrence depends on a scanner having read an edit.
pub(crate) async fn edit(load: &Load, over: &Cell<bool>) -> Result<()> {
    let timing = Timing::Every { period: PERIOD, from: now() + LEAD };
    let job = Job { misfire: "catch_up", ..Job::new(LINE, LOCKED, timing) };
    let index = load.add(vec![job.clone()]).await?.start;
    let this = format!("WHERE line = '{LINE}' AND name = '{LOCKED}'");
    let mut rule = Rule::new(timing);
    while load::rest(over, REST).await {
        rule.revision += 1;
        let update = format!("UPDATE tickline_jobs SET payload = {} {this}", load::payload(&job, rule.revision));
        let (sent, acked) = load.ledger.write(&update).await?;
        load.jobs.borrow_mut()[index].edits.push(Edit { sent, acked, rule: Some(rule) });
        load.ledger.write(&format!("SELECT SLEEP({}) FROM tickline_jobs {this} FOR UPDATE", HOLD / 1_000)).await?;
    }
    Ok(())
}

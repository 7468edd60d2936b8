//! An application that edits a job and then keeps its row locked. Scanners pass over such a row, so the gate alone
//! must keep the old definition from firing. Any other edit reaches a scanner first, unless all are away.

use std::cell::Cell;

use anyhow::Result;

use crate::job::{Edit, Job, Millis, Rule, Timing, now, sleep};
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
        // A scanner would read the edit in any gap between its commit and the lock. So the edit lingers, and the lock
        // queues up behind it.
        let payload = load::payload(&job, rule.revision);
        let update = format!("UPDATE tickline_jobs SET payload = IF(SLEEP(0.3), {payload}, {payload}) {this}");
        // It changes nothing. `SELECT SLEEP(…) … FOR UPDATE` would give up the row before it sleeps.
        let lock = format!("UPDATE tickline_jobs SET paused = IF(SLEEP({}), paused, paused) {this}", HOLD / 1_000);
        let hold = async {
            sleep(100).await;
            load.ledger.write(&lock).await
        };
        let ((sent, acked), _) = tokio::try_join!(load.ledger.write(&update), hold)?;
        load.jobs.borrow_mut()[index].edits.push(Edit { sent, acked, rule: Some(rule) });
    }
    Ok(())
}

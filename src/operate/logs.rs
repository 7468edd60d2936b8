//! `tickline run logs`.

use anyhow::Result;
use tickline_admin::client::calls::{self, Logged};

use super::print;
use super::run::final_state;
use super::session::{POLL, Session, Unmet};
use crate::stderr::remark;

pub(super) async fn print(session: &Session, key: &str, follow: bool) -> Result<()> {
    // The delivery that is being printed, and how much of it has been.
    let mut printed = (0, 0);
    loop {
        // Read first, so that the logs below are complete if it has ended.
        let has_ended = final_state(&session.api.send(calls::run(key)).await?.value).is_some();
        let (logs, _) = session.api.list(&calls::logs_after(key, printed.0, printed.1), usize::MAX).await?;
        if session.json {
            return print::array(&logs);
        }
        for &Logged { delivery, ref text, bytes } in logs.iter().rev().map(|log| &log.value) {
            let text = text.as_ref().ok_or(Unmet::Withheld)?;
            if delivery > printed.0 && (printed.0 > 0 || logs.len() > 1) {
                remark!("--- delivery {delivery}");
            }
            crate::stdout::print(&print::harmless(text))?;
            printed = (delivery, bytes);
        }
        if has_ended || !follow {
            return Ok(());
        }
        tokio::time::sleep(POLL * 2).await;
    }
}

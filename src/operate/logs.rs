//! `tickline run logs`.

use anyhow::Result;
use serde::Deserialize;

use super::client::{Client, Limit, POLL};
use super::print;
use super::run::final_state;
use crate::stderr::remark;

#[derive(Deserialize)]
struct Log {
    delivery: u32,
    text: String,
    bytes: u64,
}

pub(super) async fn print(client: &Client, key: &str, follow: bool) -> Result<()> {
    // The delivery that is being printed, and how much of it has been.
    let mut printed = (0, 0);
    loop {
        // Read first, so that the logs below are complete if it has ended.
        let has_ended = final_state(&serde_json::from_str(&client.get(&["runs", key]).await?)?).is_some();
        let after = [("after_delivery", Some(printed.0.to_string())), ("after_bytes", Some(printed.1.to_string()))];
        let (logs, _) = client.items(&["runs", key, "logs"], &after, &Limit::NONE).await?;
        if client.json {
            return print::line(&serde_json::to_string(&logs)?);
        }
        for log in logs.iter().rev() {
            let Log { delivery, text, bytes } = serde_json::from_str(log.get())?;
            if delivery > printed.0 && (printed.0 > 0 || logs.len() > 1) {
                remark!("--- delivery {delivery}");
            }
            crate::stdout::print(&print::harmless(&text))?;
            printed = (delivery, bytes);
        }
        if has_ended || !follow {
            return Ok(());
        }
        tokio::time::sleep(POLL * 2).await;
    }
}

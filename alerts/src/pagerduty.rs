//! PagerDuty's Events API v2. Each message is one event, about one job or one condition.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tickline_core::webhook::hmac_base64;
use tickline_schemas::limits::cut_text;

use crate::news::{Event, Message, Status};
use crate::text;

pub(crate) const URL: &str = "https://events.pagerduty.com/v2/enqueue";
const ROUTING_KEY_CHARS: usize = 32;
const DEDUP_KEY_BYTES: usize = 255;
const SUMMARY_BYTES: usize = 1_024;

pub(crate) fn routing_key(secret: Option<String>) -> Result<String> {
    let key = secret.unwrap_or_default();
    ensure!(
        key.len() == ROUTING_KEY_CHARS && key.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        "pagerduty needs a `secret`: the integration key of an Events API v2 integration, 32 letters and digits"
    );
    Ok(key)
}

/// It must never change, or an alert that is open could not be resolved.
pub(crate) fn dedup_key(route: &str, event: Event, line: &str, about: &str) -> String {
    let start = format!("tickline/{route}/{}/{line}", event.name());
    // MySQL takes two keys for one if they differ in trailing spaces alone.
    if start.len() + 1 + about.len() > DEDUP_KEY_BYTES || about.ends_with(' ') {
        return format!("{start}#{}", hmac_base64(b"", about));
    }
    format!("{start}/{about}")
}

pub(crate) fn body(routing_key: &str, message: &Message) -> Value {
    let dedup_key = message.dedup_key.as_ref().unwrap_or(&message.id);
    let Some(group) = message.groups.iter().find(|group| group.status == Status::Firing) else {
        return json!({"routing_key": routing_key, "event_action": "resolve", "dedup_key": dedup_key});
    };
    let example = group.examples.first().cloned().unwrap_or_default();
    let severity = match group.event {
        Event::Test => "info",
        Event::CalendarExpiring | Event::ClockDrift => "warning",
        _ => "error",
    };
    let mut payload = json!({
        "summary": cut_text(format!("{}: {}", text::subject(message), text::example(&example)), SUMMARY_BYTES),
        "source": group.line.as_ref().map_or_else(|| "tickline".to_owned(), |line| format!("tickline/{line}")),
        "severity": severity,
        "timestamp": group.last_at,
        "class": group.event,
        "custom_details": example,
    });
    if let Some(line) = &group.line {
        payload["group"] = line.as_str().into();
    }
    let links = Vec::from_iter(example.url.map(|url| json!({"href": url, "text": "Open in Tickline"})));
    json!({
        "routing_key": routing_key,
        "event_action": "trigger",
        "dedup_key": dedup_key,
        "payload": payload,
        "links": links,
        "client": "Tickline",
    })
}

#[cfg(test)]
mod tests {
    use tickline_core::Time;

    use super::*;
    use crate::news::{Example, Group};

    #[test]
    fn the_longest_names_keep_to_pagerdutys_limits_and_stay_apart() {
        let long = "l".repeat(63);
        let keys = ["a", "b"].map(|end| dedup_key(&long, Event::CalendarExpiring, &long, &("单".repeat(190) + end)));
        assert!(keys[0] != keys[1] && keys[0].len() <= 255, "{keys:?}");
        assert_eq!(dedup_key("ops", Event::RunFailed, "a", "j"), "tickline/ops/run_failed/a/j");

        let example = Example::new("单".repeat(400), "单".repeat(400));
        let group = Group::of_one(Event::RunFailed, Status::Firing, &long, example, Time::UNIX_EPOCH);
        let sent = body("key", &Message::new(vec![group], Time::UNIX_EPOCH));
        assert!((1_000..=1_024).contains(&sent["payload"]["summary"].as_str().unwrap().len()), "{sent}");
    }
}

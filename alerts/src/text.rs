//! A message as plain text.

use crate::news::{Event, Example, Group, Message, Status};

/// Starts every message, so that it can serve as a bot's keyword.
const MARK: &str = "[Tickline]";
/// Room for the line that counts what was left out.
const TAIL_BYTES: usize = 40;

/// One line, with no text of users in it but a line's name.
pub(crate) fn subject(message: &Message) -> String {
    let first = message.groups.iter().find(|group| group.status == Status::Firing).or(message.groups.first());
    let first = first.map(headline).unwrap_or_default();
    match message.groups.len() {
        ..=1 => format!("{MARK} {first}"),
        count => format!("{MARK} {first} (and {} more)", count - 1),
    }
}

/// At most `max_bytes`, after `escape`. Examples give way first, and then the last groups.
pub(crate) fn render(message: &Message, max_bytes: usize, escape: impl Fn(&str) -> String) -> String {
    let paragraph = |group: &Group, examples: usize| {
        let shown = &group.examples[..examples.min(group.examples.len())];
        let mut lines = vec![format!("{MARK} {}", headline(group))];
        for shown in shown {
            lines.push(format!("- {}", example(shown)));
            lines.extend(shown.url.iter().map(|url| format!("  {url}")));
        }
        if !shown.is_empty() && group.count > shown.len() as u64 {
            lines.push(format!("- and {} more", group.count - shown.len() as u64));
        }
        escape(&lines.join("\n"))
    };
    let most = message.groups.iter().map(|group| group.examples.len()).max().unwrap_or(0);
    for examples in (0..=most).rev() {
        let text = message.groups.iter().map(|group| paragraph(group, examples)).collect::<Vec<_>>().join("\n");
        if text.len() <= max_bytes {
            return text;
        }
    }
    let (mut text, mut left) = (String::new(), message.groups.len());
    for line in message.groups.iter().map(|group| paragraph(group, 0)) {
        if text.len() + line.len() + TAIL_BYTES > max_bytes {
            break;
        }
        text += &format!("{line}\n");
        left -= 1;
    }
    format!("{text}and {left} more alerts")
}

/// Keeps a user's text from passing for a line of ours.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// One line, without the link.
pub(crate) fn example(Example { subject, detail, owner, .. }: &Example) -> String {
    let owner = owner.as_ref().map(|owner| format!(" (owner: {owner})")).unwrap_or_default();
    let colon = if subject.is_empty() || detail.is_empty() { "" } else { ": " };
    one_line(&format!("{subject}{colon}{detail}{owner}"))
}

fn headline(group: &Group) -> String {
    let count = |one: &str, many: &str| format!("{} {}", group.count, if group.count == 1 { one } else { many });
    let what = match (group.event, group.status) {
        (Event::Test, _) => return "test alert".into(),
        (Event::RunFailed, Status::Firing) => count("run failed", "runs failed"),
        (Event::RunFailed, Status::Resolved) => format!("cleared: {}", count("failed run", "failed runs")),
        (Event::DeadlineMissed, Status::Firing) => count("deadline was missed", "deadlines were missed"),
        (Event::DeadlineMissed, Status::Resolved) => {
            format!("cleared: {}", count("missed deadline", "missed deadlines"))
        }
        (Event::CalendarExpiring, Status::Firing) => {
            return count("calendar is running out", "calendars are running out");
        }
        (Event::CalendarExpiring, Status::Resolved) => {
            return format!("cleared: {}", count("expiring calendar", "expiring calendars"));
        }
        (Event::RunOverdue, Status::Firing) => "runs are overdue".into(),
        (Event::RunOverdue, Status::Resolved) => "cleared: no run is overdue".into(),
        (Event::NoWorker, Status::Firing) => "no worker is online".into(),
        (Event::NoWorker, Status::Resolved) => "cleared: no longer waiting for a worker".into(),
        (Event::JobInvalid, Status::Firing) => count("job is invalid", "jobs are invalid"),
        (Event::JobInvalid, Status::Resolved) => format!("cleared: {}", count("invalid job", "invalid jobs")),
        (Event::ClockDrift, Status::Firing) => count("clock drifts", "clocks drift"),
        (Event::ClockDrift, Status::Resolved) => format!("cleared: {}", count("drifting clock", "drifting clocks")),
    };
    format!("{}: {what}", group.line.as_deref().unwrap_or("services"))
}

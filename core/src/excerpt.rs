//! Quotes a user's text in an error message.

const MAX_CHARS: usize = 64;

/// `text` in backticks, cut short and with control characters escaped, so that an error stays one short line.
pub(crate) fn excerpt(text: &str) -> String {
    let mut quoted = String::from("`");
    let mut chars = text.chars();
    for c in chars.by_ref().take(MAX_CHARS) {
        if c.is_control() { quoted.extend(c.escape_default()) } else { quoted.push(c) }
    }
    quoted + if chars.next().is_some() { "…`" } else { "`" }
}

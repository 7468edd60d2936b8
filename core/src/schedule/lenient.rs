//! What Quartz and Spring take beyond their manuals, rewritten in the plain syntax that `field` reads.
//!
//! Quartz reads the start of each item of a list and ignores the rest: `THUR` is `THU`, `JAN/3` is `JAN`, and
//! `MONDAY-FRIDAY` is `MON`. An item that it refuses is left as it is, for `field` to say what is wrong.

use super::Dialect;
use super::field::{Field, Unit};

const UNITS: [Unit; 7] =
    [Unit::Second, Unit::Minute, Unit::Hour, Unit::DayOfMonth, Unit::Month, Unit::DayOfWeek, Unit::Year];
const LONG_NAMES: &str = "JANUARY FEBRUARY MARCH APRIL JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER \
                          SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY";

/// A text in plain syntax.
pub(super) struct Plain {
    pub(super) text: String,
    /// Whether something is ignored that its author probably meant.
    pub(super) is_surprising: bool,
}

impl Plain {
    fn of(text: impl Into<String>, ignored: &str) -> Self {
        Self { text: text.into(), is_surprising: !ignored.is_empty() }
    }

    fn join(parts: &[Self], separator: &str) -> Self {
        let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).filter(|text| !text.is_empty()).collect();
        Self { text: texts.join(separator), is_surprising: parts.iter().any(|part| part.is_surprising) }
    }
}

/// An expression as Quartz reads it.
pub(super) fn quartz(text: &str) -> Plain {
    let fields = text.split_whitespace().enumerate().map(|(index, text)| {
        let plain = UNITS.get(index).map(|&unit| field(Field { unit, dialect: Dialect::Quartz, text }));
        plain.filter(|plain| !plain.text.is_empty()).unwrap_or_else(|| Plain::of(text, ""))
    });
    Plain::join(&fields.collect::<Vec<_>>(), " ")
}

/// An expression as Spring reads it, whose numbers may have a plus sign.
pub(super) fn spring(text: &str) -> String {
    let is_sign = |at: usize| {
        !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*')
            && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    text.char_indices().filter(|(at, c)| *c != '+' || !is_sign(*at)).map(|(_, c)| c).collect()
}

fn field(field: Field<'_>) -> Plain {
    let list = field.text.to_ascii_uppercase();
    let items = list.split(',').map(|text| item(field, text).unwrap_or_else(|| Plain::of(text, "")));
    let all = Plain::join(&items.collect::<Vec<_>>(), ",");
    let items: Vec<&str> = all.text.split(',').collect();
    if items.len() > 1 && items.contains(&"?") {
        return Plain::of("?", &list);
    }
    // One `#` in a list applies to its earliest weekday, and the other weekdays count for nothing.
    let nths: Vec<_> = items.iter().filter_map(|item| item.split_once('#')).collect();
    if let (Unit::DayOfWeek, [(_, nth)], 2..) = (field.unit, &nths[..], items.len()) {
        let earliest = |item: &&str| field.expand(item.split('#').next()?).ok()?.min();
        if let Some(Some(day)) = items.iter().map(earliest).min() {
            return Plain::of(format!("{day}#{nth}"), &list);
        }
    }
    all
}

fn item(field: Field<'_>, text: &str) -> Option<Plain> {
    if let Some((first, rest)) = leading_number(text) {
        return numbers(field, first, rest);
    }
    let (head, rest) = text.split_at_checked(1)?;
    match (head, text.split_once('/')) {
        (_, Some((all @ ("*" | ""), step))) => match step.parse::<i32>().ok()? {
            step @ 1.. => Some(Plain::of(format!("{all}/{step}"), "")),
            _ => Some(Plain::of("*", "")),
        },
        ("*", _) => Some(Plain::of(head, rest)),
        ("?", _) if rest.len() <= 1 => Some(Plain::of(head, rest)),
        ("L", _) => None,
        _ => names(field, text),
    }
}

fn names(field: Field<'_>, text: &str) -> Option<Plain> {
    let is_weekday = field.unit == Unit::DayOfWeek;
    let (length, last_name) = match text.as_bytes().get(3) {
        Some(b'#') if is_weekday => return None,
        Some(b'L') if is_weekday => (4, text),
        Some(b'-') => (7, text.get(4..)?),
        _ => (3, text),
    };
    let (read, ignored) = text.split_at_checked(length)?;
    let is_long_name = LONG_NAMES.split(' ').any(|name| name.starts_with(last_name));
    Some(Plain::of(read, if is_long_name { "" } else { ignored }))
}

/// An item that starts with the number `first`.
fn numbers(field: Field<'_>, first: u32, rest: &str) -> Option<Plain> {
    let (last, step, ignored) = match rest.split_at_checked(1) {
        Some(("#", _)) => return None,
        Some((mark @ ("L" | "W"), ignored)) => return Some(Plain::of(format!("{first}{mark}"), ignored)),
        Some(("-", rest)) => {
            let (last, rest) = leading_number(rest)?;
            let (step, ignored) = rest.strip_prefix('/').map_or(Some((1, rest)), leading_number)?;
            (Some(last), step, ignored)
        }
        Some(("/", rest)) => {
            let (step, ignored) = leading_number(rest)?;
            // After a step of one digit, Quartz ignores nothing.
            (ignored.is_empty() || rest.len() - ignored.len() > 1).then_some((None, step, ignored))?
        }
        _ => (None, 0, rest),
    };
    let (min, max) = field.bounds();
    let (first, last) = match field.unit {
        // Any year may be named, and those that never come count for nothing.
        Unit::Year if last.is_none_or(|last| first <= last) => {
            let mut years = (first..=last.unwrap_or(max).min(max)).step_by(step.max(1) as usize);
            match years.find(|year| *year >= min).filter(|year| step > 0 || *year == first) {
                Some(first) => (first, last.map(|last| last.min(max))),
                None => return Some(Plain::of("", ignored)),
            }
        }
        _ if last.is_some_and(|last| last > max) => return None,
        _ => (first, last.map(|last| if last < min { max } else { last })),
    };
    let text = match (last, step) {
        (_, 0) => first.to_string(),
        (None, _) => format!("{first}/{step}"),
        (Some(last), 1) => format!("{first}-{last}"),
        (Some(last), _) => format!("{first}-{last}/{step}"),
    };
    Some(Plain::of(text, ignored))
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

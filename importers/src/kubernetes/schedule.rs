//! Reads a schedule as Kubernetes' parser, robfig/cron 3, does, and writes one that fires alike in the `unix` dialect.

use chrono::TimeDelta;
use tickline_core::duration;

/// A field's name, its bounds, and the names of its values from the lowest.
struct Unit(&'static str, i64, i64, &'static str);

const UNITS: [Unit; 5] = [
    Unit("minute", 0, 59, ""),
    Unit("hour", 0, 23, ""),
    Unit("day-of-month", 1, 31, ""),
    Unit("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Unit("day-of-week", 0, 6, "sun mon tue wed thu fri sat"),
];
const DAY: usize = 2;
const WEEKDAY: usize = 4;
const DESCRIPTORS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// The zone that `TZ=` or `CRON_TZ=` names, and the rest.
pub(super) fn split_zone(text: &str) -> (Option<&str>, &str) {
    let prefixed = text.strip_prefix("TZ=").or_else(|| text.strip_prefix("CRON_TZ="));
    match prefixed.and_then(|rest| rest.split_once(' ')) {
        Some((zone, rest)) => (Some(if zone.is_empty() { "UTC" } else { zone }), rest.trim()),
        None => (None, text),
    }
}

/// Keeps as much of the text as it can. The error says why Kubernetes would not run it either.
pub(super) fn translate(text: &str) -> Result<String, String> {
    if DESCRIPTORS.contains(&text) {
        return Ok(text.to_owned());
    } else if let Some(written) = text.strip_prefix("@every ") {
        let seconds = whole_seconds(written).ok_or("@every takes a duration in h, m and s, such as 1h30m")?;
        let period = TimeDelta::seconds(seconds.max(1));
        let is_alike = duration::parse(written).is_ok_and(|ours| ours == period);
        return Ok(if is_alike { text.to_owned() } else { format!("@every {}", duration::format(period)) });
    } else if text.starts_with('@') {
        return Err(format!("it knows only @every and {}", DESCRIPTORS.join(", ")));
    }
    let texts: Vec<&str> = text.split_whitespace().collect();
    if texts.len() != UNITS.len() {
        return Err(format!("it has {} fields, and needs five", texts.len()));
    }
    let fields = texts.iter().zip(&UNITS).map(|(text, unit)| unit.items(text)).collect::<Result<Vec<_>, _>>()?;

    // A day must match both day fields if one has a star with no step, anywhere in its list. Unix cron asks instead
    // whether one starts with a star, whatever follows.
    let is_open = |index: usize| fields[index].iter().any(|item| item == "*");
    let either_suffices = !is_open(DAY) && !is_open(WEEKDAY);
    let written = fields.iter().zip(&UNITS).enumerate().map(|(index, (items, Unit(_, min, max, _)))| match index {
        _ if is_open(index) => "*".to_owned(),
        DAY | WEEKDAY if either_suffices => items.join(",").replace('*', &format!("{min}-{max}")),
        _ => items.join(","),
    });
    Ok(written.collect::<Vec<_>>().join(" "))
}

impl Unit {
    fn items(&self, field: &str) -> Result<Vec<String>, String> {
        let Self(name, min, max, _) = self;
        let items = field.split(',').filter(|item| !item.is_empty()).map(|item| self.item(item));
        items.collect::<Option<Vec<_>>>().filter(|items| !items.is_empty()).ok_or_else(|| {
            format!("the {name} field takes values from {min} to {max}, rising ranges, lists and steps from 1")
        })
    }

    fn item(&self, item: &str) -> Option<String> {
        let Self(_, _, max, names) = *self;
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step.parse::<i64>().ok().filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let by = step.map(|step| format!("/{}", step.min(u32::MAX.into()))).unwrap_or_default();
        match range.split('-').collect::<Vec<_>>()[..] {
            ["*" | "?", ..] => Some(if step.unwrap_or(1) == 1 { "*".into() } else { format!("*{by}") }),
            // Its week ends at 6, and unix cron's at a second Sunday, 7.
            [first] if step.is_some() && names.starts_with("sun") => {
                Some(format!("{}-{max}{by}", self.value(first)?.1))
            }
            [first] => Some(format!("{}{by}", self.value(first)?.1)),
            [first, last] => {
                let (first, last) = (self.value(first)?, self.value(last)?);
                (first.0 <= last.0).then(|| format!("{}-{}{by}", first.1, last.1))
            }
            _ => None,
        }
    }

    /// The number, and how to write it.
    fn value<'a>(&self, text: &'a str) -> Option<(i64, &'a str)> {
        let Self(_, min, max, names) = *self;
        let named = (min..).zip(names.split_whitespace()).find(|(_, name)| name.eq_ignore_ascii_case(text));
        let number = named.map(|(number, _)| number).or_else(|| text.parse().ok())?;
        (min..=max).contains(&number).then(|| (number, text.trim_start_matches('+')))
    }
}

/// A duration as Go writes it, such as `1.5h` or `1m30s500ms`, rounded towards zero.
fn whole_seconds(text: &str) -> Option<i64> {
    const SECOND: i128 = 1_000_000_000;
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut nanoseconds: i128 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c))?);
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3_600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let part = digits.checked_mul(unit)? / 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
        nanoseconds = nanoseconds.checked_add(part).filter(|sum| *sum <= i64::MAX.into())?;
        if after.is_empty() {
            return i64::try_from(if text.starts_with('-') { -nanoseconds } else { nanoseconds } / SECOND).ok();
        }
        rest = after;
    }
}

//! Turns a TOML value into what its column holds.

use chrono::{DateTime, NaiveDate};
use tickline_core::column::{Cell, Column, Shape};
use toml::de::{DeInteger, DeValue};

use crate::{WEEKDAYS, json_string, name_list};

pub(crate) fn cell(column: &Column, value: &DeValue<'_>) -> Result<Cell, String> {
    let name = column.name;
    let wrong = |wanted: &str| format!("{name} must be {wanted}, but its type is {}", value.type_str());
    match (column.shape, value) {
        (Shape::Weekdays, _) => weekdays(value).map(Cell::Text),
        (Shape::Names, DeValue::Array(_)) => Ok(Cell::Text(name_list(&strings(name, value)?))),
        (Shape::Choice(_), DeValue::String(word)) => Ok(Cell::Text(word.to_ascii_lowercase())),
        (Shape::Number(..) | Shape::Millis, DeValue::Integer(number)) => {
            let number = integer(number).and_then(|number| i64::try_from(number).ok());
            number.map(Cell::Number).ok_or_else(|| format!("{name} is too large"))
        }
        (Shape::Number(..) | Shape::Millis, _) => Err(wrong("a whole number without quotes")),
        (Shape::Flag, DeValue::Boolean(flag)) => Ok(Cell::Flag(*flag)),
        (Shape::Flag, _) => Err(wrong("true or false without quotes")),
        (Shape::Instant, _) => {
            let at = moment(value).and_then(|text| DateTime::parse_from_rfc3339(&text).ok());
            let unclear = || format!("{name} must be a time with its offset, such as 2027-03-01T09:00:00+08:00");
            at.map(|at| Cell::Instant(at.to_utc())).ok_or_else(unclear)
        }
        (Shape::Date, _) => {
            // A year of fewer digits would be read as one in antiquity.
            let whole = moment(value).filter(|text| text.find('-') == Some(4));
            let day = whole.and_then(|text| text.parse::<NaiveDate>().ok());
            day.map(Cell::Date).ok_or_else(|| format!("{name} must be a date such as 2027-12-31"))
        }
        (_, DeValue::String(text)) => Ok(Cell::Text(text.to_string())),
        (Shape::Json, _) => json(value).map(Cell::Text),
        (Shape::Duration, _) => Err(wrong("a duration in quotes, such as \"30s\"")),
        _ => Err(wrong("text in quotes")),
    }
}

/// A date or a time, with or without quotes.
fn moment(value: &DeValue<'_>) -> Option<String> {
    let Some(mut moment) = value.as_datetime().copied() else { return value.as_str().map(str::to_owned) };
    if let Some(time) = &mut moment.time {
        time.second.get_or_insert(0);
    }
    Some(moment.to_string())
}

fn integer(number: &DeInteger<'_>) -> Option<i128> {
    i128::from_str_radix(number.as_str(), number.radix()).ok()
}

pub(crate) fn strings(key: &str, value: &DeValue<'_>) -> Result<Vec<String>, String> {
    let items = value.as_array().map(|items| items.iter().map(|item| item.get_ref().as_str().map(str::to_owned)));
    items.and_then(Iterator::collect).ok_or_else(|| format!("{key} must be a list of names in quotes"))
}

/// In the order in which MySQL gives them back.
fn weekdays(value: &DeValue<'_>) -> Result<String, String> {
    let given: Vec<String> = strings("weekdays", value)?.iter().map(|day| day.to_ascii_lowercase()).collect();
    if let Some(unknown) = given.iter().find(|day| !WEEKDAYS.contains(&day.as_str())) {
        return Err(format!("weekdays has `{unknown}`; allowed: {}", WEEKDAYS.join(", ")));
    }
    Ok(WEEKDAYS.into_iter().filter(|day| given.iter().any(|given| given == day)).collect::<Vec<_>>().join(","))
}

/// Keys keep the file's order, and numbers their digits.
fn json(value: &DeValue<'_>) -> Result<String, String> {
    Ok(match value {
        DeValue::String(text) => json_string(text),
        DeValue::Integer(number) => integer(number).ok_or("payload has a number that is too large")?.to_string(),
        DeValue::Float(number) if number.as_str().contains('n') => {
            return Err(format!("payload has {}, which JSON cannot hold", number.as_str()));
        }
        DeValue::Float(number) => number.as_str().trim_start_matches('+').to_owned(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(moment) => json_string(&moment.to_string()),
        DeValue::Array(items) => {
            let items: Result<Vec<String>, String> = items.iter().map(|item| json(item.get_ref())).collect();
            format!("[{}]", items?.join(", "))
        }
        DeValue::Table(table) => {
            let mut pairs: Vec<_> = table.iter().collect();
            pairs.sort_by_key(|(key, _)| key.span().start);
            let pairs = pairs
                .into_iter()
                .map(|(key, item)| json(item.get_ref()).map(|item| format!("{}: {item}", json_string(key.get_ref()))));
            format!("{{{}}}", pairs.collect::<Result<Vec<_>, _>>()?.join(", "))
        }
    })
}

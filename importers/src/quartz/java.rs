//! What Quartz keeps in BLOBs: job data and calendars. Nothing in them is executed.

mod stream;

use chrono::{Datelike, NaiveDate, NaiveTime};
use serde_json::Value as Json;
use tickline_core::Time;
use tickline_schemas::limits::cut_text;

use self::stream::{MAGIC, Object, Value};

/// Each of many members repeats the path of its owner.
const PATH_BYTES: usize = 200;

/// A `JobDataMap`, serialized or as properties. An entry whose value has no JSON form is `None`.
///
/// `lost` gains the path of each such entry, and of each such field of a bean.
pub fn job_data(blob: &[u8], lost: &mut Vec<String>) -> Option<Vec<(String, Option<Json>)>> {
    if !blob.starts_with(&MAGIC) {
        return Some(properties(blob)?.into_iter().map(|(key, value)| (key, Some(value.into()))).collect());
    }
    let value = Value::read(blob)?;
    if matches!(value, Value::Null) {
        return Some(Vec::new());
    }
    let entries = entries(value.object()?.fields.get("map")?.object()?)?;
    Some(entries.into_iter().map(|(key, value)| (key.to_owned(), member(key.to_owned(), value, lost))).collect())
}

/// A `HashMap` writes each key and then its value.
fn entries(map: &Object) -> Option<Vec<(&str, &Value)>> {
    map.written.first()?.objects.chunks(2).map(|pair| Some((pair[0].text()?, pair.get(1)?))).collect()
}

/// The elements of a list or a set.
fn elements(object: &Object) -> Option<&[Value]> {
    let written = &object.written.first()?.objects;
    match object.class.strip_prefix("java.util.")? {
        "ArrayList" | "LinkedList" | "HashSet" | "LinkedHashSet" => Some(written),
        // It starts with its comparator.
        "TreeSet" => written.get(1..),
        _ => None,
    }
}

fn date_millis(date: &Object) -> Option<i64> {
    // A `Timestamp` keeps its fraction of a second apart.
    let nanos = date.fields.get("nanos").and_then(|nanos| nanos.primitive()?.as_i64()).unwrap_or(0);
    i64::from_be_bytes(*date.written.first()?.bytes.first_chunk()?).checked_add(nanos / 1_000_000)
}

/// The value at `path`, which is added to `lost` if it has no JSON form.
fn member(path: String, value: &Value, lost: &mut Vec<String>) -> Option<Json> {
    let path = cut_text(path, PATH_BYTES);
    let json = json(&path, value, lost);
    lost.extend(json.is_none().then_some(path));
    json
}

fn json(path: &str, value: &Value, lost: &mut Vec<String>) -> Option<Json> {
    let object = match value {
        Value::Null => return Some(Json::Null),
        Value::Text(text) => return Some((**text).into()),
        Value::Primitive(json) => return Some(json.clone()),
        Value::Array(items) => return items.iter().map(|item| json(path, item, lost)).collect(),
        Value::Object(object) => object,
        Value::Description(_) | Value::Opaque => return None,
    };
    let members = match object.class.as_str() {
        "java.util.HashMap" | "java.util.LinkedHashMap" => entries(object)?,
        "java.util.Date" | "java.sql.Date" | "java.sql.Timestamp" => return date_millis(object).map(Json::from),
        "java.time.Ser" => return java_time(&object.written.first()?.bytes),
        class if class.starts_with("java.lang.") => return object.fields.get("value")?.primitive().cloned(),
        class if ["java.", "javax.", "sun."].iter().any(|platform| class.starts_with(platform)) => {
            return elements(object)?.iter().map(|item| json(path, item, lost)).collect();
        }
        // An application's class that writes itself in a way of its own.
        _ if object.written.iter().any(|own| !own.bytes.is_empty() || !own.objects.is_empty()) => return None,
        _ => object.fields.iter().map(|(name, value)| (name.as_str(), value)).collect(),
    };
    let kept = |(name, value): (&str, _)| Some((name.to_owned(), member(format!("{path}.{name}"), value, lost)?));
    Some(Json::Object(members.into_iter().filter_map(kept).collect()))
}

/// An `Instant` in milliseconds; a `LocalDate` or a `LocalDateTime` as ISO 8601. The first byte tells which it is.
fn java_time(written: &[u8]) -> Option<Json> {
    let (kind, rest) = written.split_first().filter(|(kind, _)| [2, 3, 5].contains(*kind))?;
    if *kind == 2 {
        let (seconds, nanos) = rest.split_first_chunk()?;
        let millis = i32::from_be_bytes(*nanos.first_chunk()?) / 1_000_000;
        return Some(i64::from_be_bytes(*seconds).checked_mul(1_000)?.checked_add(millis.into())?.into());
    }
    let (year, [month, day, time @ ..]) = rest.split_first_chunk()? else { return None };
    let date = NaiveDate::from_ymd_opt(i32::from_be_bytes(*year), (*month).into(), (*day).into())?;
    if *kind == 3 {
        return Some(date.to_string().into());
    }
    // A time ends at its last part that is not zero, whose bits are then inverted.
    let part = |index| time.get(index).map_or(0, |part: &u8| u32::from(if *part > 127 { !part } else { *part }));
    let nanos = time.get(3..).and_then(<[u8]>::first_chunk).map_or(0, |nanos| u32::from_be_bytes(*nanos));
    Some(format!("{date}T{}", NaiveTime::from_hms_nano_opt(part(0), part(1), part(2), nanos)?).into())
}

/// What `Properties.store` writes: one `key=value` a line, in ASCII with backslash escapes.
fn properties(blob: &[u8]) -> Option<Vec<(String, String)>> {
    let lines = str::from_utf8(blob).ok()?.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(property).collect()
}

fn property(line: &str) -> Option<(String, String)> {
    let (mut key, mut units, mut chars) = (None, Vec::<u16>::new(), line.chars());
    while let Some(c) = chars.next() {
        let c = match c {
            '=' if key.is_none() => {
                key = Some(std::mem::take(&mut units));
                continue;
            }
            '\\' => match chars.next()? {
                'u' => {
                    units.push(u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok()?);
                    continue;
                }
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'f' => '\u{c}',
                c => c,
            },
            c => c,
        };
        units.extend(c.encode_utf16(&mut [0; 2]).iter());
    }
    Some((String::from_utf16(&key?).ok()?, String::from_utf16(&units).ok()?))
}

/// What a chain of `HolidayCalendar`s and `WeeklyCalendar`s excludes.
#[derive(Default)]
pub struct Exclusions {
    /// Monday is first.
    pub weekdays: [bool; 7],
    /// The start of each holiday, but for those in years that no calendar can hold.
    pub holidays: Vec<Time>,
    /// `None` is the JVM's.
    pub zone: Option<String>,
}

/// `None` for a chain with any other kind of calendar.
pub fn exclusions(blob: &[u8]) -> Option<Exclusions> {
    let (value, mut found) = (Value::read(blob)?, Exclusions::default());
    let mut next = Some(value.object()?);
    while let Some(Object { class, fields, .. }) = next {
        match class.strip_prefix("org.quartz.impl.calendar.")? {
            "HolidayCalendar" => {
                for date in elements(fields.get("dates")?.object()?)? {
                    let start = Time::from_timestamp_millis(date_millis(date.object()?)?);
                    found.holidays.extend(start.filter(|start| (1001..9999).contains(&start.year())));
                }
            }
            "WeeklyCalendar" => {
                // Java counts from Sunday = 1.
                let Value::Array(days) = fields.get("excludeDays")? else { return None };
                for (index, excluded) in found.weekdays.iter_mut().enumerate() {
                    *excluded |= days.get((index + 1) % 7 + 1)?.primitive()?.as_bool()?;
                }
            }
            _ => return None,
        }
        let zone = fields.get("timeZone").and_then(|zone| zone.object()?.fields.get("ID")?.text());
        found.zone = found.zone.or(zone.map(str::to_owned));
        next = fields.get("baseCalendar").and_then(Value::object);
    }
    Some(found)
}

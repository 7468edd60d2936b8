//! What Quartz keeps in BLOBs: job data and calendars. Nothing in them is executed.

use chrono::{NaiveDate, NaiveTime};
use jaded::{Content, ObjectData, Parser, PrimitiveType, Value};
use serde_json::Value as Json;

const MAGIC: [u8; 2] = [0xac, 0xed];

/// A `JobDataMap`, serialized or as properties. An entry whose value has no JSON form is `None`.
///
/// `lost` gains the path of each such entry, and of each such field of a bean.
pub(super) fn job_data(blob: &[u8], lost: &mut Vec<String>) -> Option<Vec<(String, Option<Json>)>> {
    if !blob.starts_with(&MAGIC) {
        return Some(properties(blob)?.into_iter().map(|(key, value)| (key, Some(value.into()))).collect());
    }
    let value = parse(blob)?;
    if value.is_null() {
        return Some(Vec::new());
    }
    let map = value.object_data()?.get_field("map")?.object_data()?;
    Some(entries(map)?.into_iter().map(|(key, value)| (key.to_owned(), member(key, value, lost))).collect())
}

fn parse(blob: &[u8]) -> Option<Value> {
    let Content::Object(value) = Parser::new(blob).ok()?.read().ok()? else { return None };
    Some(value)
}

/// A `HashMap` writes its capacity and its size, then each key and value.
fn entries(map: &ObjectData) -> Option<Vec<(&str, &Value)>> {
    let mut written = map.get_annotation(0)?;
    written.read_i32().ok()?;
    let size = written.read_i32().ok()?;
    (0..size).map(|_| Some((written.read_object().ok()?.string()?, written.read_object().ok()?))).collect()
}

/// The elements of a list or a set, each of which writes a few numbers first.
fn elements(object: &ObjectData) -> Option<Vec<&Value>> {
    let mut written = object.get_annotation(0)?;
    match object.class_name() {
        // A `TreeSet` starts with its comparator, and the reader passes over an object that comes first.
        "java.util.ArrayList" | "java.util.LinkedList" | "java.util.TreeSet" => {}
        "java.util.HashSet" | "java.util.LinkedHashSet" => _ = written.read_i64().ok()?,
        _ => return None,
    }
    let size = written.read_i32().ok()?;
    (0..size).map(|_| written.read_object().ok()).collect()
}

fn date_millis(date: &ObjectData) -> Option<i64> {
    // A `Timestamp` keeps its fraction of a second apart.
    let nanos = date.get_field_as::<i32>("nanos").unwrap_or(0);
    date.get_annotation(0)?.read_i64().ok()?.checked_add((nanos / 1_000_000).into())
}

/// The value at `path`, which is added to `lost` if it has no JSON form.
fn member(path: &str, value: &Value, lost: &mut Vec<String>) -> Option<Json> {
    let json = json(path, value, lost);
    lost.extend(json.is_none().then(|| path.to_owned()));
    json
}

fn json(path: &str, value: &Value, lost: &mut Vec<String>) -> Option<Json> {
    let object = match value {
        Value::Null => return Some(Json::Null),
        Value::JavaString(text) | Value::Enum(_, text) => return Some(text.as_str().into()),
        Value::Primitive(value) => return primitive(value),
        Value::PrimitiveArray(items) => return items.iter().map(primitive).collect(),
        Value::Array(items) => return items.iter().map(|item| json(path, item, lost)).collect(),
        Value::Object(object) => object,
        Value::Class(_) | Value::Loop(_) => return None,
    };
    let members = match object.class_name() {
        "java.util.HashMap" | "java.util.LinkedHashMap" => {
            entries(object)?.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
        }
        "java.util.Date" | "java.sql.Date" | "java.sql.Timestamp" => return date_millis(object).map(Json::from),
        "java.time.Ser" => return java_time(object),
        class if class.starts_with("java.lang.") => return primitive(object.get_field("value")?.primitive()?),
        class if ["java.", "javax.", "sun."].iter().any(|platform| class.starts_with(platform)) => {
            return elements(object)?.into_iter().map(|item| json(path, item, lost)).collect();
        }
        _ => bean_fields(object)?,
    };
    let kept =
        |(name, value): (String, &Value)| member(&format!("{path}.{name}"), value, lost).map(|json| (name, json));
    Some(Json::Object(members.into_iter().filter_map(kept).collect()))
}

/// The fields of an application's class, unless that writes itself in a way of its own.
fn bean_fields(bean: &ObjectData) -> Option<Vec<(String, &Value)>> {
    // The reader shows the names of the fields only to a serializer.
    let shown = serde_json::to_value(bean).ok().filter(|_| bean.annotation_count() == 0)?;
    shown.get("fields")?.as_object()?.keys().map(|name| Some((name.clone(), bean.get_field(name)?))).collect()
}

/// An `Instant` in milliseconds; a `LocalDate` or a `LocalDateTime` as ISO 8601. The first byte tells which it is.
fn java_time(object: &ObjectData) -> Option<Json> {
    let mut written = object.get_annotation(0)?;
    let kind = written.read_u8().ok().filter(|kind| [2, 3, 5].contains(kind))?;
    if kind == 2 {
        let (seconds, nanos) = (written.read_i64().ok()?, written.read_i32().ok()?);
        return Some(seconds.checked_mul(1_000)?.checked_add((nanos / 1_000_000).into())?.into());
    }
    let (year, month, day) = (written.read_i32().ok()?, written.read_u8().ok()?, written.read_u8().ok()?);
    let date = NaiveDate::from_ymd_opt(year, month.into(), day.into())?;
    if kind == 3 {
        return Some(date.to_string().into());
    }
    // A time ends at its last part that is not zero, whose bits are then inverted.
    let mut part = || written.read_u8().map_or(0, |part| u32::from(if part > 127 { !part } else { part }));
    let (hour, minute, second) = (part(), part(), part());
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, written.read_i32().unwrap_or(0).cast_unsigned())?;
    Some(format!("{date}T{time}").into())
}

fn primitive(value: &PrimitiveType) -> Option<Json> {
    Some(match *value {
        PrimitiveType::Boolean(flag) => flag.into(),
        PrimitiveType::Char(letter) => letter.to_string().into(),
        PrimitiveType::Byte(number) => number.cast_signed().into(),
        PrimitiveType::Short(number) => number.into(),
        PrimitiveType::Int(number) => number.into(),
        PrimitiveType::Long(number) => number.into(),
        PrimitiveType::Float(number) => serde_json::Number::from_f64(number.to_string().parse().ok()?)?.into(),
        PrimitiveType::Double(number) => serde_json::Number::from_f64(number)?.into(),
    })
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
pub(super) struct Exclusions {
    /// Monday is first.
    pub(super) weekdays: [bool; 7],
    /// The start of each holiday, in milliseconds.
    pub(super) holidays: Vec<i64>,
    /// `None` is the JVM's.
    pub(super) zone: Option<String>,
}

/// `None` for a chain with any other kind of calendar.
pub(super) fn exclusions(blob: &[u8]) -> Option<Exclusions> {
    let (value, mut found) = (parse(blob)?, Exclusions::default());
    let mut next = Some(value.object_data()?);
    while let Some(calendar) = next {
        match calendar.class_name().strip_prefix("org.quartz.impl.calendar.")? {
            "HolidayCalendar" => {
                for date in elements(calendar.get_field("dates")?.object_data()?)? {
                    found.holidays.push(date_millis(date.object_data()?)?);
                }
            }
            "WeeklyCalendar" => {
                // Java counts from Sunday = 1.
                let days = calendar.get_field("excludeDays")?.primitive_array()?;
                for (index, excluded) in found.weekdays.iter_mut().enumerate() {
                    *excluded |= matches!(days.get((index + 1) % 7 + 1)?, PrimitiveType::Boolean(true));
                }
            }
            _ => return None,
        }
        let zone = calendar.get_field("timeZone").and_then(|zone| zone.object_data()?.get_field("ID")?.string());
        found.zone = found.zone.or(zone.map(str::to_owned));
        next = calendar.get_field("baseCalendar").and_then(Value::object_data);
    }
    Some(found)
}

//! The fire times of Quartz's four kinds of trigger, as schedules.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, TimeDelta, Timelike};
use tickline_core::schedule::{Zone, parse_timezone};
use tickline_core::{Time, duration};

use crate::quartz_cron;
use crate::source::Row;

/// How many jobs one daily trigger may become.
const MAX_PARTS: usize = 8;
/// Java's own short names of zones.
const JAVA_ZONES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris \
    IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia NET=Asia/Yerevan \
    NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico PST=America/Los_Angeles \
    SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// When a trigger fires.
#[derive(Default)]
pub(super) struct Timing {
    /// Together they have the trigger's fire times. With none, it fires once, at its start.
    pub(super) schedules: Vec<String>,
    pub(super) zone: Option<Zone>,
    /// Whether the schedule counts from the start, which therefore matters even when it is past.
    pub(super) is_anchored: bool,
    /// The last instant at which it may fire, in milliseconds.
    pub(super) end: Option<i64>,
    pub(super) misfire: &'static str,
    pub(super) notes: Vec<String>,
}

pub(super) enum Unfit {
    /// It goes by the zone of Quartz's JVM, which was not given.
    NeedsZone,
    Because(String),
}

/// `detail` is the trigger's row in the table of its type.
pub(super) fn timing(trigger: &Row, detail: &Row, jvm_zone: Option<&Zone>) -> Result<Timing, Unfit> {
    let end = Some(trigger.number("end_time")).filter(|end| *end > 0);
    let misfire = match trigger.number("misfire_instr") {
        -1 => "catch_up",
        2 => "skip",
        _ => "fire_once",
    };
    let mut timing = Timing { end, misfire, ..Timing::default() };
    match trigger.text("trigger_type") {
        "CRON" => Ok(Timing {
            schedules: vec![quartz_cron(detail.text("cron_expression"), &mut timing.notes)],
            zone: Some(zone(detail.text("time_zone_id"), jvm_zone)?),
            ..timing
        }),
        "SIMPLE" => Ok(simple(trigger, detail, timing)),
        "CAL_INT" => calendar_interval(trigger, detail, jvm_zone, timing),
        "DAILY_I" => daily(detail, Timing { zone: Some(jvm_zone.cloned().ok_or(Unfit::NeedsZone)?), ..timing }),
        kind => Err(Unfit::Because(format!("a trigger of type {kind} can be read only by its own Java class"))),
    }
}

/// Java also has zones such as `GMT+08:00` and `CTT`.
pub(super) fn zone(id: &str, jvm_zone: Option<&Zone>) -> Result<Zone, Unfit> {
    if id.is_empty() {
        return jvm_zone.cloned().ok_or(Unfit::NeedsZone);
    }
    let short = || JAVA_ZONES.split(' ').find_map(|pair| pair.strip_prefix(id)?.strip_prefix('=')).map(str::to_owned);
    let name = offset_zone(id).or_else(short);
    parse_timezone(name.as_deref().unwrap_or(id)).map_err(|error| Unfit::Because(error.to_string()))
}

/// Java takes `GMT+8`, `GMT+0530` and `GMT+5:30`, all east of Greenwich.
fn offset_zone(id: &str) -> Option<String> {
    let (sign, time) = id.strip_prefix("GMT")?.split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign))?;
    let run_together = || time.split_at_checked(time.len().checked_sub(2).filter(|hours| *hours > 0)?);
    let (hours, minutes) = time.split_once(':').or_else(run_together).unwrap_or((time, "00"));
    let hours: u8 = hours.parse().ok()?;
    let iana = format!("Etc/GMT{}{hours}", if sign == "+" && hours > 0 { '-' } else { '+' });
    Some(if minutes == "00" && parse_timezone(&iana).is_ok() { iana } else { format!("GMT{sign}{hours:02}:{minutes}") })
}

fn every(millis: i64) -> Vec<String> {
    vec![format!("@every {}", duration::format(TimeDelta::try_milliseconds(millis).unwrap_or_default()))]
}

fn simple(trigger: &Row, detail: &Row, mut timing: Timing) -> Timing {
    let (repeats, interval) = (detail.number("repeat_count"), detail.number("repeat_interval"));
    timing.misfire = match (trigger.number("misfire_instr"), repeats) {
        (-1, _) => "catch_up",
        (4 | 5, _) | (0, -1) => "skip",
        _ => "fire_once",
    };
    if repeats == 0 {
        return timing;
    }
    if timing.misfire == "fire_once" {
        timing.notes.push("after a misfire Quartz counts its interval anew from then; this job keeps its times".into());
    }
    let last = (repeats > 0).then(|| trigger.number("start_time").saturating_add(repeats.saturating_mul(interval)));
    // Unlike a cron trigger, this one does not fire at its end time.
    let end = timing.end.map(|end| end - 1).into_iter().chain(last).min();
    Timing { schedules: every(interval), is_anchored: true, end, ..timing }
}

fn unit_seconds(unit: &str) -> Option<i64> {
    let units = [("SECOND", 1), ("MINUTE", 60), ("HOUR", 3_600), ("DAY", 86_400), ("WEEK", 604_800)];
    units.into_iter().find(|(name, _)| *name == unit).map(|(_, seconds)| seconds)
}

fn calendar_interval(
    trigger: &Row,
    detail: &Row,
    jvm_zone: Option<&Zone>,
    mut timing: Timing,
) -> Result<Timing, Unfit> {
    let (count, unit) = (detail.number("int_prop_1"), detail.text("str_prop_1"));
    timing.end = timing.end.map(|end| end - 1);
    if let Some(seconds) = unit_seconds(unit).filter(|_| !matches!((count, unit), (1 | 7, "DAY") | (1, "WEEK"))) {
        if matches!(unit, "DAY" | "WEEK") {
            timing.notes.push("its days are counted as 24 hours each, so daylight saving moves its time of day".into());
        }
        return Ok(Timing { schedules: every(count * seconds * 1000), is_anchored: true, ..timing });
    }
    let zone = zone(detail.text("str_prop_2"), jvm_zone)?;
    let start = zone.clock_at(Time::from_timestamp_millis(trigger.number("start_time")).unwrap_or_default());
    let days = match (count, unit) {
        (1, "DAY") => "* * ?".to_owned(),
        (_, "DAY" | "WEEK") => format!("? * {}", start.weekday().to_string().to_uppercase()),
        // From a later day, Quartz falls back to a short month's last day and stays there.
        (1 | 2 | 3 | 4 | 6 | 12, "MONTH") if start.day() <= 28 => {
            format!("{} {}/{count} ?", start.day(), i64::from(start.month0()) % count + 1)
        }
        (1, "YEAR") if (start.month(), start.day()) != (2, 29) => format!("{} {} ?", start.day(), start.month()),
        _ => return Err(Unfit::Because(format!("no schedule fires every {count} {unit} from {}", start.date_naive()))),
    };
    let cron = format!("{} {} {} {days}", start.second(), start.minute(), start.hour());
    Ok(Timing { schedules: vec![cron], zone: Some(zone), ..timing })
}

/// Every so often between two times of day. Cron can say that only in parts that are each hours × minutes × seconds.
fn daily(detail: &Row, mut timing: Timing) -> Result<Timing, Unfit> {
    let step = unit_seconds(detail.text("str_prop_1")).map(|seconds| seconds * detail.number("int_prop_1"));
    let step = step.and_then(|step| usize::try_from(step).ok()).filter(|step| *step > 0);
    let bounds: Vec<u32> = detail.text("str_prop_3").split(',').filter_map(|part| part.trim().parse().ok()).collect();
    let second_of_day = |at: usize| Some(bounds.get(at)? * 3_600 + bounds.get(at + 1)? * 60 + bounds.get(at + 2)?);
    let step = step.ok_or_else(|| Unfit::Because("its interval cannot be read".into()))?;

    let mut seconds: BTreeMap<(u32, u32), BTreeSet<u32>> = BTreeMap::new();
    for time in (second_of_day(0).unwrap_or(0)..=second_of_day(3).unwrap_or(86_399)).step_by(step) {
        seconds.entry((time / 3_600, time / 60 % 60)).or_default().insert(time % 60);
    }
    let mut minutes: BTreeMap<(u32, String), BTreeSet<u32>> = BTreeMap::new();
    for ((hour, minute), seconds) in seconds {
        minutes.entry((hour, field(&seconds))).or_default().insert(minute);
    }
    let mut hours: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
    for ((hour, seconds), minutes) in minutes {
        hours.entry(format!("{seconds} {}", field(&minutes))).or_default().insert(hour);
    }
    if !(1..=MAX_PARTS).contains(&hours.len()) {
        return Err(Unfit::Because(format!("its times of day would take {} cron schedules", hours.len())));
    }
    if detail.number("long_prop_1") >= 0 {
        timing.notes.push("its repeat count is not kept: set ends_at".into());
    }
    let weekdays = Some(detail.text("str_prop_2")).filter(|days| !days.is_empty()).unwrap_or("*");
    timing.schedules = hours.iter().map(|(rest, hours)| format!("{rest} {} ? * {weekdays}", field(hours))).collect();
    Ok(timing)
}

/// A cron field that has exactly these values.
fn field(values: &BTreeSet<u32>) -> String {
    let values: Vec<u32> = values.iter().copied().collect();
    match values[..] {
        [first, second, .., last] if values.windows(2).all(|pair| pair[1] - pair[0] == second - first) => {
            if second - first == 1 { format!("{first}-{last}") } else { format!("{first}-{last}/{}", second - first) }
        }
        _ => values.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
    }
}

//! iCalendar: each event is one or more whole days, and may recur.

use std::collections::{HashMap, HashSet};

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use icalendar::parser::{self, Component, Property};
use tickline_core::schedule::{Schedule, Zone, parse_timezone};

use super::{DayKind, FileHints, Found, MAX_DAYS, quoted, words};

/// The parser recurses. An alarm in an event in a calendar is three deep.
const MAX_DEPTH: usize = 8;
/// Reading a rule can take a long search, however few days it gives.
const MAX_RULES: usize = 1_000;
const SECOND: TimeDelta = TimeDelta::seconds(1);
/// Apple's calendars mark days off and make-up days with this, and also list festivals that are neither.
const APPLE_MARK: &str = "X-APPLE-SPECIAL-DAY";

pub(super) fn read(text: &str, hints: &FileHints, found: &mut Found) -> Result<(), String> {
    let text = content_lines(text)?;
    let roots = parser::read_calendar_simple(&text).map_err(|error| {
        let line = error.input.lines().find(|line| !line.is_empty()).unwrap_or_default();
        format!("the file is not valid iCalendar at {}; export it again", quoted(line))
    })?;
    let zone = hints.timezone.as_deref().or_else(|| roots.iter().find_map(|root| value(root, "X-WR-TIMEZONE")));
    let events = roots.iter().flat_map(|root| &root.components);
    let events = Vec::from_iter(events.filter(|event| event.name.as_str().eq_ignore_ascii_case("VEVENT")));
    if events.iter().flat_map(|event| properties(event, "RRULE")).count() > MAX_RULES {
        return Err(format!("the file has over {MAX_RULES} RRULEs; export only the calendar that has the holidays"));
    }
    let has_marks = events.iter().any(|event| value(event, APPLE_MARK).is_some());
    let mut reader = Reader { hints, zone, has_marks, replaced: HashMap::new(), recurrences: 0 };
    let place =
        |index: usize, event| format!("event {} ({})", index + 1, quoted(value(event, "SUMMARY").unwrap_or_default()));
    for (index, event) in events.iter().enumerate() {
        if let Some((uid, instance)) = value(event, "UID").zip(value(event, "RECURRENCE-ID")) {
            let day = reader.local(instance).map_err(|error| format!("{}: {error}", place(index, event)))?.date();
            reader.replaced.entry(uid).or_default().push(day);
        }
    }
    for (index, event) in events.iter().enumerate() {
        let place = place(index, event);
        reader.event(event, &place, found).map_err(|error| format!("{place}: {error}"))?;
    }
    Ok(())
}

/// The calendar's unfolded lines, ended as the parser needs them.
fn content_lines(text: &str) -> Result<String, String> {
    let (text, mut lines, mut depth) = (parser::unfold(text), String::new(), 0_usize);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let name = line.split(':').next().unwrap_or_default();
        let begins = name.eq_ignore_ascii_case("BEGIN");
        if depth > 0 || begins {
            depth = depth + usize::from(begins) - usize::from(name.eq_ignore_ascii_case("END"));
            lines.extend([line, "\r\n"]);
        }
        if depth > MAX_DEPTH {
            break;
        }
    }
    (depth == 0).then_some(lines).ok_or_else(|| "the file is cut short: a BEGIN has no END; export it again".to_owned())
}

struct Reader<'a> {
    hints: &'a FileHints,
    zone: Option<&'a str>,
    has_marks: bool,
    /// By UID: the days of a recurring event that other events stand in for.
    replaced: HashMap<&'a str, Vec<NaiveDate>>,
    /// How many days all rules have given so far. Repeats and exceptions count too, which bounds the work.
    recurrences: usize,
}

impl Reader<'_> {
    fn event(&mut self, event: &Component<'_>, place: &str, found: &mut Found) -> Result<(), String> {
        let name = value(event, "SUMMARY").unwrap_or_default();
        let is_cancelled = value(event, "STATUS").is_some_and(|status| status.eq_ignore_ascii_case("CANCELLED"));
        let kind = if is_cancelled { None } else { self.kind(event, name)? };
        let Some(kind) = kind else {
            found.left_out.push(format!("{place} is {}", if is_cancelled { "cancelled" } else { "no day off" }));
            return Ok(());
        };
        let written = value(event, "DTSTART").ok_or("it has no DTSTART; give it a date")?;
        let start = self.local(written)?;
        let end = match (value(event, "DTEND"), value(event, "DURATION")) {
            (Some(end), _) => self.local(end)?,
            (None, Some(length)) => duration(length)
                .and_then(|length| start.checked_add_signed(length))
                .ok_or_else(|| format!("its DURATION {} is not one such as P3D", quoted(length)))?,
            (None, None) => start,
        };
        let is_midnight = start.time() == NaiveTime::MIN;
        let is_whole = is_midnight && (end.time() == NaiveTime::MIN || end.time() >= NaiveTime::MIN - SECOND * 60);
        if !is_whole && kind == DayKind::Holiday && self.hints.kind.is_none() {
            return Err(format!(
                "it is from {start} to {end}, which is not whole days: delete it, or give --kind holiday to take each \
                 event's days off, or --timezone if its times are midnights in another zone"
            ));
        }
        // The end is the first instant after the event.
        let extra_days = if end == start { TimeDelta::zero() } else { (end - SECOND).date() - start.date() };
        for first in self.first_days(event, start)? {
            let last = first.checked_add_signed(extra_days).unwrap_or(NaiveDate::MAX);
            found.add((first, last), kind, name, place)?;
        }
        Ok(())
    }

    /// `None` for a day that is worked as usual.
    fn kind(&self, event: &Component<'_>, name: &str) -> Result<Option<DayKind>, String> {
        // Google's calendars say `Observance` in the description's first line.
        let described = value(event, "DESCRIPTION").and_then(|text| text.lines().next());
        let categories = Vec::from_iter(values(event, "CATEGORIES"));
        let is_working = |label: &&str| words::kind_of_label(label) == Ok(DayKind::Working);
        match value(event, APPLE_MARK) {
            _ if self.hints.kind.is_some() => Ok(self.hints.kind),
            Some(mark) => words::kind_of_label(mark).map(Some),
            None if categories.iter().any(is_working) => Ok(Some(DayKind::Working)),
            None => {
                let is_marked_only =
                    self.has_marks || categories.into_iter().chain(described).any(words::is_observance);
                Ok(Some(words::kind_of_name(name)?).filter(|kind| *kind == DayKind::Working || !is_marked_only))
            }
        }
    }

    fn first_days(&mut self, event: &Component<'_>, start: NaiveDateTime) -> Result<Vec<NaiveDate>, String> {
        let days_of = |name| values(event, name).map(|text| self.local(text).map(|time| time.date()));
        let mut days = days_of("RDATE").chain([Ok(start.date())]).collect::<Result<Vec<_>, _>>()?;
        let mut excluded: HashSet<NaiveDate> = days_of("EXDATE").collect::<Result<_, _>>()?;
        for rule in properties(event, "RRULE") {
            let recurrences = self.recurrences(event, rule.val.as_str(), start)?;
            self.recurrences += recurrences.len();
            if self.recurrences > MAX_DAYS {
                return Err(format!("the file's rules give over {MAX_DAYS} days; import fewer years"));
            }
            days.extend(recurrences);
        }
        let uid = value(event, "UID").filter(|_| value(event, "RECURRENCE-ID").is_none());
        excluded.extend(uid.and_then(|uid| self.replaced.get(uid)).into_iter().flatten());
        days.retain(|day| excluded.insert(*day));
        Ok(days)
    }

    fn recurrences(&self, event: &Component<'_>, rule: &str, start: NaiveDateTime) -> Result<Vec<NaiveDate>, String> {
        let has_end = ["COUNT=", "UNTIL="].iter().any(|part| rule.to_ascii_uppercase().contains(part));
        let last_day = match self.hints.valid_until {
            _ if has_end => NaiveDate::MAX,
            last => last.ok_or("it recurs for ever: give --valid-until, the last day to expand it to")?,
        };
        // The zone matters only to an UNTIL in UTC. Outlook's names for zones are not IANA's.
        let parameters = properties(event, "DTSTART").flat_map(|start| &start.params);
        let own = parameters.filter(|parameter| parameter.key == "TZID").find_map(|parameter| parameter.val.as_ref());
        let zone = own.map(|name| name.as_str()).or(self.zone).and_then(|name| parse_timezone(name).ok());
        let zone = zone.unwrap_or_else(Zone::utc);
        let schedule = Schedule::parse_from(&format!("RRULE:{rule}"), None, &zone, Some(zone.reaches(start)))
            .map_err(|error| error.to_string().replace("the schedule's", "its").replace("starts_at", "DTSTART"))?;
        let next = |day: &NaiveDate| {
            let day_end = zone.reaches(day.succ_opt()?.and_time(NaiveTime::MIN)) - SECOND;
            Some(zone.clock_at(schedule.next_after(day_end, &zone, None)?).date_naive()).filter(|day| *day <= last_day)
        };
        Ok(std::iter::successors(Some(start.date()), next).take(MAX_DAYS + 1).collect())
    }

    /// A date, or a time on the clock of the place that the calendar is for.
    fn local(&self, text: &str) -> Result<NaiveDateTime, String> {
        let time = |text| NaiveDateTime::parse_from_str(text, "%Y%m%dT%H%M%S").ok();
        let read = match text.len() {
            8 => NaiveDate::parse_from_str(text, "%Y%m%d").ok().map(|day| day.and_time(NaiveTime::MIN)),
            15 | 16 => time(text.trim_end_matches('Z')),
            _ => None,
        };
        let read = read.ok_or_else(|| format!("{} is not a date such as 20270131; correct it", quoted(text)))?;
        match self.zone {
            _ if !text.ends_with('Z') => Ok(read),
            // Programs that know no whole days write them as midnights in UTC.
            _ if self.hints.timezone.is_none() && read.time() == NaiveTime::MIN => Ok(read),
            Some(zone) => {
                let zone = parse_timezone(zone).map_err(|error| format!("{error}; give --timezone"))?;
                Ok(zone.clock_at(read.and_utc()).naive_local())
            }
            None => Err(format!("{} is in UTC, so its day depends on the zone: give --timezone", quoted(text))),
        }
    }
}

fn properties<'a>(of: &'a Component<'a>, name: &'static str) -> impl Iterator<Item = &'a Property<'a>> {
    of.properties.iter().filter(move |property| property.name.as_str().eq_ignore_ascii_case(name))
}

fn value<'a>(of: &'a Component<'a>, name: &'static str) -> Option<&'a str> {
    properties(of, name).next().map(|property| property.val.as_str().trim())
}

/// The items of a property that may be repeated, and may be a list.
fn values<'a>(of: &'a Component<'a>, name: &'static str) -> impl Iterator<Item = &'a str> {
    properties(of, name).flat_map(|property| property.val.as_str().split(',')).map(str::trim)
}

/// Such as `P3D`, `P1W` or `PT8H30M`.
fn duration(text: &str) -> Option<TimeDelta> {
    let text = text.trim_start_matches('+').strip_prefix('P')?;
    let (days, time) = text.split_once('T').unwrap_or((text, ""));
    let days = match days.strip_suffix('W') {
        _ if days.is_empty() => 0,
        Some(weeks) => 7 * i64::from(weeks.parse::<u16>().ok()?),
        None => days.strip_suffix('D')?.parse::<u16>().ok()?.into(),
    };
    let time =
        if time.is_empty() { TimeDelta::zero() } else { tickline_core::duration::parse(&time.to_lowercase()).ok()? };
    Some(TimeDelta::days(days) + time)
}

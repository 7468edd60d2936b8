//! `tickline next`: a schedule's next fire times, offline.

pub(crate) mod calendar_flags;

use std::io::{self, Write};
use std::iter::successors;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, Utc};
use tickline_admin::client::calls::{CalendarFile, FileHints};
use tickline_core::calendar::{Calendar, weekday_bits};
use tickline_core::definition::Definition;
use tickline_core::schedule::{Dialect, Schedule, Zone, parse_timezone};
use tickline_core::timetable::{Timetable, Trigger};

use self::calendar_flags::CalendarFlags;
use crate::operate::harmless;
use crate::stderr::remark;

const MAX_COUNT: i64 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The schedule, in quotes: '0 2 * * *', '@daily', '@every 90s' or 'RRULE:FREQ=WEEKLY;BYDAY=FR'
    #[arg(value_name = "EXPR")]
    expression: String,

    /// The IANA time zone that the schedule is read in
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true)]
    timezone: String,

    /// unix, quartz or spring [default: inferred from the expression]
    #[arg(long)]
    dialect: Option<Dialect>,

    /// Show times strictly after this one: RFC 3339, or a date and time in --timezone [default: now]
    #[arg(long, value_name = "TIME")]
    after: Option<String>,

    /// How many times to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=MAX_COUNT))]
    count: u32,

    /// Print a JSON array of RFC 3339 instants in UTC
    #[arg(long)]
    json: bool,

    /// When the schedule starts, written as for --after; an RRULE and @every count from it
    #[arg(long, value_name = "TIME")]
    starts_at: Option<String>,

    /// When it stops
    #[arg(long, value_name = "TIME")]
    ends_at: Option<String>,

    /// Keep to working days, with the holidays of this iCalendar or CSV file
    #[arg(long, value_name = "FILE")]
    calendar_file: Option<PathBuf>,

    /// For an occurrence on a day off: drop it, or move it to the next or the previous working day [default: skip]
    #[arg(long, value_parser = ["skip", "next", "previous"])]
    day_off: Option<String>,

    /// Fire only on the month's nth working day; -1 is the last
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    working_day: Option<i64>,

    #[command(flatten)]
    calendar: CalendarFlags,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let zone = &parse_timezone(&args.timezone)?;
    let time = |flag, text: &Option<String>| text.as_deref().map(|text| parse_time(flag, text, zone)).transpose();
    let after = time("--after", &args.after)?.unwrap_or_else(|| chrono::SubsecRound::trunc_subsecs(Utc::now(), 3));
    let job = Definition {
        schedule: Some(args.expression.clone()),
        timezone: Some(args.timezone.clone()),
        dialect: args.dialect.map(|dialect| dialect.to_string()),
        starts_at: time("--starts-at", &args.starts_at)?,
        ends_at: time("--ends-at", &args.ends_at)?,
        day_off: args.day_off.clone(),
        working_day: args.working_day,
        ..Definition::default()
    };
    let timetable = Timetable::of(&job, calendar(&args)?.map(Into::into))
        .map_err(|fault| anyhow!(fault.text.replace("starts_at", "--starts-at")))?;
    let step = if let Trigger::FixedDelay(delay) = timetable.trigger { delay } else { TimeDelta::nanoseconds(1) };
    let next = |last: DateTime<Utc>| timetable.first_from(last + step).map(|next| next.filter(|at| at.year() <= 9999));
    let ended = |valid_until| format!("the calendar is valid until {valid_until}, and cannot tell the next time");
    let Some(first) = next(after).map_err(|expired| anyhow!(ended(expired.valid_until)))? else {
        bail!(
            "the schedule `{}` never fires after {} in {zone}: check that its day exists in its month, \
             that it is not over, and that it falls on a working day of any calendar",
            args.expression.trim(),
            rfc3339(after),
        );
    };
    if let Some(plain) = Schedule::quartz_reading(&args.expression).filter(|_| args.dialect == Some(Dialect::Quartz)) {
        remark!("note: Quartz itself reads this schedule as `{plain}`");
    }
    let (mut expired, mut left) = (None, args.count);
    let times = successors(Some(first), |last| {
        left -= 1;
        (left > 0).then(|| next(*last).map_err(|error| expired = Some(error)).ok())??
    });
    crate::stdout::write(
        |mut out| if args.json { write_json(&mut out, times) } else { write_lines(&mut out, times, zone) },
    )?;
    if let Some(expired) = expired {
        remark!("note: {}", ended(expired.valid_until));
    }
    Ok(())
}

fn calendar(args: &Args) -> anyhow::Result<Option<Calendar>> {
    let (flags, hints) = (&args.calendar, args.calendar.hints());
    if args.calendar_file.is_none() && flags.weekdays.is_none() {
        ensure!(
            args.day_off.is_none() && args.working_day.is_none() && hints.valid_until.is_none(),
            "--day-off, --working-day and --valid-until need a calendar: give --calendar-file, or \
             --weekdays mon,tue,wed,thu,fri"
        );
        return Ok(None);
    }
    let weekdays = flags.weekdays.as_ref().map_or_else(|| "mon,tue,wed,thu,fri".to_owned(), |days| days.join(","));
    let mut calendar =
        Calendar { weekdays: weekday_bits(&weekdays), name: weekdays, valid_until: hints.valid_until, days: [].into() };
    if let Some(path) = &args.calendar_file {
        let timezone = Some(args.timezone.clone()).filter(|name| name != "UTC");
        let file = CalendarFile::read(&flags.text_of(path)?, &FileHints { timezone, ..hints })?;
        file.left_out.iter().for_each(|entry| remark!("left out: {}", harmless(entry)));
        calendar.name = path.display().to_string();
        calendar.days.extend(file.days.iter().map(|day| (day.day, day.working)));
    }
    Ok(Some(calendar))
}

/// An RFC 3339 instant, or a wall-clock time in `zone`; of a repeated one, the first.
fn parse_time(flag: &str, text: &str, zone: &Zone) -> anyhow::Result<DateTime<Utc>> {
    if let Ok(instant) = DateTime::parse_from_rfc3339(text) {
        return Ok(instant.to_utc());
    }
    let local = ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R"]
        .into_iter()
        .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
        .or_else(|| text.parse::<NaiveDate>().ok().map(|date| date.and_time(NaiveTime::MIN)))
        .ok_or_else(|| {
            anyhow!("{flag} {text:?} is not a time: write 2027-03-01T09:00:00Z, '2027-03-01 09:00' or 2027-03-01")
        })?;
    let instant = Some(zone.reaches(local)).filter(|at| zone.clock_at(*at).naive_local() == local);
    instant.ok_or_else(|| {
        anyhow!("{flag} {text:?} does not exist in {zone}, whose clocks skip it: give it in UTC, ending in Z")
    })
}

fn write_json(out: &mut impl Write, times: impl Iterator<Item = DateTime<Utc>>) -> io::Result<()> {
    serde::Serializer::collect_seq(&mut serde_json::Serializer::new(&mut *out), times.map(rfc3339))?;
    writeln!(out)
}

fn write_lines(out: &mut impl Write, mut times: impl Iterator<Item = DateTime<Utc>>, zone: &Zone) -> io::Result<()> {
    times.try_for_each(|time| writeln!(out, "{}  {}", zone.clock_at(time).format("%a %F %T%.f %:z"), rfc3339(time)))
}

fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

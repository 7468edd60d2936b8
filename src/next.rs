//! `tickline next`: a schedule's next fire times, offline.

use std::io::{self, Write};
use std::iter::successors;

use anyhow::{anyhow, bail};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
use tickline_core::schedule::{Dialect, Schedule, Zone, parse_timezone};

use crate::stderr::remark;

const MAX_COUNT: i64 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The schedule, in quotes: '0 2 * * *', '@daily' or '@every 90s'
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
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let schedule = Schedule::parse(&args.expression, args.dialect)?;
    let zone = &parse_timezone(&args.timezone)?;
    let after = match &args.after {
        Some(text) => parse_time(text, zone)?,
        None => chrono::SubsecRound::trunc_subsecs(Utc::now(), 3),
    };
    let Some(first) = schedule.next_after(after, zone, None) else {
        bail!(
            "the schedule `{}` never fires after {} in {zone}: check that its day exists in its month, \
             and that its year is not past",
            args.expression.trim(),
            rfc3339(after),
        );
    };
    if let Some(plain) = Schedule::quartz_reading(&args.expression).filter(|_| args.dialect == Some(Dialect::Quartz)) {
        remark!("note: Quartz itself reads this schedule as `{plain}`");
    }
    let times = successors(Some(first), |last| schedule.next_after(*last, zone, None)).take(args.count as usize);

    crate::stdout::write(
        |mut out| if args.json { write_json(&mut out, times) } else { write_lines(&mut out, times, zone) },
    )
}

/// An RFC 3339 instant, or a wall-clock time in `zone`; of a repeated one, the first.
fn parse_time(text: &str, zone: &Zone) -> anyhow::Result<DateTime<Utc>> {
    if let Ok(instant) = DateTime::parse_from_rfc3339(text) {
        return Ok(instant.to_utc());
    }
    let local = ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R"]
        .into_iter()
        .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
        .or_else(|| text.parse::<NaiveDate>().ok().map(|date| date.and_time(NaiveTime::MIN)))
        .ok_or_else(|| {
            anyhow!("--after {text:?} is not a time: write 2027-03-01T09:00:00Z, '2027-03-01 09:00' or 2027-03-01")
        })?;
    let instant = Some(zone.reaches(local)).filter(|at| zone.clock_at(*at).naive_local() == local);
    instant.ok_or_else(|| {
        anyhow!("--after {text:?} does not exist in {zone}, whose clocks skip it: give it in UTC, ending in Z")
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

//! `tickline calendar`.

use std::path::PathBuf;

use anyhow::Result;
use chrono::NaiveDate;
use tickline_admin::client::calls::{self, CalendarImport, CalendarImported, FileHints};
use tickline_store::admin::{CalendarDay, CalendarEntry};

use super::print::{self, columns, harmless};
use super::session::{Limit, Session};
use crate::next::calendar_flags::CalendarFlags;
use crate::stderr::remark;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List calendars, with a warning for each that is in use and runs out within 30 days
    List,
    /// Show a calendar and its days
    Show {
        /// The calendar's name
        name: String,
    },
    /// Add holidays and make-up working days from an iCalendar or CSV file
    Import(Import),
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// The calendar, which is created if need be
    name: String,
    /// The file, or - for standard input
    file: PathBuf,
    /// Also delete the calendar's days that the file lacks
    #[arg(long)]
    replace: bool,
    /// Show the file's days and what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The IANA zone for events whose times are in UTC [default: the file's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    #[command(flatten)]
    flags: CalendarFlags,
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::List => {
            let columns = columns!(CalendarEntry: name, weekdays, valid_until, warning, description);
            session.list(calls::calendars(), &Limit::NONE, columns).await
        }
        Verb::Show { name } => {
            let reply = session.api.send(calls::calendar(&name)).await?;
            if session.json {
                return print::line(&reply.json);
            }
            print::record(&serde_json::to_string(&reply.value.entry)?)?;
            print::line("")?;
            print_days(&reply.value.days)
        }
        Verb::Import(args) => import(session, args).await,
    }
}

async fn import(session: &Session, Import { name, file, replace, dry_run, timezone, flags }: Import) -> Result<()> {
    let (text, FileHints { date_order, date_column, kind, valid_until, .. }) = (flags.text_of(&file)?, flags.hints());
    let weekdays = flags.weekdays;
    let import =
        CalendarImport { text, replace, dry_run, valid_until, weekdays, date_order, date_column, kind, timezone };
    let reply = session.api.send(calls::import_calendar(&name, import)).await?;
    let CalendarImported { created, valid_until, days, left_out, added, changed, removed, invalidated, .. } =
        &reply.value;
    if dry_run && !session.json {
        print_days(days)?;
    }
    let verb = match (dry_run, created) {
        (true, true) => "would create",
        (true, false) => "would update",
        (false, true) => "created",
        (false, false) => "updated",
    };
    session.say(&reply, &format!("{verb} calendar {name}: {added} added, {changed} changed, {removed} removed"))?;
    left_out.iter().for_each(|entry| remark!("left out: {}", harmless(entry)));
    if let Some(note) = note_on_end(*valid_until, days) {
        remark!("note: {note}");
    }
    if let Some(invalidated) = invalidated {
        remark!("warning: {}", harmless(&invalidated.to_string()));
    }
    Ok(())
}

fn note_on_end(valid_until: Option<NaiveDate>, days: &[CalendarDay]) -> Option<String> {
    let last = days.last()?.day;
    match valid_until {
        None => Some(format!(
            "the calendar has no valid_until, so after its last holiday it goes by the weekday alone, with no warning; \
             give --valid-until {}",
            last.format("%Y-12-31")
        )),
        Some(end) => {
            (end < last).then(|| format!("the days after {end} do not count until --valid-until reaches them"))
        }
    }
}

fn print_days(days: &[CalendarDay]) -> Result<()> {
    let row = |CalendarDay { day, working, description }: &CalendarDay| {
        let name = harmless(description.as_deref().unwrap_or("-")).replace(['\n', '\t'], " ");
        vec![day.format("%F %a").to_string(), if *working { "working" } else { "holiday" }.to_owned(), name]
    };
    let header = ["DAY", "KIND", "DESCRIPTION"].map(str::to_owned).to_vec();
    print::aligned(&std::iter::once(header).chain(days.iter().map(row)).collect::<Vec<_>>())
}

//! Quartz's JDBC job store. Each trigger becomes a job, whose handler is named after the job's class.

pub mod java;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail};
use chrono::{TimeDelta, Utc};
use tickline_core::Time;
use tickline_core::check::storable;
use tickline_core::schedule::Zone;
use tickline_jobfile::WEEKDAYS;
use tickline_store::declared::{Cell, Record, Table};

use self::triggers::{Timing, Unfit, timing, zone};
use crate::source::{Row, Source};
use crate::{Draft, slug};

const NEEDS_ZONE: &str =
    "goes by the zone of Quartz's JVM, which is not stored; give it, as in --timezone Asia/Shanghai";
/// That of a trigger which was given none.
const USUAL_PRIORITY: i64 = 5;

/// A scheduler's name, and a group and a name in it.
type Key<'a> = [&'a str; 3];

fn job_key(row: &Row) -> Key<'_> {
    ["sched_name", "job_group", "job_name"].map(|column| row.text(column))
}

fn trigger_key(row: &Row) -> Key<'_> {
    ["sched_name", "trigger_group", "trigger_name"].map(|column| row.text(column))
}

fn name([_, group, name]: Key<'_>) -> String {
    if group == "DEFAULT" { name.to_owned() } else { format!("{group}.{name}") }
}

/// Shifted so that Quartz's default is Tickline's, for which it is `None`.
fn priority(trigger: &Row) -> Option<i64> {
    let own: i32 = trigger.text("priority").trim().parse().ok()?;
    Some((i64::from(own) - USUAL_PRIORITY).max(i32::MIN.into())).filter(|priority| *priority != 0)
}

/// `prefix` starts the tables' names. With no `line`, each scheduler gets its own.
pub async fn import(url: &str, prefix: &str, line: Option<String>, jvm_zone: Option<Zone>) -> Result<Draft> {
    let mut source = Source::connect(url).await?;
    let draft = Draft::new(format!("quartz:{}", source.database));
    source.table(&format!("{prefix}JOB_DETAILS")).map_err(|error| anyhow!("{error} and --table-prefix"))?;
    let mut read = async |table: &str| source.rows(&format!("{prefix}{table}")).await;
    let jobs = read("JOB_DETAILS").await?;
    let (triggers, calendars) = (read("TRIGGERS").await?, read("CALENDARS").await?);
    let mut details = Vec::new();
    for table in ["CRON_TRIGGERS", "SIMPLE_TRIGGERS", "SIMPROP_TRIGGERS", "BLOB_TRIGGERS"] {
        details.extend(read(table).await?);
    }

    let mut importer = Importer {
        line,
        jvm_zone,
        draft,
        details: details.iter().map(|row| (trigger_key(row), row)).collect(),
        calendars: BTreeMap::new(),
    };
    for calendar in &calendars {
        importer.calendar(calendar)?;
    }
    let mut by_job: BTreeMap<Key<'_>, Vec<&Row>> = BTreeMap::new();
    for trigger in &triggers {
        by_job.entry(job_key(trigger)).or_default().push(trigger);
    }
    for job in &jobs {
        importer.job(job, &by_job.remove(&job_key(job)).unwrap_or_default())?;
    }
    for trigger in by_job.into_values().flatten() {
        importer.draft.leave_out(&format!("trigger {}", name(trigger_key(trigger))), "its job does not exist", "");
    }
    importer.draft.finish()
}

struct Importer<'a> {
    line: Option<String>,
    jvm_zone: Option<Zone>,
    draft: Draft,
    details: BTreeMap<Key<'a>, &'a Row>,
    /// The new name and the zone of each calendar that was carried over, by its scheduler and its name.
    calendars: BTreeMap<[&'a str; 2], (String, Zone)>,
}

impl<'a> Importer<'a> {
    fn line(&self, row: &Row) -> String {
        let own = Some(slug(row.text("sched_name"))).filter(|line| !line.is_empty());
        self.line.clone().or(own).unwrap_or_else(|| "quartz".into())
    }

    /// What is unfit is left out, unless the user can mend that with a flag.
    fn unless_unfit<T>(&mut self, subject: &str, original: &str, read: Result<T, Unfit>) -> Result<Option<T>> {
        match &read {
            Ok(_) => {}
            Err(Unfit::Because(why)) => self.draft.leave_out(subject, why, original),
            Err(Unfit::NeedsZone) => bail!("{subject} {NEEDS_ZONE}"),
        }
        Ok(read.ok())
    }

    fn calendar(&mut self, row: &'a Row) -> Result<()> {
        let key = ["sched_name", "calendar_name"].map(|column| row.text(column));
        let subject = format!("calendar {}", key[1]);
        let unknown = || Unfit::Because("only HolidayCalendar and WeeklyCalendar can be read".into());
        let read = java::exclusions(row.bytes("calendar")).ok_or_else(unknown).and_then(|excluded| {
            Ok((zone(excluded.zone.as_deref().unwrap_or_default(), self.jvm_zone.as_ref())?, excluded))
        });
        let Some((zone, excluded)) = self.unless_unfit(&subject, &subject, read)? else { return Ok(()) };
        // Tickline's calendars are shared by all lines, so a bare name could overwrite another team's.
        let name = format!("{}.{}", key[0], key[1]);
        let mut calendar = Record::new(Table::Calendars);
        calendar.set("name", &name);
        let working = WEEKDAYS.into_iter().zip(excluded.weekdays).filter_map(|(day, is_off)| (!is_off).then_some(day));
        calendar.set("weekdays", working.collect::<Vec<_>>().join(","));
        let starts = excluded.holidays.into_iter();
        let dates: BTreeSet<_> = starts.map(|at| zone.clock_at(at + TimeDelta::hours(12)).date_naive()).collect();
        let day = |date| Record {
            table: Table::CalendarDays,
            cells: [("calendar", Cell::Text(name.clone())), ("day", Cell::Date(date))].into(),
        };
        self.draft.add_calendar(&calendar, &dates.into_iter().map(day).collect::<Vec<_>>());
        self.calendars.insert(key, (name, zone));
        Ok(())
    }

    fn job(&mut self, job: &'a Row, triggers: &[&'a Row]) -> Result<()> {
        let job_name = name(job_key(job));
        if triggers.is_empty() {
            let (subject, mut record) = (format!("job {job_name}"), self.draft.job(&self.line(job), &job_name));
            self.work(&subject, &[job], &mut record);
            self.draft.add(&subject, &record, "It has no trigger, so it runs only on request.");
        }
        for trigger in triggers {
            let own = name(trigger_key(trigger));
            let subject = format!("trigger {own}");
            let unreadable = || Err(Unfit::Because("the table of its type has no row for it".into()));
            let detail = self.details.get(&trigger_key(trigger));
            let read = detail.map_or_else(unreadable, |detail| timing(trigger, detail, self.jvm_zone.as_ref()));
            let Some(timing) = self.unless_unfit(&subject, &format!("{subject} of job {job_name}"), read)? else {
                continue;
            };
            if job.is_on("is_nonconcurrent") && (triggers.len() > 1 || timing.schedules.len() > 1) {
                let text =
                    "its job became several, which may overlap one another; a [[limit]] on the handler stops that";
                self.draft.note(&subject, text);
            }
            let name = if triggers.len() > 1 { format!("{job_name}.{own}") } else { job_name.clone() };
            self.trigger(&subject, &name, [job, trigger], &timing);
        }
        Ok(())
    }

    fn trigger(&mut self, subject: &str, name: &str, [job, trigger]: [&'a Row; 2], timing: &Timing) {
        let mut notes = timing.notes.clone();
        let state = trigger.text("trigger_state");
        let is_spent = state == "COMPLETE" || trigger.number("next_fire_time") <= 0;
        let comment = match state {
            _ if is_spent => "Finished in Quartz, so it has no schedule.",
            "PAUSED" | "PAUSED_BLOCKED" => "Paused in Quartz.",
            "ERROR" => "Stopped by an error in Quartz.",
            _ => "",
        };
        notes.extend((!comment.is_empty()).then(|| comment.trim_end_matches('.').to_owned()));
        if timing.schedules.len() > 1 {
            notes.push("its times of day take several cron schedules, so it became several jobs".into());
        }
        for part in 0..if is_spent { 1 } else { timing.schedules.len().max(1) } {
            let mut record = self.draft.job(&self.line(job), name);
            self.work(subject, &[job, trigger], &mut record);
            record.cells.extend(priority(trigger).map(|priority| ("priority", Cell::Number(priority))));
            if !is_spent {
                Self::times(trigger, timing, part, &mut record, &mut notes);
                self.link_calendar(trigger, timing, &mut record, &mut notes);
            }
            self.draft.add(subject, &record, comment);
        }
        notes.iter().for_each(|note| self.draft.note(subject, note));
    }

    fn times(trigger: &Row, timing: &Timing, part: usize, job: &mut Record, notes: &mut Vec<String>) {
        let instant = |column| Time::from_timestamp_millis(trigger.number(column)).unwrap_or_default();
        job.set("misfire", timing.misfire);
        let Some(schedule) = timing.schedules.get(part) else {
            let at = instant("next_fire_time");
            job.cells.extend([match storable("run_at", at) {
                Ok(()) => ("run_at", Cell::Instant(at)),
                Err(_) => ("run_at_ms", Cell::Number(at.timestamp_millis())),
            }]);
            notes.push("fires once: if Quartz fires it first, delete it here instead of resuming it".into());
            return;
        };
        job.set("schedule", schedule);
        let mut start = instant("start_time");
        if let Some(zone) = &timing.zone {
            job.set("dialect", "quartz");
            job.set("timezone", zone.name());
            start -= TimeDelta::milliseconds(start.timestamp_subsec_millis().into());
        }
        // A rate counts from the epoch unless it is told otherwise.
        if (timing.is_anchored && start != Time::UNIX_EPOCH) || start > Utc::now() {
            job.cells.insert("starts_at", Cell::Instant(start));
        }
        match timing.end.map(Time::from_timestamp_millis) {
            Some(Some(end)) if storable("ends_at", end).is_ok() => {
                drop(job.cells.insert("ends_at", Cell::Instant(end)))
            }
            Some(_) => notes.push("its end is after 2038, which ends_at cannot hold, so it has none".into()),
            None => {}
        }
    }

    fn link_calendar(&self, trigger: &'a Row, timing: &Timing, job: &mut Record, notes: &mut Vec<String>) {
        let key = ["sched_name", "calendar_name"].map(|column| trigger.text(column));
        if key[1].is_empty() || timing.schedules.is_empty() {
            return;
        }
        let Some((name, zone)) = self.calendars.get(&key) else {
            return notes.push(format!("its calendar {} is left out, so it also fires at the excluded times", key[1]));
        };
        job.set("calendar", name);
        match &timing.zone {
            None => job.set("timezone", zone.name()),
            Some(own) if own.name() != zone.name() => {
                notes.push(format!("its calendar's days are now those of {own}, not of {zone}"))
            }
            Some(_) => {}
        }
    }

    /// `rows` are the job's and then the trigger's, whose data wins.
    fn work(&mut self, subject: &str, rows: &[&Row], record: &mut Record) {
        let mut data = serde_json::Map::new();
        let mut descriptions = Vec::new();
        for row in rows {
            if row.has("job_class_name") {
                record.set("handler", row.text("job_class_name"));
            }
            if row.is_on("is_nonconcurrent") {
                record.set("overlap", "queue");
            }
            if row.is_on("is_update_data") {
                self.draft.note(subject, "its job data is copied as it is now; a run cannot change it for the next");
            }
            descriptions.extend(Some(row.text("description")).filter(|text| !text.is_empty()));
            let mut lost = Vec::new();
            let entries = java::job_data(row.bytes("job_data"), &mut lost).unwrap_or_else(|| {
                self.draft.note(subject, "its job data cannot be read, and is not in the payload");
                Vec::new()
            });
            for (key, value) in entries {
                match value {
                    Some(value) => drop(data.insert(key, value)),
                    None => drop(data.remove(&key)),
                }
            }
            for path in lost {
                self.draft.note(subject, &format!("job data `{path}` is a Java object, and is not in the payload"));
            }
        }
        descriptions.dedup();
        if !descriptions.is_empty() {
            record.set("description", descriptions.join("; "));
        }
        if !data.is_empty() {
            record.set("payload", serde_json::Value::Object(data).to_string());
        }
    }
}

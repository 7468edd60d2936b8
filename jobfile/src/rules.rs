//! What the tables' constraints and the scanner would refuse, found without a server.

use tickline_core::definition::Definition;
use tickline_core::policy;
use tickline_core::timetable::Timetable;
use tickline_core::workflow::{Graph, Node};
use tickline_core::{Time, check, duration};
use tickline_schemas::is_line_name;
use tickline_store::declared::{Cell, Record, Shape, Table};

use crate::job_id;

const SCRIPT_BYTES: usize = 65_536;
/// What a TEXT column holds.
const TEXT_BYTES: usize = 65_535;

/// The key at fault, and what is wrong.
pub type Fault = (&'static str, String);

/// Everything that is wrong with one record taken alone.
pub fn faults(record: &Record) -> Vec<Fault> {
    let mut found: Vec<Fault> = Vec::new();
    for column in record.table.columns() {
        let fault = record.cells.get(column.name).and_then(|cell| cell_fault(column.name, column.shape, cell));
        found.extend(fault.map(|text| (column.name, text)));
    }
    let has = |key| record.cells.contains_key(key);
    let mut refuse = |is_wrong: bool, key: &'static str, text: &str| {
        found.extend(is_wrong.then(|| (key, format!("{key} {text}"))));
    };
    match record.table {
        Table::Jobs => {
            refuse(has("schedule") && has("run_at"), "run_at", "and schedule are both set; keep one");
            for key in ["starts_at", "ends_at", "calendar"] {
                refuse(has(key) && !has("schedule"), key, "needs a schedule");
            }
            let bounds = record.instant("starts_at").zip(record.instant("ends_at"));
            refuse(bounds.is_some_and(|(start, end)| end < start), "ends_at", "is before starts_at");
            refuse(has("routing_key") && has("shards"), "shards", "and routing_key are both set; keep one");
            let is_spread_twice = record.is_on("broadcast") && (has("routing_key") || has("shards"));
            refuse(is_spread_twice, "broadcast", "cannot go with routing_key or shards; keep one");
            found.extend(job_faults(record));
        }
        Table::Limits => {
            refuse(!has("rate") && !has("concurrency"), "rate", "or concurrency is needed");
            for key in ["rate", "burst"] {
                refuse(record.number(key).is_some_and(|number| number < 1), key, "must be at least 1");
            }
            refuse(record.number("concurrency").is_some_and(|number| number < 0), "concurrency", "is negative");
            let is_unfit = record.text("per").is_some_and(|per| !is_period(per));
            refuse(is_unfit, "per", "must be 1 to 9999 of one unit, such as \"1s\" or \"5m\"");
        }
        Table::Lines => {
            let is_unfit = record.number("partitions").is_some_and(|count| !(1..=1000).contains(&count));
            refuse(is_unfit, "partitions", "must be 1 to 1000");
            let is_unfit = record.number("log_bytes").is_some_and(|bytes| !(65_536..=4_194_304).contains(&bytes));
            refuse(is_unfit, "log_bytes", "must be 65536 to 4194304");
            let error = record.text("retention").and_then(|text| duration::parse(text).err());
            found.extend(error.map(|error| ("retention", format!("retention: {error}"))));
        }
        Table::Calendars | Table::CalendarDays => {}
    }
    found
}

fn is_period(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (1..=4).contains(&(text.len() - unit.len())) && !text.starts_with('0') && ["ms", "s", "m", "h", "d"].contains(&unit)
}

fn cell_fault(key: &str, shape: Shape, cell: &Cell) -> Option<String> {
    let fault = match (key, shape, cell) {
        ("line", _, Cell::Text(line)) if !is_line_name(line) => {
            "must be 1 to 63 lower-case letters, digits or hyphens".into()
        }
        ("name" | "handler" | "calendar", _, Cell::Text(name)) if name.is_empty() => "is empty".into(),
        ("name" | "handler" | "calendar", _, Cell::Text(name))
            if name.trim_matches(' ') != name || name.contains(char::is_control) =>
        {
            "has a space at one end, or a control character".into()
        }
        ("script", _, Cell::Text(text)) if text.len() > SCRIPT_BYTES => {
            format!("has {} bytes; at most 64 KiB are allowed", text.len())
        }
        ("description" | "depends_on", _, Cell::Text(text)) if text.len() > TEXT_BYTES => {
            format!("has {} bytes; at most {TEXT_BYTES} are allowed", text.len())
        }
        (_, Shape::Text(most), Cell::Text(text)) if text.chars().count() > most => {
            format!("has {} characters; at most {most} are allowed", text.chars().count())
        }
        (_, _, Cell::Instant(at)) if at.timestamp_subsec_nanos() % 1_000_000 == 0 => {
            return check::storable(key, *at).err().map(|fault| fault.text);
        }
        (_, _, Cell::Instant(_)) => "is finer than 1 ms".into(),
        _ => return None,
    };
    Some(format!("{key} {fault}"))
}

/// Without its calendar, which may be in the database alone.
fn definition(job: &Record) -> Definition {
    let text = |key| job.text(key).map(str::to_owned);
    Definition {
        payload: text("payload"),
        schedule: text("schedule"),
        run_at: job.instant("run_at").filter(|_| job.text("schedule").is_none()),
        timezone: text("timezone"),
        dialect: text("dialect"),
        starts_at: job.instant("starts_at"),
        ends_at: job.instant("ends_at"),
        jitter: text("jitter"),
        timeout: text("timeout"),
        max_attempts: job.number("max_attempts"),
        backoff: text("backoff"),
        expires_after: text("expires_after"),
        misfire: text("misfire"),
        overlap: text("overlap"),
        shards: job.number("shards"),
        broadcast: job.is_on("broadcast"),
        depends_on: text("depends_on"),
        ..Definition::default()
    }
}

/// A file stays valid as time passes, so its schedule need only have fired at some time.
fn job_faults(record: &Record) -> impl Iterator<Item = Fault> {
    let job = Definition { starts_at: None, ends_at: None, ..definition(record) };
    let policy = check::policy(&job_id(record).line, &job).err();
    let timing = check::timetable(&job, None).and_then(|times| check::fires(&job, &times, Time::UNIX_EPOCH)).err();
    policy.into_iter().chain(timing).map(|check::Fault { column, mut text }| {
        if text.starts_with("payload is not JSON") {
            text.push_str(r#"; text is taken as JSON, so write '"hello"' for a string, or a table such as { id = 1 }"#);
        }
        (Table::Jobs.columns().iter().find(|own| own.name == column).map_or("", |own| own.name), text)
    })
}

/// The workflows among `jobs`. A parent from elsewhere stands in it as a job that nothing is known of.
pub(crate) fn graph<'a>(jobs: impl Iterator<Item = &'a Record>) -> Graph {
    let node = |parents, timetable| Node { parents, timetable, is_active: true, unplanned_from: None };
    let mut graph = Graph::default();
    for job in jobs {
        let (id, definition) = (job_id(job), definition(job));
        let parents = policy::parents(&id.line, &definition).unwrap_or_default();
        for parent in &parents {
            graph.nodes.entry(parent.clone()).or_insert_with(|| node(Vec::new(), None));
        }
        graph.nodes.insert(id, node(parents, Timetable::of(&definition, None).ok()));
    }
    graph
}

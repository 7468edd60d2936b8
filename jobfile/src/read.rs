//! Turns a job file's text into records that remember where they stand.

use std::collections::BTreeMap;

use tickline_core::check::{Cause, Fault};
use tickline_core::column::{Cell, Column};
use tickline_core::table::{Record, Table};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::input::{Input, MAX_BYTES, lookalike};
use crate::{DAY_LISTS, SECTIONS, USERS_DATA, WITHHELD, columns_in_order, label, section, values};

/// Something wrong, at a byte offset of the file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub at: usize,
    pub text: String,
}

#[derive(Clone)]
pub struct Entry {
    pub(crate) record: Record,
    /// The columns that stay as they are stored.
    pub(crate) withheld: Vec<&'static str>,
    at: usize,
    keys_at: BTreeMap<&'static str, usize>,
}

impl Entry {
    fn new(table: Table, at: usize) -> Self {
        Self { record: Record::new(table), withheld: Vec::new(), at, keys_at: BTreeMap::new() }
    }

    /// Of two keys that clash, the later one is blamed.
    pub(crate) fn fault(&self, fault: &Fault) -> Problem {
        let at_own_key = self.problem(fault.column, &fault.text);
        match fault.cause {
            Cause::Clash(other) => at_own_key.max(self.problem(other, &fault.text)),
            _ => at_own_key,
        }
    }

    /// A problem at `key`, or at the entry's head if it has no such key.
    pub(crate) fn problem(&self, key: &str, text: &str) -> Problem {
        Problem { at: *self.keys_at.get(key).unwrap_or(&self.at), text: format!("{}: {text}", label(&self.record)) }
    }
}

#[derive(Default)]
pub struct JobFile {
    pub managed_by: Option<String>,
    pub(crate) entries: Vec<Entry>,
}

impl JobFile {
    /// The error has every problem of form that was found. Values are for `rules` to judge.
    pub fn read(input: &Input) -> Result<Self, Vec<Problem>> {
        let top = DeTable::parse(&input.text).map_err(|error| vec![syntax(&input.text, &error)])?;
        let mut reader = Reader::default();
        reader.document(top.get_ref());
        reader.refuse_repeats(input);
        if reader.problems.is_empty() { Ok(reader.file) } else { Err(reader.problems) }
    }

    pub fn of(&self, table: Table) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.record.table == table)
    }
}

fn syntax(text: &str, error: &toml::de::Error) -> Problem {
    let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    if line.trim_start().starts_with("```") {
        return Problem { at, text: "this line is a Markdown code fence, not TOML; remove it".into() };
    }
    let hint = lookalike(line).map_or_else(String::new, |c| {
        format!("; the line has `{c}` (U+{:04X}), where TOML needs plain quotes, signs and spaces", u32::from(c))
    });
    Problem { at, text: format!("not valid TOML: {}{hint}", error.message()) }
}

type Item<'a> = Spanned<DeValue<'a>>;

#[derive(Default)]
struct Reader {
    file: JobFile,
    problems: Vec<Problem>,
}

impl Reader {
    fn refuse(&mut self, at: usize, text: String) {
        self.problems.push(Problem { at, text });
    }

    fn document(&mut self, top: &DeTable<'_>) {
        let known: Vec<&str> = SECTIONS.map(section).into_iter().chain(["managed_by", "defaults"]).collect();
        for key in top.keys().filter(|key| !known.contains(&key.get_ref().as_ref())) {
            let is_a_jobs = Table::Jobs.column(key.get_ref()).is_some();
            let misplaced = || format!("`{}` belongs under [[job]] or [defaults]", key.get_ref());
            self.refuse(key.span().start, if is_a_jobs { misplaced() } else { unknown(key.get_ref(), &known) });
        }
        if let Some(item) = top.get("managed_by") {
            self.file.managed_by = item.get_ref().as_str().filter(|name| !name.trim().is_empty()).map(str::to_owned);
            if self.file.managed_by.is_none() {
                self.refuse(item.span().start, "managed_by must be a name in quotes".into());
            }
        }
        let mut defaults = Entry::new(Table::Jobs, 0);
        if let Some(item) = top.get("defaults") {
            self.fill(&mut defaults, item, &[]);
            let jobs = top.get("job").and_then(|jobs| jobs.get_ref().as_array()).map_or(0, |jobs| jobs.len());
            let bytes: usize = defaults.keys_at.keys().filter_map(|key| defaults.record.text(key)).map(str::len).sum();
            if bytes.saturating_mul(jobs) > MAX_BYTES {
                let text =
                    format!("copied to {jobs} jobs, these defaults are over {} MiB; split the file", MAX_BYTES >> 20);
                return self.refuse(item.span().start, text);
            }
        }
        for table in SECTIONS {
            let name = section(table);
            let Some(item) = top.get(name) else { continue };
            let Some(items) = item.get_ref().as_array() else {
                self.refuse(item.span().start, format!("each {name} must start with [[{name}]], in double brackets"));
                continue;
            };
            for item in items.iter() {
                let blank = if table == Table::Jobs { defaults.clone() } else { Entry::new(table, 0) };
                self.entry(Entry { at: item.span().start, ..blank }, item);
            }
        }
    }

    fn entry(&mut self, mut entry: Entry, item: &Item<'_>) {
        let (table, before) = (entry.record.table, self.problems.len());
        let lists = DAY_LISTS.map(|(key, _)| key);
        let others: &[&str] = match table {
            Table::Calendars => &lists,
            Table::Jobs => &[WITHHELD],
            _ => &[],
        };
        self.fill(&mut entry, item, others);
        if let (Table::Jobs, Some(list)) = (table, item.get_ref().get(WITHHELD)) {
            self.withheld(&mut entry, list);
        }
        // A misspelt key is not also reported as a missing one.
        if self.problems.len() > before {
            return;
        }
        let is_missing = |column: &&Column| column.is_required && !entry.record.cells.contains_key(column.name);
        if let Some(missing) = table.columns().iter().find(is_missing) {
            return self.refuse(entry.at, format!("this {} has no `{}`", section(table), missing.name));
        }
        if let (Table::Jobs, Some(manager)) = (table, &self.file.managed_by) {
            if entry.record.text("managed_by").is_some_and(|own| own != manager) {
                self.problems.push(entry.problem("managed_by", "managed_by differs from the file's; remove one"));
            }
            entry.record.set("managed_by", manager);
        }
        if table == Table::Calendars {
            self.days(entry.record.text("name").unwrap_or_default(), item);
        }
        self.file.entries.push(entry);
    }

    fn withheld(&mut self, entry: &mut Entry, list: &Item<'_>) {
        let at = list.span().start;
        let column = |name: &String| USERS_DATA.into_iter().find(|column| column == name);
        let names = values::strings(WITHHELD, list.get_ref()).ok();
        let Some(columns) = names.and_then(|names| names.iter().map(column).collect::<Option<Vec<_>>>()) else {
            return self.refuse(at, format!(r#"{WITHHELD} must be a list of "payload", "script" or both"#));
        };
        if let Some(both) = columns.iter().find(|column| entry.record.cells.contains_key(*column)) {
            self.refuse(at, format!("this job has a {both}, and also lists it under {WITHHELD}; remove one"));
        }
        entry.keys_at.insert(WITHHELD, at);
        entry.withheld = columns;
    }

    fn days(&mut self, calendar: &str, item: &Item<'_>) {
        for (key, working) in DAY_LISTS {
            let Some(list) = item.get_ref().get(key) else { continue };
            let Some(days) = list.get_ref().as_array() else {
                self.refuse(list.span().start, format!("{key} must be a list of dates, such as [2027-01-01]"));
                continue;
            };
            for day in days.iter() {
                let mut entry = Entry::new(Table::CalendarDays, day.span().start);
                entry.record.set("calendar", calendar);
                entry.record.cells.insert("working", Cell::Flag(working));
                if day.get_ref().is_table() {
                    self.entry(entry, day);
                } else if self.set(&mut entry, "day", day.span().start, day) {
                    self.file.entries.push(entry);
                }
            }
        }
    }

    /// Sets each key of `item` but the `others`, which are the caller's to read.
    fn fill(&mut self, entry: &mut Entry, item: &Item<'_>, others: &[&'static str]) {
        let Some(pairs) = item.get_ref().as_table() else {
            return self.refuse(item.span().start, "a table of keys is needed here".into());
        };
        let known: Vec<&str> = match entry.record.table {
            Table::CalendarDays => vec!["day", "description"],
            table => columns_in_order(table).iter().map(|column| column.name).chain(others.iter().copied()).collect(),
        };
        for (key, value) in pairs.iter() {
            let (name, at) = (key.get_ref().as_ref(), key.span().start);
            if !known.contains(&name) {
                self.refuse(at, unknown(name, &known));
            } else if !others.contains(&name) {
                self.set(entry, name, at, value);
            }
        }
    }

    fn set(&mut self, entry: &mut Entry, key: &str, at: usize, value: &Item<'_>) -> bool {
        let Some(column) = entry.record.table.column(key) else { return false };
        entry.keys_at.insert(column.name, at);
        let cell = values::cell(column, value.get_ref());
        cell.map(|cell| entry.record.cells.insert(column.name, cell)).map_err(|text| self.refuse(at, text)).is_ok()
    }

    fn refuse_repeats(&mut self, input: &Input) {
        let mut seen = BTreeMap::new();
        for entry in &self.file.entries {
            if let Some(first) = seen.insert(entry.record.key(), entry.at) {
                self.problems.push(entry.problem("", &format!("is also defined at {}", input.place(first))));
            }
        }
    }
}

fn unknown(key: &str, known: &[&str]) -> String {
    let plain = key.to_ascii_lowercase().replace('-', "_");
    let elsewhere = match plain.as_str() {
        "state" | "next_fire_at" | "error" => return format!("`{key}` is Tickline's to write; remove it"),
        "cron" => "schedule",
        "command" => "script",
        "tz" | "zone" => "timezone",
        "retries" | "retry" | "attempts" => "max_attempts",
        "enabled" | "disabled" => "paused",
        "name" => "line",
        _ => "",
    };
    let distance = |name: &&&str| if **name == elsewhere { 0 } else { strsim::osa_distance(&plain, name) };
    match known.iter().min_by_key(distance).filter(|name| distance(name) <= (plain.len() / 3).max(1)) {
        Some(name) => format!("unknown key `{key}`; did you mean `{name}`?"),
        None => format!("unknown key `{key}`; allowed here: {}", known.join(", ")),
    }
}

//! Reads and writes the users' tables by their declared columns. Every write of a job goes through here.

use std::collections::BTreeMap;

use sqlx::Row;
pub use tickline_core::column::Cell;
use tickline_core::column::Column;
use tickline_core::definition::JobId;
use tickline_core::review::Review;
use tickline_core::table::Change;
pub use tickline_core::table::{Record, Table};

use super::change::{ChangeEntry, Writing};
use crate::Result;
use crate::config::by_line;
use crate::db::{Literal, Raw, Sql, joined, list, lists, sql};

/// Small enough that a page of the largest payloads arrives within a statement's time.
const PAGE_ROWS: usize = 200;

impl Writing {
    /// The rows whose first column is among `values`, locked.
    pub async fn records(&mut self, table: Table, values: &[&str]) -> Result<Vec<Record>> {
        let (first, mut records) = (Raw(table.columns()[0].name), Vec::new());
        for values in lists(values) {
            records.append(&mut self.select(table, sql!("{} IN {} {}", first, values, self.lock)).await?);
        }
        Ok(records)
    }

    /// Those of the jobs that exist, locked.
    pub async fn jobs(&mut self, jobs: &[&JobId]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for (line, names) in by_line(jobs.iter().copied()) {
            for names in lists(&names) {
                let condition = sql!("line = {} AND name IN {} {}", line, names, self.lock);
                records.append(&mut self.select(Table::Jobs, condition).await?);
            }
        }
        Ok(records)
    }

    /// The jobs with this `managed_by`, unlocked.
    pub async fn jobs_managed_by(&mut self, manager: &str) -> Result<Vec<JobId>> {
        self.session
            .job_ids(sqlx::query("SELECT line, name FROM tickline_jobs WHERE managed_by = ?").bind(manager))
            .await
    }

    /// All of a table but the jobs', in the order of its key, unlocked.
    pub async fn all(&mut self, table: Table) -> Result<Vec<Record>> {
        self.select(table, sql!("TRUE ORDER BY {}", names(table.key()))).await
    }

    /// The jobs in `lines` and of `manager`, in the order of their key, unlocked. `None` as soon as their columns'
    /// names and values come to more than `max_bytes`.
    pub async fn all_jobs(
        &mut self,
        lines: Option<&[String]>,
        manager: Option<&str>,
        max_bytes: usize,
    ) -> Result<Option<Vec<Record>>> {
        let in_lines = match lines {
            None => sql!("TRUE"),
            Some([]) => sql!("FALSE"),
            Some(lines) => sql!("line IN {}", list(lines)),
        };
        let managed = manager.map_or(sql!("TRUE"), |manager| sql!("managed_by = {}", manager));
        let (mut jobs, mut bytes) = (Vec::<Record>::new(), 0);
        loop {
            let after = jobs.last().map_or(sql!("TRUE"), |last| {
                let (line, name) = (last.text("line"), last.text("name"));
                sql!("(line > {} OR (line = {} AND name > {}))", line, line, name)
            });
            let filter = joined([&in_lines, &managed, &after], " AND ");
            let page = self.select(Table::Jobs, sql!("{} ORDER BY line, name LIMIT {}", filter, PAGE_ROWS)).await?;
            bytes += page.iter().map(size).sum::<usize>();
            if page.is_empty() || bytes > max_bytes {
                return Ok(page.is_empty().then_some(jobs));
            }
            jobs.extend(page);
        }
    }

    /// Makes the changes, and records each in `tickline_changes`, as well as each job that they make invalid.
    pub async fn write(&mut self, changes: &[Change], review: &Review) -> Result<()> {
        self.write_unrecorded(changes).await?;
        self.session.record_changes(&self.by, ChangeEntry::all_of(changes, review)).await
    }

    /// For a caller who gives [`Self::commit`] an entry of its own. An update writes only the columns that differ.
    pub async fn write_unrecorded(&mut self, changes: &[Change]) -> Result<()> {
        let mut created: BTreeMap<Table, Vec<Sql>> = BTreeMap::new();
        for change in changes {
            let (record, table) = (change.record(), change.record().table);
            let statement = match change {
                Change::Create(_) => {
                    let values = list(table.columns().iter().map(|column| record.value(column)));
                    created.entry(table).or_default().push(values);
                    continue;
                }
                Change::Update { from, to } if from.differences(to).next().is_none() => continue,
                Change::Update { from, to } => {
                    let sets = from.differences(to).map(|column| sql!("`{}` = {}", Raw(column.name), to.value(column)));
                    sql!("UPDATE {} SET {} WHERE {}", Raw(table.name()), joined(sets, ","), has_key_of(from))
                }
                Change::Delete(_) => sql!("DELETE FROM {} WHERE {}", Raw(table.name()), has_key_of(record)),
            };
            self.session.execute(statement).await?;
        }
        for (table, rows) in created {
            let head = sql!("INSERT INTO {} ({})", Raw(table.name()), names(table.columns()));
            self.session.insert(head, rows, Raw("")).await?;
        }
        Ok(())
    }

    /// `condition` may end in further clauses. It is not bound, since the binary protocol gives a zero date as NULL.
    async fn select(&mut self, table: Table, condition: Sql) -> Result<Vec<Record>> {
        let select = sql!("SELECT {} FROM {} WHERE {}", names(table.columns()), Raw(table.name()), condition);
        let mut records = Vec::new();
        for row in self.session.fetch(select).await? {
            let mut record = Record::new(table);
            for column in table.columns() {
                let text: Option<&str> = row.try_get_unchecked(column.name)?;
                record.cells.extend(text.and_then(|text| column.read(text)).map(|cell| (column.name, cell)));
            }
            records.push(record);
        }
        Ok(records)
    }
}

pub(crate) fn names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Sql {
    joined(columns.into_iter().map(|column| sql!("`{}`", Raw(column.name))), ",")
}

fn size(record: &Record) -> usize {
    record.cells.keys().map(|column| column.len() + record.text(column).map_or(1, str::len)).sum()
}

fn has_key_of(record: &Record) -> Sql {
    joined(record.table.key().iter().map(|key| sql!("`{}` <=> {}", Raw(key.name), record.value(key))), " AND ")
}

impl Literal for Cell {
    fn write(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.write(out),
            Self::Number(number) => number.write(out),
            Self::Flag(flag) => flag.write(out),
            Self::Instant(at) => at.write(out),
            Self::Date(day) => day.to_string().write(out),
        }
    }
}

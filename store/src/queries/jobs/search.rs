//! A selection as SQL, and the walk that finds the rows which meet it.
//!
//! No index serves a search, since each would slow every insert of a job. So a search reads in the order of its list
//! until it has a page. It does so in stretches, which keeps each statement short however large the table is.

use std::time::{Duration, Instant};

use tickline_core::definition::JobId;
use tickline_core::selection::Selection;

use crate::Result;
use crate::db::{Named, Raw, Session, Sql, joined, list, sql};
use crate::queries::Slice;

/// After this long, a page is returned with what it has and a cursor.
pub(crate) const PAGE_PATIENCE: Duration = Duration::from_secs(3);
/// About how many rows one statement reads.
pub(crate) const STRETCH_ROWS: usize = 400_000;
pub(crate) const JOBS: Raw = Raw("tickline_jobs j FORCE INDEX (PRIMARY)");

/// True by chance, for about `wanted` of every `rows` rows.
///
/// A statement that takes these rows beside its matches reaches `LIMIT wanted` within about `rows`, and its last row
/// says how far it read. To find the end of a stretch with `OFFSET` would read the stretch twice.
pub(crate) fn milestone(wanted: usize, rows: usize) -> Sql {
    sql!("RAND() < {}", wanted as f64 / rows.max(1) as f64)
}

pub(crate) fn all_of(conditions: impl IntoIterator<Item = Option<Sql>>) -> Sql {
    joined(std::iter::once(sql!("TRUE")).chain(conditions.into_iter().flatten()), " AND ")
}

/// `text` as a part of a pattern whose escape character is `!`.
fn escaped(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

fn like_in_any_case(column: &'static str, pattern: String) -> Sql {
    sql!("LOWER({}) LIKE LOWER({}) ESCAPE '!'", Raw(column), pattern)
}

/// What a condition asks of the columns `line` and `name`, and of others.
pub(crate) struct Condition {
    /// What narrows the read of an index that starts with those two.
    pub(crate) range: Sql,
    /// What each row in that range is tested for.
    pub(crate) test: Sql,
}

/// A table whose index starts with `line` and `name`, and which way to read that.
#[derive(Clone, Copy)]
pub(crate) enum Walk {
    Forwards(Raw),
    Backwards(Raw),
}

impl Condition {
    /// Appends to the test.
    pub(crate) fn push(&mut self, more: Sql) {
        self.test.push(more);
    }

    pub(crate) fn whole(&self) -> Sql {
        sql!("{} AND {}", self.test, self.range)
    }
}

/// The parts of a selection that any table with `line` and `name` can answer.
pub(crate) fn name_condition(selection: &Selection) -> Condition {
    let range = all_of([
        selection.lines.as_ref().map(|lines| sql!("line IN {}", list(lines))),
        selection.name.as_ref().map(|name| sql!("name = {}", name)),
        selection.prefix.as_ref().map(|prefix| sql!("name LIKE {} ESCAPE '!'", escaped(prefix) + "%")),
    ]);
    let in_name = selection.part.as_ref().map(|part| like_in_any_case("name", format!("%{}%", escaped(part))));
    let test = match selection.part_across_line() {
        None => in_name,
        // A line has no capitals, and a name that lacks a slash is not worth putting in lower case.
        Some((line, name)) => Some(sql!(
            "(line LIKE LOWER({}) ESCAPE '!' AND {} OR name LIKE '%/%' AND {})",
            format!("%{}", escaped(line)),
            like_in_any_case("name", escaped(name) + "%"),
            in_name
        )),
    };
    Condition { range, test: all_of([test]) }
}

/// A whole selection, in a query on the jobs.
pub(crate) fn job_condition(selection: &Selection) -> Condition {
    let Condition { range, test } = name_condition(selection);
    Condition { range, test: all_of([column_test(selection), Some(test)]) }
}

/// What a selection asks of a job's other columns, if anything.
pub(crate) fn column_test(selection: &Selection) -> Option<Sql> {
    let columns = [("owner", &selection.owner), ("handler", &selection.handler), ("tenant", &selection.tenant)];
    let equal = columns.into_iter().filter_map(|(column, value)| Some(sql!("{} = {}", Raw(column), value.as_ref()?)));
    let tests: Vec<Sql> = equal.chain(selection.tag.as_deref().map(has_tag)).collect();
    (!tests.is_empty()).then(|| joined(tests, " AND "))
}

/// Parsing takes longer than reading the row, so it is left for text that has the tag, or an escape that might hide it.
/// Looking for one adds a quarter to a search, and no JSON encoder escapes a plain character.
fn has_tag(tag: &str) -> Sql {
    let mut texts = vec![sql!("tags LIKE {} ESCAPE '!'", format!("%\"{}\"%", escaped(tag)))];
    if !tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.: ".contains(&byte)) {
        texts.push(sql!("tags LIKE {} ESCAPE '!'", "%\\%"));
    }
    sql!("({}) AND JSON_SEARCH(tags, 'one', {}, '!') IS NOT NULL", joined(texts, " OR "), escaped(tag))
}

/// The rows that sort behind `job`.
pub(crate) fn behind(job: Option<&JobId>) -> Sql {
    beyond(job, Raw(">"))
}

fn beyond(job: Option<&JobId>, than: Raw) -> Sql {
    all_of([
        job.map(|JobId { line, name }| sql!("(line {} {} OR line = {} AND name {} {})", than, line, line, than, name))
    ])
}

impl Session {
    /// With its lines spelled out, a name or a prefix is a range of the primary key in each.
    pub(crate) async fn with_lines_spelled_out(&mut self, selection: &Selection) -> Result<Selection> {
        let mut selection = selection.clone();
        if selection.lines.is_none() && (selection.name.is_some() || selection.prefix.is_some()) {
            selection.lines = Some(self.lines_with_jobs().await?);
        }
        Ok(selection)
    }

    pub(crate) async fn lines_with_jobs(&mut self) -> Result<Vec<String>> {
        self.values("SELECT line FROM tickline_jobs GROUP BY line").await
    }

    /// Up to `wanted` jobs that meet `condition`, in which their table is called `j`.
    pub(crate) async fn find_jobs(
        &mut self,
        condition: &Condition,
        after: Option<JobId>,
        wanted: usize,
        patience: Duration,
    ) -> Result<Slice<JobId, JobId>> {
        self.walk_by_job(Walk::Forwards(JOBS), condition, after, wanted, patience).await
    }

    /// Up to `wanted` jobs that have a row in the table which meets `condition`.
    pub(crate) async fn walk_by_job(
        &mut self,
        walk: Walk,
        Condition { range, test }: &Condition,
        mut after: Option<JobId>,
        wanted: usize,
        patience: Duration,
    ) -> Result<Slice<JobId, JobId>> {
        let (began, mut items) = (Instant::now(), Vec::<JobId>::new());
        let (table, than, sorting) = match walk {
            Walk::Forwards(table) => (table, Raw(">"), Raw("line, name")),
            Walk::Backwards(table) => (table, Raw("<"), Raw("line DESC, name DESC")),
        };
        loop {
            // With fewer, the length of a stretch would vary too much.
            let limit = wanted.max(20);
            // The server tests each row for the range too, so that comes after what most rows fail.
            let select = sql!(
                "SELECT line, name, ({}) IS TRUE AS meets FROM {} WHERE ({} OR {}) AND {} AND {} \
                 ORDER BY {} LIMIT {}",
                test,
                table,
                test,
                milestone(limit, STRETCH_ROWS),
                range,
                beyond(after.as_ref(), than),
                sorting,
                limit
            );
            let rows: Vec<(JobId, bool)> = self.map(select, |row| Ok((row.job_id()?, row.named("meets")?))).await?;
            after = rows.get(limit - 1).map(|(job, _)| job.clone());
            items.extend(rows.into_iter().filter_map(|(job, meets)| meets.then_some(job)));
            if let Some(last) = after.as_ref().filter(|last| items.last() != Some(*last)) {
                // The stretch may have ended among one job's rows.
                let of_last = sql!("line = {} AND name = {}", last.line, last.name);
                let select = sql!("SELECT line, name FROM {} WHERE {} AND {} LIMIT 1", table, of_last, test);
                items.append(&mut self.job_ids(select).await?);
            }
            items.dedup();
            if items.len() >= wanted {
                items.truncate(wanted);
                return Ok(Slice { next: items.last().cloned(), items });
            } else if after.is_none() || began.elapsed() >= patience {
                return Ok(Slice { items, next: after });
            }
        }
    }
}

//! `tickline_versions`: each definition that a job has had.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use sqlx::mysql::MySqlRow;
use tickline_core::Time;
use tickline_core::definition::{Definition, JobId};
use tickline_core::job::Version;
use tickline_core::plan::Previous;
use tickline_core::run::Run;

use crate::db::{Named, Raw, Session, Sql, by_name, joined, list, sql};
use crate::{BATCH_ROWS, Result};

/// The hash of a version that has been erased, and of a run whose own payload has.
pub(crate) const ERASED_HASH: u64 = u64::MAX;

/// The valid versions of some of a line's runs. A run whose input has been erased has none, so no worker gets it.
#[derive(Default)]
pub(crate) struct Versions {
    valid: HashMap<(String, u32), Version>,
    /// The keys of runs whose subtasks have been erased.
    without_subtasks: HashSet<String>,
}

impl Versions {
    pub(crate) fn of(&self, run: &Run) -> Option<&Version> {
        let is_erased = run.definition_hash == ERASED_HASH || self.without_subtasks.contains(&run.key);
        self.valid.get(&(run.job.name.clone(), run.version)).filter(|_| !is_erased)
    }
}

impl Session {
    /// The versions that `runs` were made from, with payloads or without.
    pub(crate) async fn versions_of(&mut self, line: &str, runs: &[&Run], with_payload: bool) -> Result<Versions> {
        let wanted: BTreeSet<(&str, u32)> = runs.iter().map(|run| (run.job.name.as_str(), run.version)).collect();
        let mut versions = Versions::default();
        for (name, stored) in self.versions(line, wanted.into_iter().collect(), with_payload).await? {
            if let Some(version) = usable(JobId::new(line, &name), stored) {
                versions.valid.insert((name, version.number), version);
            }
        }
        if with_payload {
            versions.without_subtasks = self.without_subtasks(runs).await?;
        }
        Ok(versions)
    }

    /// The last version of each job that has one, with its payload or without.
    pub(crate) async fn last_versions(
        &mut self,
        line: &str,
        names: &[&str],
        with_payload: bool,
    ) -> Result<HashMap<String, Previous>> {
        let select = |names| {
            sql!(
                "SELECT name, MAX(version) AS version FROM tickline_versions FORCE INDEX (PRIMARY) \
                 WHERE line = {} AND name IN {} GROUP BY line, name",
                line,
                names
            )
        };
        let numbers: Vec<(String, u32)> = self.map_in(names, select, by_name!(name, version)).await?;
        let wanted = numbers.iter().map(|(name, number)| (name.as_str(), *number)).collect();
        Ok(self.versions(line, wanted, with_payload).await?.into_iter().collect())
    }

    /// The job's last version, unless that is invalid or erased.
    pub(crate) async fn current_version(&mut self, id: &JobId) -> Result<Option<Version>> {
        let last = self.last_versions(&id.line, &[&id.name], true).await?.remove(&id.name);
        Ok(last.and_then(|last| usable(id.clone(), last)))
    }

    async fn versions(
        &mut self,
        line: &str,
        wanted: Vec<(&str, u32)>,
        with_payload: bool,
    ) -> Result<Vec<(String, Previous)>> {
        let mut found = Vec::new();
        for batch in wanted.chunks(BATCH_ROWS) {
            let statement = sql!(
                "SELECT name, version, hash, created_at, definition, {} FROM tickline_versions FORCE INDEX (PRIMARY) \
                 WHERE line = {} AND ({})",
                Raw(if with_payload { "payload" } else { "NULL AS payload" }),
                line,
                any_version(batch)
            );
            found.append(&mut self.map(statement, named_version).await?);
        }
        Ok(found)
    }

    pub(crate) async fn insert_versions(&mut self, rows: Vec<Sql>) -> Result<()> {
        let head =
            "INSERT INTO tickline_versions (line, name, version, hash, definition, payload, created_at, reviewed_at)";
        self.insert(Raw(head), rows, Raw("")).await
    }
}

fn usable(id: JobId, stored: Previous) -> Option<Version> {
    Version::new(id, stored.number, stored.hash, stored.definition).ok().filter(|version| version.hash != ERASED_HASH)
}

fn named_version(row: &MySqlRow) -> Result<(String, Previous)> {
    let stored = serde_json::from_str(row.named("definition")?).map_err(|error| sqlx::Error::Decode(error.into()))?;
    let definition = Definition { payload: row.named("payload")?, ..stored };
    let (number, hash, created_at) = (row.named("version")?, row.named("hash")?, row.named("created_at")?);
    Ok((row.named("name")?, Previous { number, hash, created_at, definition }))
}

/// A row for [`Session::insert_versions`].
pub(crate) fn version_row(id: &JobId, number: u32, hash: u64, definition: &Definition, at: Time) -> Sql {
    let (json, payload) = (definition.to_json(), &definition.payload);
    sql!("({},{},{},{},{},{},{},{})", id.line, id.name, number, hash, json, payload, at, at)
}

/// A condition that holds for each of these names at its version.
pub(crate) fn any_version(versions: &[(&str, u32)]) -> Sql {
    // A list is searched, whereas a chain of ORs is walked for each row.
    let mut by_number = BTreeMap::<u32, Vec<&str>>::new();
    for (name, number) in versions {
        by_number.entry(*number).or_default().push(name);
    }
    joined(by_number.iter().map(|(number, names)| sql!("(version = {} AND name IN {})", number, list(names))), " OR ")
}

//! `tickline doctor`. It changes nothing, and goes on past a failure to whatever can still be checked.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use tickline_bus::{Cluster, Settings, line_topics};
use tickline_core::DRIFT_LIMIT_MS;
use tickline_store::Store;
use tickline_store::admin::Server;

use super::{Common, print};

/// Tickline keeps a statement near 4 MiB, and text in hexadecimal doubles.
const MIN_PACKET_BYTES: u64 = 8 << 20;
const MAX_ROWS: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, status: Status, detail: impl Into<String>) {
        self.0.push(Finding { check, status, detail: detail.into() });
    }

    /// `well` if there is no culprit, and else the first few of them after `ill`.
    fn blame(&mut self, check: &'static str, status: Status, culprits: &[String], well: &str, ill: &str) {
        let more = culprits.len().checked_sub(8).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        match culprits {
            [] => self.add(check, Status::Ok, well),
            _ => self.add(
                check,
                status,
                format!("{ill}: {}{}", culprits[..culprits.len().min(8)].join(", "), more.unwrap_or_default()),
            ),
        }
    }

    fn attempt<T>(&mut self, check: &'static str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.add(check, Status::Fail, format!("{error:#}"))).ok()
    }
}

pub(super) async fn run(common: &Common) -> Result<()> {
    let mut findings = Findings::default();
    let (store, kafka) = tokio::join!(common.connection.store(), reach_kafka(common));
    let store = findings.attempt("database", store);
    if let Some(store) = &store {
        let outcome = check_database(store, &mut findings).await;
        findings.attempt("database", outcome);
    }
    if let Some((settings, topics)) = findings.attempt("kafka", kafka) {
        findings.add("kafka", Status::Ok, format!("connected to {}", settings.brokers));
        if let Some(store) = &store {
            let outcome = check_topics(store, &settings, &topics, &mut findings).await;
            findings.attempt("topics", outcome);
        }
    }
    if let Some(store) = &store {
        let outcome = check_services(store, &mut findings).await;
        findings.attempt("services", outcome);
        store.close().await;
    }
    let row = |finding: &Finding| {
        let status = ["ok", "warn", "FAIL"][finding.status as usize];
        vec![status.to_owned(), finding.check.to_owned(), print::harmless(&finding.detail)]
    };
    match common.json {
        true => print::line(&serde_json::to_string(&findings.0)?)?,
        false => print::aligned(&findings.0.iter().map(row).collect::<Vec<_>>())?,
    }
    let failed = findings.0.iter().filter(|finding| finding.status == Status::Fail).count();
    ensure!(failed == 0, "{failed} of {} checks failed", findings.0.len());
    Ok(())
}

async fn reach_kafka(common: &Common) -> Result<(Settings, HashMap<String, u32>)> {
    let settings = common.connection.kafka()?;
    tickline_bus::check(&settings).await?;
    let topics = Cluster::new(&settings)?.topics().await?;
    Ok((settings, topics))
}

async fn check_database(store: &Store, findings: &mut Findings) -> Result<()> {
    let Server { version, is_durable, max_allowed_packet, schema_version } = store.server().await?;
    let checkup = store.check_up().await?;
    match checkup.unfit {
        Some(unfit) => findings.add("database", Status::Fail, unfit.to_string()),
        None => findings.add("database", Status::Ok, "connected"),
    }
    match is_supported(&version) {
        true => findings.add(
            "versions",
            Status::Ok,
            format!("server {version}, schema {schema_version}, tickline {}", *crate::VERSION),
        ),
        false => findings.add(
            "versions",
            Status::Fail,
            format!("the server is {version}; Tickline needs MySQL 8.0.23+ or MariaDB 10.6+"),
        ),
    }
    let missing: Vec<String> =
        store.missing_privileges().await?.iter().map(|right| format!("{} on {}", right.verb, right.table)).collect();
    findings.blame("privileges", Status::Fail, &missing, "may read and write every table", "grant the user");
    let risks = [
        (!is_durable)
            .then(|| "innodb_flush_log_at_trx_commit = 1 and sync_binlog = 1, or a crash can lose runs".to_owned()),
        (max_allowed_packet < MIN_PACKET_BYTES).then(|| "max_allowed_packet to 8M or more".to_owned()),
    ];
    findings.blame(
        "settings",
        Status::Warn,
        &risks.into_iter().flatten().collect::<Vec<_>>(),
        "commits are durable",
        "on the server, set",
    );
    match checkup.clock_offset.num_milliseconds() {
        offset if offset.abs() < DRIFT_LIMIT_MS => {
            findings.add("clock", Status::Ok, format!("this machine is {offset} ms off the database"))
        }
        offset => findings.add(
            "clock",
            Status::Warn,
            format!("this machine is {offset} ms off the database; run NTP on both"),
        ),
    }
    Ok(())
}

async fn check_topics(
    store: &Store,
    settings: &Settings,
    existing: &HashMap<String, u32>,
    findings: &mut Findings,
) -> Result<()> {
    let lines = store.lines().await?;
    let of_lines = lines.iter().flat_map(|line| line_topics(&settings.topics, &line.name, line.partitions));
    let wanted: Vec<String> = tickline_service::records::delay_topics(&settings.topics)
        .into_iter()
        .chain(of_lines)
        .map(|topic| topic.name)
        .collect();
    let missing: Vec<String> = wanted.iter().filter(|name| !existing.contains_key(*name)).cloned().collect();
    let ill = "missing, until `tickline serve` runs with the right to create them";
    findings.blame("topics", Status::Warn, &missing, &format!("all {} exist", wanted.len()), ill);
    Ok(())
}

async fn check_services(store: &Store, findings: &mut Findings) -> Result<()> {
    let lines = store.list_lines(None, None, MAX_ROWS).await?.items;
    let refused: Vec<String> = lines
        .iter()
        .filter_map(|line| Some(format!("{} ({})", line.settings.line, line.topic_error.as_ref()?)))
        .collect();
    if !refused.is_empty() {
        findings.blame("topics", Status::Fail, &refused, "", "Kafka refused to create the topics of");
    }
    let unplanned: Vec<String> =
        lines.iter().filter(|line| !line.planning).map(|line| line.settings.line.clone()).collect();
    findings.blame(
        "scanner",
        Status::Warn,
        &unplanned,
        "no line is waiting for one",
        "start `tickline serve`; no scanner keeps up with",
    );
    let unserved = lines.iter().filter(|line| line.settings.track_results && line.workers == 0);
    let unserved: Vec<String> = unserved.map(|line| line.settings.line.clone()).collect();
    findings.blame("workers", Status::Warn, &unserved, "no line lacks one", "no worker is online for");
    let workers = store.list_workers(None, false, None, MAX_ROWS).await?.items;
    let offsets = workers.iter().filter_map(|worker| Some((&worker.id, worker.clock_offset_ms?)));
    let adrift: Vec<String> = offsets
        .filter(|(_, offset)| offset.abs() >= DRIFT_LIMIT_MS)
        .map(|(id, offset)| format!("{id} ({offset} ms)"))
        .collect();
    findings.blame(
        "worker clocks",
        Status::Warn,
        &adrift,
        &format!("none is {DRIFT_LIMIT_MS} ms off"),
        "run NTP on the machines of",
    );
    Ok(())
}

fn is_supported(version: &str) -> bool {
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    numbers >= if version.contains("MariaDB") { vec![10, 6] } else { vec![8, 0, 23] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_supported_from_mysql_8_0_23_and_mariadb_10_6() {
        for version in ["8.0.23", "8.4.2-log", "9.1.0", "10.6.1-MariaDB", "10.11.6-MariaDB-0+deb12u1"] {
            assert!(is_supported(version), "{version}");
        }
        for version in ["5.7.44-log", "8.0.22", "10.5.23-MariaDB", ""] {
            assert!(!is_supported(version), "{version}");
        }
    }
}

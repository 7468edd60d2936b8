//! `tickline doctor`. It changes nothing, and goes on past a failure to whatever can still be checked.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickline_admin::Page;
use tickline_admin::client::calls::{self, Me};
use tickline_admin::client::{Call, Client};
use tickline_bus::{Cluster, Copies, Settings, min_in_sync};
use tickline_core::DRIFT_LIMIT_MS;
use tickline_core::calendar::WARNING_DAYS;
use tickline_service::records::all_topics;
use tickline_store::Store;
use tickline_store::admin::Server;

use super::{Common, print};
use crate::remote::{Access, Target};
use crate::stderr::remark;

/// Tickline keeps a statement near 4 MiB, and text in hexadecimal doubles.
const MIN_PACKET_BYTES: u64 = 8 << 20;
const MAX_ROWS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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
    fn blame(
        &mut self,
        check: &'static str,
        status: Status,
        culprits: impl Iterator<Item = String>,
        well: &str,
        ill: &str,
    ) {
        match culprits.collect::<Vec<_>>() {
            none if none.is_empty() => self.add(check, Status::Ok, well),
            few if few.len() <= 8 => self.add(check, status, format!("{ill}: {}", few.join(", "))),
            many => self.add(check, status, format!("{ill}: {} and {} more", many[..8].join(", "), many.len() - 8)),
        }
    }

    fn attempt<T>(&mut self, check: &'static str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.add(check, Status::Fail, format!("{error:#}"))).ok()
    }
}

pub(super) async fn run(common: &Common) -> Result<()> {
    let (mut findings, target) = (Findings::default(), &common.target);
    // A settings file that cannot be read is a finding of the database's check.
    let server = if target.connection.file().is_ok() { target.chosen_server()? } else { None };
    let access = match &server {
        Some(server) => findings.attempt("server", target.open_server(server).await),
        None => check_connections(target, &mut findings).await?,
    };
    if let Some(access) = access {
        if let Some((url, Me { name, role, lines, payloads })) = &access.remote {
            findings.add("server", Status::Ok, format!("connected to {url}"));
            let lines = lines.as_ref().map_or_else(|| "all lines".to_owned(), |lines| lines.join(", "));
            let denied = if *payloads { "" } else { ", without payloads" };
            findings.add("token", Status::Ok, format!("{name}: {role} of {lines}{denied}"));
            remark!("MySQL's settings, Kafka and zone data are checked only with a database URL.");
        }
        let outcome = check_services(&access.api, &mut findings).await;
        findings.attempt("services", outcome);
        let outcome = check_calendars(&access.api, &mut findings).await;
        findings.attempt("calendars", outcome);
        if let Some(store) = &access.store
            && let Some((is_well, detail)) = findings.attempt("zone data", crate::zone_data::check(store).await)
        {
            findings.add("zone data", if is_well { Status::Ok } else { Status::Warn }, detail);
        }
        access.close().await;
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

/// What only a process beside MySQL and Kafka can see.
async fn check_connections(target: &Target, findings: &mut Findings) -> Result<Option<Access>> {
    let (access, kafka) = tokio::join!(target.open_database(), target.connection.cluster());
    let access = findings.attempt("database", access);
    let store = access.as_ref().and_then(|access| access.store.as_ref());
    if let Some(store) = store {
        let outcome = check_database(store, findings).await;
        findings.attempt("database", outcome);
    }
    if let Some(cluster) = findings.attempt("kafka", kafka) {
        let settings = target.connection.kafka()?;
        findings.add("kafka", Status::Ok, format!("connected to {}", settings.brokers));
        if let Some(store) = store {
            let outcome = check_topics(store, &settings, &cluster, findings).await;
            findings.attempt("topics", outcome);
        }
        let outcome = check_copies(&cluster, findings).await;
        findings.attempt("copies", outcome);
    }
    Ok(access)
}

async fn check_database(store: &Store, findings: &mut Findings) -> Result<()> {
    let Server { version, is_durable, max_allowed_packet, schema_version } = store.server().await?;
    let checkup = store.check_up().await?;
    match checkup.unfit {
        Some(unfit) => findings.add("database", Status::Fail, unfit.to_string()),
        None => findings.add("database", Status::Ok, "connected"),
    }
    let (status, detail) = match is_supported(&version) {
        true => (Status::Ok, format!("server {version}, schema {schema_version}, tickline {}", *crate::VERSION)),
        false => (Status::Fail, format!("the server is {version}; Tickline needs MySQL 8.0.23+ or MariaDB 10.6+")),
    };
    findings.add("versions", status, detail);
    let missing =
        store.missing_privileges().await?.into_iter().map(|right| format!("{} on {}", right.verb, right.table));
    findings.blame("privileges", Status::Fail, missing, "may read and write every table", "grant the user");
    let risks = [
        (!is_durable).then_some("innodb_flush_log_at_trx_commit = 1 and sync_binlog = 1, or a crash can lose runs"),
        (max_allowed_packet < MIN_PACKET_BYTES).then_some("max_allowed_packet to 8M or more"),
    ];
    let risks = risks.into_iter().flatten().map(str::to_owned);
    findings.blame("settings", Status::Warn, risks, "commits are durable", "on the server, set");
    let offset = checkup.clock_offset.num_milliseconds();
    let (status, remedy) =
        if offset.abs() < DRIFT_LIMIT_MS { (Status::Ok, "") } else { (Status::Warn, "; run NTP on both") };
    findings.add("clock", status, format!("this machine is {offset} ms off the database{remedy}"));
    Ok(())
}

async fn check_topics(store: &Store, settings: &Settings, cluster: &Cluster, findings: &mut Findings) -> Result<()> {
    let (lines, existing) = (store.lines().await?, cluster.topics().await?);
    let wanted = all_topics(&settings.topics, lines.iter().map(|line| (&line.name, &line.partitions)));
    let missing = wanted.iter().map(|spec| spec.name.clone()).filter(|name| !existing.contains_key(name));
    let ill = "missing, until `tickline serve` runs with the right to create them";
    findings.blame("topics", Status::Warn, missing, &format!("all {} exist", wanted.len()), ill);
    Ok(())
}

async fn check_copies(cluster: &Cluster, findings: &mut Findings) -> Result<()> {
    let (wanted, topics) = (cluster.replicas().await?, BTreeMap::from_iter(cluster.copies().await?));
    let mut risks = BTreeMap::<&str, (Status, Vec<String>)>::new();
    for (topic, copies) in &topics {
        if let Some((status, risk)) = risk_of(*copies, wanted) {
            risks.entry(risk).or_insert((status, Vec::new())).1.push(topic.clone());
        }
    }
    for (risk, (status, topics)) in &risks {
        findings.blame("copies", *status, topics.iter().cloned(), "", risk);
    }
    if risks.is_empty() {
        let detail = match wanted {
            _ if topics.is_empty() => "there is no topic yet".to_owned(),
            1 => "each topic has the one copy that a single broker can hold".to_owned(),
            _ => format!("each topic has {wanted} or more, all in sync"),
        };
        findings.add("copies", Status::Ok, detail);
    }
    Ok(())
}

/// The worst that is wrong with a topic's copies, on a cluster that can hold `wanted`.
fn risk_of(copies: Copies, wanted: u32) -> Option<(Status, &'static str)> {
    let Copies { replicas, in_sync, min_in_sync: needed } = copies;
    let risk = match needed {
        _ if in_sync < needed.unwrap_or(1).min(replicas) => {
            return Some((Status::Fail, "bring brokers back; too few copies are in sync to write to"));
        }
        _ if in_sync < replicas => "bring brokers back; copies are out of sync in",
        _ if replicas < wanted => "add replicas, up to 3; there are fewer than the cluster can hold of",
        Some(needed) if needed >= replicas.max(2) => "lower min.insync.replicas; it leaves no copy to spare in",
        Some(needed) if needed < min_in_sync(replicas) => {
            "set min.insync.replicas to 2; one broker can lose records of"
        }
        None if replicas > 1 => "grant DescribeConfigs; min.insync.replicas cannot be read for",
        _ => return None,
    };
    Some((Status::Warn, risk))
}

async fn rows<T: DeserializeOwned>(api: &Client, call: Call<Page<T>>) -> Result<Vec<T>> {
    Ok(api.list(&call, MAX_ROWS).await?.0.into_iter().map(|row| row.value).collect())
}

async fn check_services(api: &Client, findings: &mut Findings) -> Result<()> {
    let lines = rows(api, calls::lines()).await?;
    if lines.iter().any(|line| line.topic_error.is_some()) {
        let lacking =
            lines.iter().filter_map(|line| Some(format!("{} ({})", line.settings.line, line.topic_error.as_ref()?)));
        findings.blame("topics", Status::Fail, lacking, "", "a topic is missing for");
    }
    let unplanned = lines.iter().filter(|line| !line.planning).map(|line| line.settings.line.clone());
    let ill = "start `tickline serve`; no scanner keeps up with";
    findings.blame("scanner", Status::Warn, unplanned, "no line is waiting for one", ill);
    let unserved = lines.iter().filter(|line| line.settings.track_results && line.workers == 0);
    let unserved = unserved.map(|line| line.settings.line.clone());
    findings.blame("workers", Status::Warn, unserved, "no line lacks one", "no worker is online for");
    let workers = rows(api, calls::workers(None, false)).await?;
    let offsets = workers.iter().filter_map(|worker| Some((&worker.id, worker.clock_offset_ms?)));
    let adrift = offsets.filter(|(_, offset)| offset.abs() >= DRIFT_LIMIT_MS).map(|(id, ms)| format!("{id} ({ms} ms)"));
    let well = format!("none is {DRIFT_LIMIT_MS} ms off");
    findings.blame("worker clocks", Status::Warn, adrift, &well, "run NTP on the machines of");
    Ok(())
}

async fn check_calendars(api: &Client, findings: &mut Findings) -> Result<()> {
    let calendars = rows(api, calls::calendars()).await?;
    let ending = calendars.iter().filter_map(|entry| Some(format!("{} ({})", entry.name, entry.warning.as_ref()?)));
    let well = format!("none that is in use runs out within {WARNING_DAYS} days");
    findings.blame("calendars", Status::Warn, ending, &well, "import the coming holidays, and extend valid_until of");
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
    fn a_topics_copies_are_judged_by_what_the_cluster_can_hold() {
        let risk = |wanted, replicas, in_sync, min_in_sync| risk_of(Copies { replicas, in_sync, min_in_sync }, wanted);
        for (wanted, replicas, needed) in
            [(1, 1, Some(1)), (1, 1, None), (2, 2, Some(1)), (3, 3, Some(2)), (3, 5, Some(3))]
        {
            assert_eq!(risk(wanted, replicas, replicas, needed), None);
        }
        for (found, status, remedy) in [
            (risk(3, 3, 1, Some(2)), Status::Fail, "too few"),
            (risk(1, 1, 0, None), Status::Fail, "too few"),
            (risk(3, 3, 2, Some(2)), Status::Warn, "out of sync"),
            (risk(3, 1, 1, Some(1)), Status::Warn, "add replicas"),
            (risk(3, 3, 3, Some(3)), Status::Warn, "lower min.insync"),
            (risk(1, 1, 1, Some(2)), Status::Warn, "lower min.insync"),
            (risk(3, 3, 3, Some(1)), Status::Warn, "to 2"),
            (risk(3, 3, 3, None), Status::Warn, "DescribeConfigs"),
        ] {
            assert!(found.is_some_and(|found| found.0 == status && found.1.contains(remedy)), "{remedy}: {found:?}");
        }
    }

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

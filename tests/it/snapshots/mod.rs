//! The public surface as plain files, so that a change to it shows in review. `TICKLINE_BLESS=1` rewrites them.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use similar::TextDiff;

use crate::operate::address;
use crate::rig::Rig;

/// Every view is for users too.
const USERS_TABLES: &str = "'tickline_jobs', 'tickline_lines', 'tickline_requests', 'tickline_calendars', \
                            'tickline_calendar_days', 'tickline_limits'";

fn assert_matches(file: &str, current: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/snapshots").join(file);
    if std::env::var_os("TICKLINE_BLESS").is_some() {
        std::fs::write(&path, current).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        stored == current,
        "{file} is out of date: run the tests with TICKLINE_BLESS=1 and review the change\n{}",
        TextDiff::from_lines(stored.as_str(), current).unified_diff()
    );
}

/// The help of a command, and then of each under it. A section that all share is given the first time only.
fn help(path: &[&str], shared: &mut HashSet<String>) -> String {
    // The help shows the values of variables.
    let output = Command::new(env!("CARGO_BIN_EXE_tickline")).env_clear().args(path).arg("--help").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut sections = vec![format!("$ {} --help\n", [&["tickline"], path].concat().join(" "))];
    for line in String::from_utf8(output.stdout).unwrap().lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        if line.ends_with(':') && !line.starts_with(' ') {
            sections.push(String::new());
        }
        sections.last_mut().unwrap().extend([line, "\n"]);
    }
    let (mut own, mut below) = (String::new(), String::new());
    for section in &sections {
        match section.split_once('\n').unwrap() {
            (heading @ ("Connection:" | "Logging:" | "Time zones:"), _) if !shared.insert(section.clone()) => {
                own.extend([heading, " as above\n"]);
            }
            _ => own += section,
        }
    }
    let commands = sections.iter().filter_map(|section| section.strip_prefix("Commands:\n")).flat_map(str::lines);
    for name in commands.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        below.extend(["\n".to_owned(), help(&[path, &[name]].concat(), shared)]);
    }
    own + &below
}

#[test]
fn every_commands_help_is_as_recorded() {
    assert_matches("help.txt", &help(&[], &mut HashSet::new()));
}

#[tokio::test]
async fn the_openapi_document_is_as_recorded() {
    let rig = Rig::new().await;
    let admin = rig.serve(&["--role", "admin"]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let answer = client.get(format!("http://{}/api/openapi.json", address(&admin).await)).send().await.unwrap();
    let mut document: Value = answer.json().await.unwrap();
    assert_eq!(document["info"]["version"].take(), env!("CARGO_PKG_VERSION"));
    document.sort_all_objects();
    assert_matches("openapi.json", &format!("{document:#}\n"));
}

/// In a form that MySQL and MariaDB share. They differ in integers' display widths, in how they quote a default and
/// print a CHECK, and in the exact types that they derive for a view. So a CHECK is given by its name, which states it.
#[tokio::test]
async fn the_users_tables_and_views_are_as_recorded() {
    let rig = Rig::new().await;
    let tables = format!(
        "SELECT table_name, table_type = 'VIEW' FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND (table_name IN ({USERS_TABLES}) OR table_type = 'VIEW')"
    );
    let mut tables = rig.rows(&tables).await;
    tables.sort();
    let mut text = String::new();
    for (table, is_view) in tables.iter().filter_map(|row| row.split_once(' ')) {
        let own = format!("table_schema = DATABASE() AND table_name = '{table}'");
        let (kind, column) = if is_view == "1" { ("VIEW", VIEW_COLUMN) } else { ("TABLE", TABLE_COLUMN) };
        let columns = format!(
            "SELECT column_name, {column} FROM information_schema.columns \
             WHERE {own} AND extra NOT LIKE '%INVISIBLE%' ORDER BY ordinal_position"
        );
        let constraints = format!(
            "SELECT 'CHECK', constraint_name FROM information_schema.table_constraints \
             WHERE {own} AND constraint_type = 'CHECK'"
        );
        let keys = format!(
            "SELECT 'KEY', index_name, GROUP_CONCAT(column_name ORDER BY seq_in_index) \
             FROM information_schema.statistics WHERE {own} AND non_unique = 0 GROUP BY index_name"
        );
        let mut rules = [rig.rows(&constraints).await, rig.rows(&keys).await].concat();
        rules.sort();
        text += &format!("{kind} {table}\n");
        text.extend(rig.rows(&columns).await.iter().chain(&rules).map(|line| format!("  {line}\n")));
    }
    assert_matches("tables.txt", &text);
}

const TABLE_COLUMN: &str = "CONCAT_WS(' ',
    REGEXP_REPLACE(column_type, 'int[(][0-9]+[)]', 'int'),
    NULLIF(collation_name, 'utf8mb4_bin'),
    IF(is_nullable = 'NO', 'NOT NULL', NULL),
    CONCAT('DEFAULT ', REPLACE(TRIM(BOTH '''' FROM NULLIF(column_default, 'NULL')), 'current_timestamp', 'CURRENT_TIMESTAMP')),
    IF(extra LIKE '%auto_increment%', 'AUTO_INCREMENT', NULL))";

const VIEW_COLUMN: &str = "CASE
    WHEN data_type LIKE '%int' OR data_type = 'decimal' THEN 'number'
    WHEN data_type LIKE '%text' OR data_type IN ('char', 'varchar', 'enum') THEN 'text'
    ELSE SUBSTRING_INDEX(column_type, ' ', 1) END";

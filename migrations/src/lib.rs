//! Tickline's SQL migrations (internal).
//!
//! A released file is never edited. MySQL cannot roll back DDL, so every statement must be safe to run twice: an
//! interrupted migration is simply run again. An `ALTER TABLE` whose first clause is `ADD COLUMN` is safe as it
//! stands: it is atomic, and is left out where that column exists. A statement ends with a semicolon at the end of
//! a line.

/// One numbered SQL file.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    /// Its number, from 1.
    pub version: u32,
    /// What it is for.
    pub name: &'static str,
    /// A program that knows the migrations up to this one can still run on the result, as in a rolling upgrade.
    pub oldest_reader: u32,
    /// Its statements.
    pub sql: &'static str,
}

/// Every migration, in order.
pub const ALL: &[Migration] = &[
    Migration { version: 1, name: "user_tables", oldest_reader: 3, sql: include_str!("../0001_user_tables.sql") },
    Migration { version: 2, name: "ledger", oldest_reader: 3, sql: include_str!("../0002_ledger.sql") },
    Migration { version: 3, name: "views", oldest_reader: 3, sql: include_str!("../0003_views.sql") },
    Migration { version: 4, name: "admin", oldest_reader: 3, sql: include_str!("../0004_admin.sql") },
    Migration { version: 5, name: "alerts", oldest_reader: 3, sql: include_str!("../0005_alerts.sql") },
    Migration { version: 6, name: "job_columns", oldest_reader: 3, sql: include_str!("../0006_job_columns.sql") },
    Migration { version: 7, name: "request_reach", oldest_reader: 3, sql: include_str!("../0007_request_reach.sql") },
    Migration { version: 8, name: "logs", oldest_reader: 3, sql: include_str!("../0008_logs.sql") },
    Migration { version: 9, name: "zone_data", oldest_reader: 3, sql: include_str!("../0009_zone_data.sql") },
    Migration { version: 10, name: "true_counts", oldest_reader: 3, sql: include_str!("../0010_true_counts.sql") },
    Migration { version: 11, name: "bulk_releases", oldest_reader: 3, sql: include_str!("../0011_bulk_releases.sql") },
    Migration { version: 12, name: "placing", oldest_reader: 3, sql: include_str!("../0012_placing.sql") },
    Migration { version: 13, name: "verbs", oldest_reader: 3, sql: include_str!("../0013_verbs.sql") },
    Migration { version: 14, name: "bulk_actions", oldest_reader: 3, sql: include_str!("../0014_bulk_actions.sql") },
    Migration { version: 15, name: "watching", oldest_reader: 3, sql: include_str!("../0015_watching.sql") },
    Migration {
        version: 16,
        name: "token_payloads",
        oldest_reader: 3,
        sql: include_str!("../0016_token_payloads.sql"),
    },
    Migration { version: 17, name: "sessions", oldest_reader: 3, sql: include_str!("../0017_sessions.sql") },
    Migration { version: 18, name: "processes", oldest_reader: 3, sql: include_str!("../0018_processes.sql") },
    Migration {
        version: 19,
        name: "broadcast_workers",
        oldest_reader: 3,
        sql: include_str!("../0019_broadcast_workers.sql"),
    },
];

impl Migration {
    /// The statements, one by one, each in a form that can be run twice.
    pub fn statements(&self) -> impl Iterator<Item = String> {
        self.sql.split(";\n").map(str::trim).filter(|statement| !statement.is_empty()).map(repeatable)
    }
}

/// MySQL has no `ADD COLUMN IF NOT EXISTS`, and a DBA's client runs these too, so the condition is in the SQL.
fn repeatable(statement: &str) -> String {
    let (comments, code) = statement.split_at(statement.find("ALTER TABLE ").unwrap_or(0));
    let ["ALTER", "TABLE", table, "ADD", "COLUMN", column, ..] = code.split_whitespace().collect::<Vec<_>>()[..] else {
        return statement.to_owned();
    };
    format!(
        "{comments}SET @tickline_step = IF(EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = \
         DATABASE()\n  AND table_name = '{table}' AND column_name = '{column}'), 'DO 0',\n'{}');\n\
         PREPARE tickline_step FROM @tickline_step;\nEXECUTE tickline_step",
        code.replace('\'', "''")
    )
}

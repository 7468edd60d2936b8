use sqlx::{AssertSqlSafe, Executor, MySqlPool};
use tickline_devstack::MysqlOptions;

use super::site::{Site, printed, run, tickline};
use crate::rig::{Notes, Rig, Running};

#[tokio::test]
async fn on_the_printed_schema_and_grants_a_team_runs_its_own_line_and_reaches_no_other() {
    let mut rig = Rig::new().await;
    let site = Site::start(rig.dir.path(), MysqlOptions::default()).await;
    let long = "a-line-with-the-longest-name-that-is-allowed-sixty-three-chars-";
    for _twice in 0..2 {
        site.dba(&printed("migrate --print"));
        site.dba(&printed(&format!("grants --line my-team --line {long} --line invalid")));
    }
    let granted =
        "SELECT COUNT(DISTINCT table_name) FROM information_schema.table_privileges WHERE grantee LIKE '%_service%'";
    let all = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'tickline' AND table_name NOT LIKE '%\\_team\\_%'";
    assert_eq!(site.dba(granted), site.dba(all));
    rig.pool = site.root_pool().await;
    let (service, team) = (site.unlock("tickline_service"), site.unlock("tickline_team_my_team"));
    let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.env("TICKLINE_DATABASE_URL", &service);
    let _serve = rig.spawn(serve);
    let _worker = Running::start(Notes::default().on(rig.worker("my-team")));
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('other', 'theirs', 'note', NOW(3))").await;
    rig.until("SELECT state FROM tickline_run_history", "released").await;
    let theirs = rig.value("SELECT run_key FROM tickline_run_history").await;

    let root = std::mem::replace(&mut rig.pool, MySqlPool::connect(&team).await.unwrap());
    let view = |name: &str| format!("tickline_team_my_team_{name}");
    let (jobs, requests) = (view("jobs"), view("requests"));
    rig.sql(&format!(
        "INSERT INTO {jobs} (line, name, handler, priority, tenant) VALUES ('my-team', 'ours', 'typo', 3, 'shop-7'); \
         UPDATE {jobs} SET handler = 'note'"
    ))
    .await;
    rig.until(&format!("SELECT COUNT(*) FROM {} WHERE definition LIKE '%note%'", view("job_versions")), "1").await;
    rig.sql(&format!(
        "INSERT INTO {requests} (line, name, action, run_key) \
         VALUES ('my-team', 'ours', 'run', NULL), ('my-team', NULL, 'cancel', '{theirs}')"
    ))
    .await;
    rig.until(&format!("SELECT state FROM {requests} ORDER BY id"), "done, refused").await;
    rig.until(&format!("SELECT name, state FROM {}", view("run_history")), "ours succeeded").await;
    let ours = format!("SELECT priority, tenant, progress_done FROM {}", view("run_history"));
    assert_eq!(rig.value(&ours).await, "3 shop-7 NULL");
    for name in ["jobs", "attempt_history", "job_versions", "workers"] {
        rig.until(&format!("SELECT DISTINCT line FROM {}", view(name)), "my-team").await;
    }
    for (statement, refusal) in [
        ("SELECT * FROM tickline_jobs".to_owned(), "denied"),
        ("SELECT * FROM tickline_run_history".to_owned(), "denied"),
        ("SELECT * FROM tickline_team_invalid_jobs".to_owned(), "denied"),
        (format!("INSERT INTO {jobs} (line, name, handler) VALUES ('other', 'x', 'h')"), "CHECK OPTION"),
        (format!("REPLACE INTO {jobs} (line, name, handler) VALUES ('other', 'theirs', 'h')"), "CHECK OPTION"),
        (
            format!(
                "INSERT INTO {jobs} (line, name, handler) VALUES ('other', 'theirs', 'h') \
                 ON DUPLICATE KEY UPDATE line = 'my-team'"
            ),
            "CHECK OPTION",
        ),
        (format!("UPDATE {jobs} SET line = 'other'"), "CHECK OPTION"),
        (format!("INSERT INTO {requests} (line, name, action) VALUES ('other', 'theirs', 'cancel')"), "CHECK OPTION"),
        (format!("INSERT INTO {requests} (id, line, name, action) VALUES (99, 'my-team', 'ours', 'run')"), "denied"),
        (format!("INSERT INTO {requests} (line, action, also_lines) VALUES ('my-team', 'retry', '*')"), "denied"),
        (format!("DELETE FROM {}", view("run_history")), "denied"),
    ] {
        let error = rig.pool.execute(AssertSqlSafe(statement.as_str())).await.unwrap_err().to_string();
        assert!(error.contains(refusal), "{statement}: {error}");
    }
    rig.sql(&format!("DELETE FROM {jobs}")).await;
    rig.pool = root;
    let left =
        "SELECT name, j.handler, r.state FROM tickline_jobs j LEFT JOIN tickline_run_history r USING (line, name)";
    assert_eq!(rig.value(left).await, "theirs note released");
    let service = MySqlPool::connect(&service).await.unwrap();
    for statement in ["DROP TABLE tickline_logs", "DELETE FROM tickline_migrations"] {
        assert!(service.execute(statement).await.unwrap_err().to_string().contains("denied"));
    }
}

#[test]
fn odd_names_are_quoted_or_refused() {
    assert!(printed("grants --schema my`app").contains("ON `my``app`.`tickline_jobs` TO"));
    assert!(run(&mut tickline("grants --line Team's"), "").unwrap_err().contains("lower-case letters"));
    assert!(run(&mut tickline("grants --host a\nb"), "").unwrap_err().contains("--host takes"));
}

#[tokio::test]
async fn a_migration_that_was_passed_over_stops_serve_and_is_applied_later() {
    let rig = Rig::new().await;
    rig.sql("DROP VIEW tickline_workers; DELETE FROM tickline_migrations WHERE version = 3").await;
    rig.serve(&[]).says("lacks migration 3").await;
    assert_eq!(run(&mut rig.command(&["migrate"]), "").unwrap(), "Applied: views.\n");
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_workers").await, "0");
}

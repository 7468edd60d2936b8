//! `tickline import xxl-job`, on tables with the columns that XXL-JOB has at each version.

use super::{Database, Outcome, assert_has, offline, run_script};

const SINCE_2_3: &str = "schedule_type VARCHAR(50) DEFAULT 'CRON', schedule_conf VARCHAR(128) DEFAULT '0 0 9 ? * 2', \
    misfire_strategy VARCHAR(50) DEFAULT 'DO_NOTHING'";

async fn database(schedule_columns: &str, rows: &str) -> Database {
    let database = Database::new().await;
    let tables = format!(
        "CREATE TABLE xxl_job_group (id INT, app_name VARCHAR(64), title VARCHAR(64), address_type TINYINT);
         INSERT INTO xxl_job_group VALUES (1, 'Order_Service', '订单', 0), (2, 'pay', 'Pay', 1);
         CREATE TABLE xxl_job_info (
           id INT PRIMARY KEY, job_desc VARCHAR(255), job_group INT DEFAULT 1, {schedule_columns},
           trigger_status TINYINT DEFAULT 1, trigger_next_time BIGINT DEFAULT 0, child_jobid VARCHAR(255),
           glue_type VARCHAR(50) DEFAULT 'BEAN', glue_source MEDIUMTEXT, author VARCHAR(64), alarm_email VARCHAR(255),
           executor_handler VARCHAR(255) DEFAULT 'work', executor_param TEXT, executor_timeout INT DEFAULT 0,
           executor_fail_retry_count INT DEFAULT 0, executor_route_strategy VARCHAR(50) DEFAULT 'ROUND',
           executor_block_strategy VARCHAR(50) DEFAULT 'SERIAL_EXECUTION') CHARSET utf8mb4;
         {rows}"
    );
    database.sql(&tables).await;
    database
}

fn import(database: &Database, flags: &[&str]) -> Outcome {
    let command = ["import", "xxl-job", database.schema.url(), "--timezone", "Asia/Shanghai"];
    let outcome = offline(&[&command, flags].concat(), "").ok();
    database.apply(&outcome.out, &[]).ok();
    outcome
}

#[tokio::test]
async fn schedules_routing_blocking_retries_and_timeouts_carry_over() {
    let rows = r#"
        INSERT INTO xxl_job_info (id, job_desc, executor_param, executor_timeout, executor_fail_retry_count, author,
            alarm_email, executor_route_strategy, executor_block_strategy, misfire_strategy)
        VALUES (1, '对账', 'a="1"', 90, 2, '张三', 'ops@example.com', 'CONSISTENT_HASH', 'DISCARD_LATER', 'FIRE_ONCE_NOW');
        INSERT INTO xxl_job_info (id, job_desc, job_group, schedule_type, schedule_conf, trigger_next_time,
            executor_route_strategy, executor_block_strategy)
        VALUES (2, 'poll', 2, 'FIX_RATE', '45', 1800000007000, 'SHARDING_BROADCAST', 'COVER_EARLY');
        INSERT INTO xxl_job_info (id, job_desc, schedule_type, schedule_conf, trigger_status)
        VALUES (3, '对账 ', 'NONE', NULL, 0), (4, 'off', 'CRON', '0 0 0 * * ? *', 0), (5, 'bad', 'CRON', '0 0 99 * * ?', 1)"#;
    let database = database(SINCE_2_3, rows).await;
    let outcome = import(&database, &[]);
    let columns = "SELECT line, name, schedule, dialect, timezone, starts_at, misfire, overlap, routing_key, broadcast, \
        timeout, max_attempts, payload, owner, paused FROM tickline_jobs ORDER BY description";
    let expected = [
        r#"order-service|对账|0 0 9 ? * 2|quartz|Asia/Shanghai|-|fire_once|skip|xxl-job-1|0|90s|3|"a=\"1\""|张三|1"#,
        "pay|poll|@every 45s|-|UTC|2027-01-15 08:00:07.000|skip|replace|-|1|-|1|-|-|1",
        "order-service|对账-2|-|-|UTC|-|fire_once|queue|-|0|-|1|-|-|1",
        "order-service|off|0 0 0 * * ? *|quartz|Asia/Shanghai|-|skip|queue|-|0|-|1|-|-|1",
    ];
    assert_eq!(database.rows(columns).await, expected);
    let remarks =
        ["ops@example.com", "entered by hand", "leave it paused\n      job 4 (off)", "left out: job 5 (bad): the hour"];
    assert_has(&outcome.err, &remarks);
}

#[tokio::test]
async fn the_bridge_gets_each_jobs_parameter_app_route_and_blocking() {
    let rows = r#"INSERT INTO xxl_job_info (id, job_desc, executor_route_strategy, executor_block_strategy, executor_param)
        VALUES (1, 'a', 'FIRST', 'SERIAL_EXECUTION', '{"n": 1}'), (2, 'b', 'SHARDING_BROADCAST', 'COVER_EARLY', NULL),
        (3, 'c', 'FAILOVER', 'DISCARD_LATER', ''), (4, 'd', 'ROUND', 'DISCARD_LATER', ''), (5, 'e', 'BUSYOVER', NULL, ''),
        (6, 'f', 'OUR_OWN', 'SERIAL_EXECUTION', '')"#;
    let database = database(SINCE_2_3, rows).await;
    let outcome = import(&database, &["--bridge"]);
    let columns = "SELECT handler, overlap, broadcast, routing_key, payload FROM tickline_jobs ORDER BY name";
    let expected = [
        r#"work|queue|0|-|{"param": "{\"n\": 1}", "app": "Order_Service", "route": "FIRST"}"#,
        r#"work|allow|0|-|{"param": "", "app": "Order_Service", "route": "SHARDING_BROADCAST", "block": "COVER_EARLY"}"#,
        r#"work|skip|0|-|{"param": "", "app": "Order_Service", "route": "FAILOVER"}"#,
        r#"work|allow|0|-|{"param": "", "app": "Order_Service", "route": "ROUND", "block": "DISCARD_LATER"}"#,
        r#"work|allow|0|-|{"param": "", "app": "Order_Service", "route": "BUSYOVER", "block": "SERIAL_EXECUTION"}"#,
        r#"work|queue|0|-|{"param": "", "app": "Order_Service", "route": "FIRST"}"#,
    ];
    assert_eq!(database.rows(columns).await, expected);
    assert_has(&outcome.err, &["`OUR_OWN` is unknown", "must register with the bridge"]);
    assert!(!outcome.err.contains("--app"), "{}", outcome.err);
}

#[tokio::test]
async fn the_bridge_gets_glue_source_and_the_flags_for_lines_that_it_would_not_find() {
    let rows = r"INSERT INTO xxl_job_group VALUES (3, '报表', '', 0), (4, 'order-service', '', 0);
        INSERT INTO xxl_job_info (id, job_desc, job_group, glue_type, glue_source) VALUES
        (1, 'a', 3, 'GLUE_GROOVY', 'class A {}'), (2, 'b', 4, 'GLUE_SHELL', 'echo $1\r\n')";
    let database = database(SINCE_2_3, rows).await;
    let outcome = import(&database, &["--bridge"]);
    let jobs = database.rows("SELECT line, handler, script FROM tickline_jobs ORDER BY name").await;
    assert_eq!(jobs, ["executor-3|glue-groovy|class A {}", "order-service|glue-shell|echo $1\n"]);
    let apps = "Order_Service=order-service, pay=pay, 报表=executor-3, order-service=order-service";
    assert_has(&outcome.err, &["--allow-glue", "with --app for each", apps]);
}

#[tokio::test]
async fn version_2_2_has_its_schedule_in_job_cron_and_skips_misfires() {
    let rows = "INSERT INTO xxl_job_info (id, job_desc, job_cron) VALUES (1, 'old', '0 0/5 * * * ?')";
    let database = database("job_cron VARCHAR(128)", rows).await;
    assert_has(&offline(&["import", "xxl-job", database.schema.url()], "").refused(), &["--timezone"]);
    import(&database, &["--bridge"]);
    assert_eq!(
        database.rows("SELECT schedule, dialect, misfire FROM tickline_jobs").await,
        ["0 0/5 * * * ?|quartz|skip"]
    );
}

#[tokio::test]
async fn a_child_runs_after_each_parent_and_on_its_own_schedule() {
    let rows = "INSERT INTO xxl_job_info (id, job_desc, trigger_status, child_jobid) VALUES (1, 'a', 1, '3, 99'), \
        (2, 'b/1', 1, '3,5'), (3, 'c', 0, '4'), (4, 'd', 0, '3'), (5, 'e', 1, '5'), (6, 'x', 0, '7'), (7, 'y', 0, '6')";
    let database = database(SINCE_2_3, rows).await;
    let outcome = import(&database, &["--bridge"]);
    let graph =
        "SELECT name, schedule IS NOT NULL, REPLACE(depends_on, 'order-service/', '') FROM tickline_jobs ORDER BY name";
    let expected = [
        "a|1|-",
        "b/1|1|-",
        r#"c|0|["a"]"#,
        r#"c after b/1|0|["b/1"]"#,
        r#"d|0|["c"]"#,
        r#"d after c after b/1|0|["c after b/1"]"#,
        "e|1|-",
        r#"e after b/1|0|["b/1"]"#,
        "x|1|-",
        r#"y|0|["x"]"#,
    ];
    assert_eq!(database.rows(graph).await, expected);
    assert_has(&outcome.err, &["child job 99 does not exist", "child job 3 would close a cycle", "several ways"]);
}

#[tokio::test]
async fn glue_scripts_get_their_three_arguments_and_java_is_reported() {
    let rows = r##"INSERT INTO xxl_job_info (id, job_desc, glue_type, executor_param, glue_source) VALUES
        (1, 'sh', 'GLUE_SHELL', '$(id) `x` *\n', '#!/bin/bash\necho "$1|$2|$3"'),
        (2, 'py', 'GLUE_PYTHON', NULL, 'import sys\n"""\nEND_OF_GLUE\n"""\nprint(sys.argv[1:], "$HOME")'),
        (3, 'java', 'GLUE_GROOVY', NULL, 'class A {}'),
        (4, 'crlf', 'GLUE_SHELL', 'x', CONCAT(_utf8mb4 x'efbbbf', '#!/bin/bash\r\nif true; then\r\n echo $1\r\nfi\r\nexit 0\r\n'))"##;
    let outcome = import(&database(SINCE_2_3, rows).await, &[]);
    let jobs = outcome.jobs();
    let shard = [("TICKLINE_RUN_SHARD", "2"), ("TICKLINE_RUN_SHARDS", "5")];
    assert_eq!(run_script(&jobs[0], &shard), "$(id) `x` *\n|2|5\n");
    assert_eq!(run_script(&jobs[1], &[]), "['', '0', '1'] $HOME\n");
    assert_eq!(jobs[2]["handler"].as_str(), Some("glue-3"));
    assert_eq!(run_script(&jobs[3], &[]), "x\n");
    assert_has(&outcome.err, &["GLUE_GROOVY source cannot run here", "job 3 (java)", "--allow-scripts"]);
}

#[tokio::test]
async fn a_wrong_database_or_password_is_named_and_the_password_is_not() {
    let database = Database::new().await;
    let url = database.schema.url();
    assert_has(&offline(&["import", "xxl-job", url], "").refused(), &["no table xxl_job_info"]);
    let error = offline(&["import", "xxl-job", &url.replace('@', "hunter2@")], "").refused();
    assert!(error.contains("Access denied") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_schedule_keeps_the_times_that_it_had_there() {
    let rows = "INSERT INTO xxl_job_info (id, job_desc, schedule_conf) VALUES (1, 'a', '0 0 9 1 JAN/3 ?'), (2, 'b', '0/0 0 9 ? * THUR')";
    let database = database(SINCE_2_3, rows).await;
    assert_has(&import(&database, &["--bridge"]).err, &["`0 0 9 1 JAN/3 ?` fired as `0 0 9 1 JAN ?` does"]);
    let schedules = database.rows("SELECT schedule FROM tickline_jobs ORDER BY name").await;
    assert_eq!(schedules, ["0 0 9 1 JAN ?", "0/0 0 9 ? * THUR"]);
}

#[tokio::test]
async fn tables_that_are_too_old_or_too_large_are_refused_as_such() {
    let database = Database::new().await;
    let refusal = || offline(&["import", "xxl-job", database.schema.url()], "").refused();
    database.sql("CREATE TABLE XXL_JOB_QRTZ_TRIGGER_INFO (id INT)").await;
    assert_has(&refusal(), &["XXL-JOB 2.0 or earlier, which is too old"]);
    let many = "CREATE TABLE d (id INT); INSERT INTO d VALUES (1), (2), (3), (4), (5), (6), (7); \
                CREATE TABLE xxl_job_info AS SELECT a.id FROM d a, d b, d c, d e, d f, d g";
    database.sql(many).await;
    assert_has(&refusal(), &["xxl_job_info: it has over 100000 rows"]);
}

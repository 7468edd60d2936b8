//! A team's 400 jobs, from XXL-JOB's tables to their runs on its executors, with the commands of `docs/xxl-job.md`.

use std::process::Command;
use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, MySqlPool};
use tickline_devstack::testing;

use super::executor::{Library, Properties, next_port};
use super::site::{Bridge, Site, assert_has};
use crate::rig::{PATIENCE, Rig};

const JOBS: u32 = 400;
const APPS: [&str; 2] = ["Order_Service", "pay"];
const BLOCKS: [&str; 3] = ["SERIAL_EXECUTION", "DISCARD_LATER", "COVER_EARLY"];
const ROUTES: [&str; 10] = [
    "FIRST",
    "LAST",
    "ROUND",
    "RANDOM",
    "CONSISTENT_HASH",
    "LEAST_FREQUENTLY_USED",
    "LEAST_RECENTLY_USED",
    "FAILOVER",
    "BUSYOVER",
    "SHARDING_BROADCAST",
];

/// XXL-JOB's own script is under the GPL, so these only have its columns. `TICKLINE_TEST_XXL_JOB_TABLES` names a copy
/// of that script, from 2.3 to 3.3, to use in their place.
const TABLES: &str = "
    CREATE TABLE xxl_job_group (id INT PRIMARY KEY, app_name VARCHAR(64) NOT NULL, title VARCHAR(12) NOT NULL,
      address_type TINYINT NOT NULL DEFAULT 0, address_list TEXT, update_time DATETIME) CHARSET utf8mb4;
    CREATE TABLE xxl_job_info (id INT PRIMARY KEY, job_group INT NOT NULL, job_desc VARCHAR(255) NOT NULL,
      author VARCHAR(64), alarm_email VARCHAR(255), child_jobid VARCHAR(255), add_time DATETIME, update_time DATETIME,
      schedule_type VARCHAR(50) NOT NULL, schedule_conf VARCHAR(128), misfire_strategy VARCHAR(50) NOT NULL,
      executor_handler VARCHAR(255), executor_param VARCHAR(512), executor_timeout INT NOT NULL,
      executor_route_strategy VARCHAR(50), executor_block_strategy VARCHAR(50), executor_fail_retry_count INT NOT NULL,
      glue_type VARCHAR(50) NOT NULL, glue_source MEDIUMTEXT, glue_remark VARCHAR(128), glue_updatetime DATETIME,
      trigger_status TINYINT NOT NULL, trigger_last_time BIGINT NOT NULL DEFAULT 0,
      trigger_next_time BIGINT NOT NULL DEFAULT 0) CHARSET utf8mb4";

/// Each leaves in the journal what `echo` would.
const SHELL: &str = r#"echo "start 1 $NAME $2/$3" >> "$STAGE/$1.journal""#;
const GROOVY: &str = r#"import com.xxl.job.core.context.XxlJobHelper as Run
class Job extends com.xxl.job.core.handler.IJobHandler {
    void execute() {
        new File("${System.env.STAGE}/${Run.jobParam}.journal") << "start 1 ${System.env.NAME} ${Run.shardIndex}/${Run.shardTotal}\n".toString()
    }
}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Cron,
    FixedRate,
    /// Its child is the next job, which is on the other app.
    Parent,
    Child,
    Manual,
    Stopped,
    Retried,
    Shell,
    Groovy,
}

struct Job {
    id: u32,
    kind: Kind,
    route: &'static str,
}

impl Job {
    /// The cycles of kinds, routes and blocking strategies have no factor in common, so they meet in every way.
    fn new(id: u32) -> Self {
        let kind = match id % 13 {
            1 => Kind::Parent,
            2 => Kind::Child,
            3 => Kind::Manual,
            4 => Kind::Stopped,
            5 => Kind::Retried,
            6 => Kind::Shell,
            // One for each app, and run last, since an executor answers nothing else while it compiles.
            7 if (20..40).contains(&id) => Kind::Groovy,
            8 | 9 => Kind::FixedRate,
            _ => Kind::Cron,
        };
        Self { id, kind, route: ROUTES[id as usize % ROUTES.len()] }
    }

    fn tag(&self) -> String {
        format!("job-{}", self.id)
    }

    async fn insert(&self, pool: &MySqlPool) {
        let Self { id, kind, route } = *self;
        let schedule = match kind {
            Kind::Child | Kind::Manual | Kind::Groovy => ("NONE", String::new()),
            Kind::FixedRate => ("FIX_RATE", "30".into()),
            _ => ("CRON", format!("{}/30 * * * * ?", id % 30)),
        };
        let (glue, source, handler) = match kind {
            Kind::Shell => ("GLUE_SHELL", SHELL, ""),
            Kind::Groovy => ("GLUE_GROOVY", GROOVY, ""),
            Kind::Retried => ("BEAN", "", "flaky"),
            _ => ("BEAN", "", "echo"),
        };
        let insert = "INSERT INTO xxl_job_info SET id = ?, job_group = ?, job_desc = ?, author = '张三', \
            schedule_type = ?, schedule_conf = ?, trigger_status = ?, child_jobid = ?, misfire_strategy = ?, \
            glue_type = ?, glue_source = ?, glue_updatetime = NOW(), executor_handler = ?, executor_param = ?, \
            executor_route_strategy = ?, executor_block_strategy = ?, executor_timeout = ?, executor_fail_retry_count = ?, \
            trigger_next_time = (UNIX_TIMESTAMP() - ?) * 1000";
        sqlx::query(insert)
            .bind(id)
            .bind(id % 2 + 1)
            .bind(format!("对账 {kind:?} {id}"))
            .bind(schedule.0)
            .bind(schedule.1)
            .bind(!matches!(kind, Kind::Child | Kind::Manual | Kind::Groovy | Kind::Stopped))
            .bind(if kind == Kind::Parent { (id + 1).to_string() } else { String::new() })
            .bind(if id % 7 == 0 { "FIRE_ONCE_NOW" } else { "DO_NOTHING" })
            .bind(glue)
            .bind(source)
            .bind(handler)
            .bind(self.tag())
            .bind(route)
            .bind(BLOCKS[id as usize % BLOCKS.len()])
            .bind(id % 4 * 300)
            .bind(if kind == Kind::Retried { 2 } else { 0 })
            .bind(id % 30)
            .execute(pool)
            .await
            .unwrap();
    }

    /// Each app has the executors `a` and `b`, or `c` and `d`. The bridge has found those in `slow` slow to answer.
    fn check(&self, mut calls: Vec<String>, slow: &[&str]) {
        let [first, last] = if self.id.is_multiple_of(2) { ["a", "b"] } else { ["c", "d"] };
        let (on_first, on_last) = (format!("0/1 {first}"), format!("0/1 {last}"));
        calls.dedup();
        let is_right = match (self.kind, self.route) {
            (Kind::Stopped, _) => calls.is_empty(),
            (_, "SHARDING_BROADCAST") => calls == [format!("0/2 {first}"), format!("1/2 {last}")],
            (_, "FIRST") => calls == [on_first],
            (_, "FAILOVER") if !slow.contains(&first) => calls == [on_first],
            (_, "LAST") => calls == [on_last],
            (_, "CONSISTENT_HASH") => calls == [on_first] || calls == [on_last],
            // These have been called at least three times.
            (Kind::Retried, "ROUND" | "LEAST_FREQUENTLY_USED" | "LEAST_RECENTLY_USED") => calls == [on_first, on_last],
            _ => !calls.is_empty() && calls.iter().all(|call| [&on_first, &on_last].contains(&call)),
        };
        assert!(is_right, "job {}, {:?} with {}: {calls:?}", self.id, self.kind, self.route);
    }
}

async fn fill(url: &str, jobs: &[Job]) {
    let tables: String = std::env::var("TICKLINE_TEST_XXL_JOB_TABLES").map_or(TABLES.into(), |path| {
        let names_a_schema =
            |line: &str| ["create database", "use "].iter().any(|s| line.to_lowercase().starts_with(s));
        std::fs::read_to_string(path).unwrap().split_inclusive('\n').filter(|line| !names_a_schema(line)).collect()
    });
    let groups = "DELETE FROM xxl_job_info; DELETE FROM xxl_job_group; \
        INSERT INTO xxl_job_group (id, app_name, title) VALUES (1, 'Order_Service', '订单'), (2, 'pay', 'Pay')";
    let pool = MySqlPool::connect(url).await.unwrap();
    for statements in [tables, groups.into()] {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&pool).await.unwrap();
    }
    for job in jobs {
        job.insert(&pool).await;
    }
}

/// The guide's first block of commands.
fn guides_commands() -> Vec<String> {
    let block = include_str!("../../../docs/xxl-job.md").split("```").find_map(|block| block.strip_prefix("sh\n"));
    block.unwrap().replace("\\\n", "").lines().map(str::to_owned).collect()
}

/// Pauses each job once it has, so that a slow machine gets less work as it goes, and not more.
async fn until_all_have_succeeded(rig: &Rig) {
    let query = "SELECT name FROM tickline_jobs WHERE name NOT REGEXP 'Stopped|Groovy' AND name NOT IN \
        (SELECT name FROM tickline_run_history WHERE kind = 'job' AND state = 'succeeded')";
    let (mut unproven, mut last_progress) = (rig.rows(query).await, Instant::now());
    while !unproven.is_empty() {
        assert!(last_progress.elapsed() < PATIENCE, "{} have not succeeded: {unproven:?}", unproven.len());
        tokio::time::sleep(Duration::from_secs(1)).await;
        let before = std::mem::replace(&mut unproven, rig.rows(query).await);
        for name in before.iter().filter(|name| !unproven.contains(name)) {
            last_progress = Instant::now();
            // A child needs its parent to go on.
            if !name.contains("Parent") {
                let pause =
                    "UPDATE tickline_jobs SET paused = TRUE WHERE line IN ('order-service', 'pay') AND name = ?";
                sqlx::query(pause).bind(name).execute(&rig.pool).await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn four_commands_move_400_jobs_of_every_kind() {
    let (site, source) = tokio::join!(Site::new(Library::Java("2.4.2")), testing::database());
    let (rig, jobs) = (&site.rig, (1..=JOBS).map(Job::new).collect::<Vec<_>>());
    fill(source.url(), &jobs).await;

    let [bridge, import, start, apply] = guides_commands().try_into().expect("the guide has four commands");
    let (token, port) = (testing::unique("token"), next_port());
    let shell = |line: &str| {
        let (mut shell, tickline) = (Command::new("sh"), rig.command(&[]));
        shell.current_dir(rig.dir.path()).envs(tickline.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("TICKLINE", tickline.get_program()).env("TOKEN", &token).env("XXL_JOB_DATABASE", source.url());
        // No executor dies here. One that compiles Groovy on a busy machine is silent for longer than the default.
        shell.env("TICKLINE_BRIDGE_EXECUTOR_GRACE", format!("{}s", PATIENCE.as_secs()));
        let line = line.replace("0.0.0.0:8081", &format!("127.0.0.1:{port}"));
        shell
            .arg("-c")
            .arg(line.strip_prefix("tickline").map_or(line.clone(), |rest| format!("exec \"$TICKLINE\"{rest}")));
        shell
    };
    let bridge = Bridge::ready(rig.spawn(shell(&bridge)), port).await;
    let admins = &bridge.admin();
    let executors = [("a", APPS[0]), ("b", APPS[0]), ("c", APPS[1]), ("d", APPS[1])]
        .map(|(name, app)| (name, site.stage.start(name, Properties { app, token: &token, admins, ip: "127.0.0.1" })));
    tokio::join!(bridge.until_executors(APPS[0], 2), bridge.until_executors(APPS[1], 2));
    let mut said = String::new();
    for line in [import, start, apply] {
        let mut process = rig.spawn(shell(&line));
        assert!(process.exit().await.success(), "{line}");
        said += &process.output();
    }
    assert_has(&said, "400 imported as paused jobs, 0 left out");

    let run_now = async |kind: Kind| {
        let jobs = format!("SELECT line, name, 'run' FROM tickline_jobs WHERE name LIKE '% {kind:?} %'");
        rig.sql(&format!("INSERT INTO tickline_requests (line, name, action) {jobs}")).await;
    };
    let check = |job: &Job| {
        let (calls, log) = (site.stage.calls(&job.tag()).shards(), bridge.process.output());
        let is_slow = |address: &str| log.lines().any(|line| line.contains("slow to answer") && line.contains(address));
        let slow = executors.iter().filter(|(_, executor)| is_slow(&executor.address)).map(|(name, _)| *name);
        job.check(calls, &slow.collect::<Vec<_>>());
    };
    run_now(Kind::Manual).await;
    until_all_have_succeeded(rig).await;
    jobs.iter().filter(|job| job.kind != Kind::Groovy).for_each(check);
    let children = "SELECT DISTINCT source FROM tickline_run_history WHERE name LIKE '% Child %' AND kind = 'job'";
    assert_eq!(rig.value(children).await, "workflow");
    // Where two runs of a job meet, these strategies fail an attempt of one. If that is a shard, its parent fails too.
    let failed = "SELECT run_key, error FROM tickline_run_history \
        WHERE state = 'failed' AND NOT reason <=> 'child_failed' AND run_key NOT IN \
        (SELECT run_key FROM tickline_attempt_history WHERE error REGEXP 'COVER_EARLY|BUSYOVER')";
    assert_eq!(rig.value(failed).await, "");

    run_now(Kind::Groovy).await;
    rig.until("SELECT state FROM tickline_run_history WHERE name LIKE '% Groovy %'", "succeeded, succeeded").await;
    jobs.iter().filter(|job| job.kind == Kind::Groovy).for_each(check);
}

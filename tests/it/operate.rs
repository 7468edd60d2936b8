//! The operator's commands, as a shell would run them.

use serde::de::IgnoredAny;
use serde_json::Value;
use tickline_devstack::testing::eventually;
use tickline_worker::Context;

use crate::rig::{Notes, PATIENCE, Process, Rig, Running};

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    pub(crate) async fn of(command: std::process::Command) -> Self {
        let output = tokio::process::Command::from(command).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &str) {
        let all = self.out + &self.err;
        assert!(self.code == Some(code) && all.contains(words), "{:?}: {all}", self.code);
    }
}

pub(crate) async fn tickline(rig: &Rig, args: &[&str]) -> Ran {
    Ran::of(rig.command(args)).await
}

/// Where a `serve` listens.
pub(crate) async fn address(server: &Process) -> String {
    let line = server.says("serving").await;
    let port: String = line.rsplit_once("127.0.0.1:").unwrap().1.chars().take_while(char::is_ascii_digit).collect();
    format!("127.0.0.1:{port}")
}

#[tokio::test]
async fn jobs_are_managed_with_no_server_and_each_kind_of_error_has_its_exit_code() {
    let rig = Rig::new().await;
    let run = async |line: &str| tickline(&rig, &line.split(' ').collect::<Vec<_>>()).await;
    run("job create a/x/单+y --handler h --schedule @daily --timeout 5m --payload [12345678901234567890123]")
        .await
        .success();
    run("job update a/x/单+y --unset timeout --owner \u{1b}[2Jada").await.success();
    run("job pause a/x/单+y").await.success();
    let shown = run("job show a/x/单+y").await.success();
    assert!(
        shown.contains("[12345678901234567890123]") && !shown.contains('\u{1b}') && !shown.contains("timeout"),
        "{shown}"
    );
    assert_eq!(run("job list a/x --json").await.json()[0]["paused"], true);
    assert!(run("job list").await.success().starts_with("LINE  NAME    HANDLER"));
    assert!(run("job changes a/x/单+y --json").await.json()[2]["changed_by"].as_str().unwrap().starts_with("cli:"));
    assert!(run("why a/x/单+y").await.success().contains("tickline job resume 'a/x/单+y'"));
    run("why a/x/单+y --check").await.fails(6, "paused");
    run("job create a/b --handler h --timeout 5").await.fails(2, "timeout");
    run("job create a/b --handler h --run-at-ms 1900000000").await.fails(2, "in seconds");
    let far = run("job create z/far --handler h --run-at-ms 2100-01-01T08:00:00+08:00 --json").await.json();
    assert_eq!(far["run_at_ms"], 4_102_444_800_000_i64);
    run("job show nightly").await.fails(2, "LINE/NAME");
    run("job show a/b").await.fails(3, "there is no job a/b");
    run("job create a/x/单+y --handler h").await.fails(4, "exists");
    run("job run a/x/单+y").await.fails(5, "no scanner");
    run("line limit a --rate 5 --per 1m").await.success();
    assert_eq!(run("line limits --json").await.json()[0]["per"], "1m");
    run("line limit a --each-tenant --concurrency 2").await.success();
    assert_eq!(rig.value("SELECT each_tenant, rate FROM tickline_limits ORDER BY each_tenant").await, "0 5, 1 NULL");
    run("line limit a --each-tenant --remove").await.success();
    assert_eq!(rig.value("SELECT each_tenant, rate FROM tickline_limits").await, "0 5");
    run("job create z/low --handler h --priority -5 --tenant shop-7").await.success();
    assert_eq!(rig.value("SELECT priority, tenant FROM tickline_jobs WHERE name = 'low'").await, "-5 shop-7");
    run("job update z/low --priority 2147483648").await.fails(2, "priority");
    assert!(run("completions bash").await.success().contains("dead-letters"));
}

#[tokio::test(flavor = "multi_thread")]
async fn why_follows_a_job_as_each_missing_part_is_started() {
    let rig = Rig::new().await;
    let run = async |line: &str| tickline(&rig, &line.split(' ').collect::<Vec<_>>()).await;
    let answers = async |code: &str| {
        let is_so = async || {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            (run("why a/j --json").await.json()["code"] == code).then_some(())
        };
        eventually(code, PATIENCE, is_so).await;
    };
    run("job create a/j --handler fail --run-at now").await.success();
    answers("scanner_down").await;
    let _scanner = rig.serve(&["--role", "scanner"]);
    answers("dispatcher_down").await;
    let _dispatcher = rig.serve(&["--role", "dispatcher"]);
    answers("tracker_down").await;
    let _tracker = rig.serve(&["--role", "tracker"]);
    answers("no_worker").await;
    let fail = async |run: Context, _: IgnoredAny| {
        run.log("opening the ledger");
        Err::<(), _>(anyhow::anyhow!("disk full"))
    };
    let _worker = Running::start(Notes::default().on(rig.worker("a")).handler("fail", fail));
    answers("failed").await;

    let key = run("run dead-letters --json").await.json()[0]["key"].as_str().unwrap().to_owned();
    assert!(run(&format!("run logs {key}")).await.success().contains("opening the ledger"));
    run(&format!("run cancel {key}")).await.fails(4, "already ended");
    assert_eq!(run("run replay a").await.success(), "retried 1 run\n");
    run(&format!("run wait {key}")).await.fails(6, "disk full");
    run("job update a/j --handler note").await.success();
    assert!(run("job run a/j --wait").await.success().contains("succeeded"));
    answers("succeeded").await;
    let findings = run("doctor --json").await.json();
    let is_well = |check: &str| {
        findings.as_array().unwrap().iter().any(|found| found["check"] == check && found["status"] == "ok")
    };
    assert!(
        ["database", "versions", "privileges", "kafka", "topics", "workers"].into_iter().all(is_well),
        "{findings}"
    );
    let worker = run("workers --json").await.json()[0]["id"].as_str().unwrap().to_owned();
    run(&format!("workers drain a/{worker}")).await.success();
    rig.until("SELECT state, lost FROM tickline_workers", "offline 0").await;
}

#[tokio::test]
async fn doctor_names_a_missing_privilege_and_missing_topics_and_goes_on_past_a_failure() {
    use sqlx::{AssertSqlSafe, Connection, Executor};
    let rig = Rig::new().await;
    let (name, mut root) =
        (rig.database.name(), sqlx::MySqlConnection::connect(rig.database.root_url()).await.unwrap());
    root.execute(AssertSqlSafe(format!("REVOKE DELETE ON {name}.* FROM '{name}'@'%'"))).await.unwrap();
    let ran = tickline(&rig, &["doctor"]).await;
    assert!(ran.out.contains(&format!("{}.delay.", rig.topics.prefix())), "{}", ran.out);
    ran.fails(1, "DELETE on tickline_jobs");
    let wrong = rig.database.url().replacen('@', "x@", 1);
    let ran = tickline(&rig, &["doctor", "--database-url", &wrong]).await;
    assert!(ran.out.contains(&format!("connected to {}", rig.brokers)), "{}", ran.out);
    ran.fails(1, "check the user and the password");
}

#[tokio::test]
async fn the_admin_role_needs_a_token_even_on_loopback_and_no_kafka() {
    let rig = Rig::new().await;
    let mut command = rig.command(&["serve", "--role", "admin", "--listen", "127.0.0.1:0"]);
    command.env_remove("TICKLINE_KAFKA_BROKERS");
    let server = rig.spawn(command);
    let (url, client) = (
        format!("http://{}/api/v1/jobs", address(&server).await),
        reqwest::Client::builder().no_proxy().build().unwrap(),
    );
    let token = tickline(&rig, &["token", "create", "ci"]).await.success();
    let status = async |token: &str| client.get(&url).bearer_auth(token.trim()).send().await.unwrap().status().as_u16();
    assert_eq!((status("").await, status(&token).await), (401, 200));
    tickline(&rig, &["token", "revoke", "ci"]).await.success();
    assert_eq!(status(&token).await, 401);
    assert!(!server.output().contains(token.trim()));
    server.stop().await;
}

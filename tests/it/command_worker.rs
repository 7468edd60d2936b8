//! `tickline worker --command` and `--allow-scripts`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tickline_devstack::testing::eventually;

use crate::rig::{Notes, PATIENCE, Process, Rig, Running};

const ENDS: &str = "SELECT name, state, reason, attempts, result FROM tickline_run_history ORDER BY name, shard";
/// A shell, its child and a grandchild that ignore TERM, and those who leave: one under GNU `timeout`, one in a session
/// of its own, and a daemon that forks twice, clears its variables and ignores TERM. Each notes its id.
const FAMILY: &str = r#"trap 'echo told to stop; exit' TERM; f=$TICKLINE_RUN_NAME; : >"$f.young"
    sh -c 'trap "" TERM; sleep 600 & echo $$ $! >>"$0.young"; wait' "$f" &
    away='echo $$ >>"$0.young"; exec sleep 600'
    timeout 600 sh -c "$away" "$f" &
    setsid sh -c "$away" "$f" &
    (setsid sh -c 'trap "" TERM; nohup env -i sh -c "$1" "$0" >/dev/null 2>&1 &' "$f" "$away" &)
    until [ $(wc -w <"$f.young") = 5 ]; do sleep 0.1; done
    echo $$ $(cat "$f.young") >"$f.ids"; echo waiting; wait"#;
const MEMBERS: usize = 6;

pub(crate) fn worker(rig: &Rig, commands: &[&str], flags: &[&str]) -> Process {
    let mut command = rig.command(&["worker", "--line", "orders"]);
    command.args(commands.iter().flat_map(|text| ["--command", text])).args(flags).env("TMPDIR", rig.dir.path());
    command.env("TICKLINE_KAFKA_SASL_PASSWORD", "hunter2").env("REGION", "north");
    rig.spawn(command)
}

/// Adds a job that is due now. `columns` is more of a `SET` clause.
pub(crate) async fn add(rig: &Rig, name: &str, handler: &str, columns: &str) {
    let row = format!("line = 'orders', name = '{name}', handler = '{handler}', run_at = NOW(3)");
    rig.sql(&format!("INSERT INTO tickline_jobs SET {row} {columns}")).await;
}

/// Waits until all processes of a job's [`FAMILY`] are alive, and returns their ids.
async fn family(rig: &Rig, name: &str) -> String {
    let read = async || std::fs::read_to_string(rig.dir.path().join(format!("{name}.ids"))).ok();
    let ids = eventually("the ids", PATIENCE, async || read().await.filter(|ids| ids.ends_with('\n'))).await;
    assert_eq!(ids.split_whitespace().count(), MEMBERS);
    ids.trim().replace(' ', ",")
}

fn alive(ids: &str) -> usize {
    let states = std::process::Command::new("ps").args(["-o", "stat=", "-p", ids]).output().unwrap().stdout;
    String::from_utf8(states).unwrap().split_whitespace().filter(|state| !state.starts_with('Z')).count()
}

async fn all_end(ids: &str) {
    eventually("the whole family to end", PATIENCE, async || (alive(ids) == 0).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shell_characters_reach_a_command_as_data_with_its_context_and_none_of_the_secrets() {
    let rig = Rig::new().await;
    let commands = ["look=cat >input; env >variables", "copy=cat", "shard=echo $TICKLINE_RUN_SHARD/$TICKLINE_SHARDS"];
    let (_services, worker) = (rig.serve(&[]), worker(&rig, &commands, &[]));
    let (name, text) =
        ("$(touch ran) `touch ran`", "'; touch ran; $(touch ran) `touch ran` \"$HOME\" * \\ |&>\n订单🎉\0");
    let insert =
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES ('orders', ?, 'look', NOW(3), ?)";
    sqlx::query(insert).bind(name).bind(serde_json::to_string(text).unwrap()).execute(&rig.pool).await.unwrap();
    add(&rig, "json", "copy", r#", payload = '{"n": 123456789012345678901234567890}'"#).await;
    add(&rig, "none", "copy", "").await;
    add(&rig, "sharded", "shard", ", shards = 2").await;
    rig.until("SELECT state, COUNT(*) FROM tickline_run_history GROUP BY state", "succeeded 6").await;

    let read = |file| std::fs::read_to_string(rig.dir.path().join(file)).unwrap();
    assert_eq!(read("input"), text);
    assert!(!rig.dir.path().join("ran").exists());
    let logs = "SELECT TRIM('\n' FROM log) AS text FROM tickline_attempt_history WHERE log <> '' ORDER BY text";
    assert_eq!(rig.value(logs).await, r#"0/2, 1/2, {"n": 123456789012345678901234567890}"#);
    let key = rig.value("SELECT run_key FROM tickline_run_history WHERE handler = 'look'").await;
    let (variables, fire_at) = (read("variables"), key.rsplit('@').next().unwrap());
    let has = |line: String| assert!(variables.lines().any(|other| other == line), "no {line}");
    for (suffix, value) in [("NAME", name), ("FIRE_AT", fire_at), ("ATTEMPT", "1"), ("SHARD", "0"), ("SHARDS", "1")] {
        has(format!("TICKLINE_RUN_{suffix}={value}"));
        has(format!("TICKLINE_{suffix}={value}"));
    }
    has(format!("TICKLINE_RUN_KEY={key}"));
    has("TICKLINE_TENANT=".into());
    has("TICKLINE_PRIORITY=0".into());
    has("REGION=north".into());
    assert!(!variables.contains("hunter2") && !variables.contains("TICKLINE_DATABASE_URL"));
    assert!(worker.says(&key).await.contains("the command succeeded"));
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn exit_codes_decide_what_follows_and_a_result_reaches_the_next_job() {
    let rig = Rig::new().await;
    let commands = [
        "flaky=test $TICKLINE_RUN_ATTEMPT = 2",
        "hopeless=echo no such order >&2; exit 65",
        "killed=kill -9 $$",
        "wordy=seq 2000; echo disk full; echo; exit 3",
        r#"count=echo '{"rows": 3}' >"$TICKLINE_RUN_RESULT_FILE""#,
        r#"relay=cat "$TICKLINE_RUN_PARENTS_FILE" >"$TICKLINE_RUN_RESULT_FILE""#,
    ];
    let _processes = (rig.serve(&[]), worker(&rig, &commands, &[]));
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, run_at, depends_on)
           VALUES ('orders', 'count', 'count', NOW(3), NULL), ('orders', 'relay', 'relay', NULL, '["count"]')"#,
    )
    .await;
    for name in ["flaky", "hopeless", "killed", "wordy"] {
        add(&rig, name, name, ", max_attempts = 2, backoff = '100ms'").await;
    }
    rig.until(
        "SELECT name, state, attempts, COALESCE(result, SUBSTRING_INDEX(error, '\n', 1))
         FROM tickline_run_history ORDER BY name",
        "count succeeded 1 {\"rows\": 3}, flaky succeeded 2 NULL, \
         hopeless failed 1 the command exited with code 65: no such order, \
         killed failed 2 the command was killed by SIGKILL, relay succeeded 1 {\"orders/count\":{\"rows\": 3}}, \
         wordy failed 2 the command exited with code 3: disk full",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn unread_input_a_flood_of_output_and_a_background_child_hang_nothing() {
    let rig = Rig::new().await;
    let commands = [
        "deaf=true",
        "flood=yes 订单 | head -c 8000000; echo; echo last words; exit 1",
        // The child lives until the test's folder is gone.
        r#"daemon=(while [ -d "$TMPDIR" ]; do [ -e poke ] && echo more && touch poked; sleep 0.2; done) & echo up"#,
    ];
    let _processes = (rig.serve(&[]), worker(&rig, &commands, &[]));
    add(&rig, "deaf", "deaf", ", payload = JSON_QUOTE(REPEAT('x', 260000))").await;
    add(&rig, "flood", "flood", "").await;
    add(&rig, "daemon", "daemon", "").await;
    rig.until(
        "SELECT name, outcome, RIGHT(log, 6), RIGHT(error, 10), LENGTH(log) <= 65536
         FROM tickline_attempt_history ORDER BY name",
        "daemon succeeded up\n NULL 1, deaf succeeded NULL NULL NULL, flood handler_failed words\n last words 1",
    )
    .await;
    std::fs::write(rig.dir.path().join("poke"), "").unwrap();
    eventually("the child to write", PATIENCE, async || rig.dir.path().join("poked").exists().then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn following_goes_on_to_a_long_runs_last_line_and_a_line_may_keep_more() {
    let rig = Rig::new().await;
    // Each stretch waits until the follower has the one before.
    let talk =
        "talk=for n in 1 2 3 4 5 6; do seq ${n}0000 ${n}3999; until [ -e seen$n ]; do sleep 0.1; done; done; echo bye";
    let _processes = (rig.serve(&[]), worker(&rig, &[talk, "burst=seq 100000 199999"], &[]));
    add(&rig, "talk", "talk", "").await;
    rig.until("SELECT state FROM tickline_run_history", "running").await;
    let key = rig.value("SELECT run_key FROM tickline_run_history").await;
    let mut follower = rig.spawn(rig.command(&["run", "logs", "--follow", "--log", "error", &key]));
    let mut whole = String::new();
    for n in 1..=6 {
        follower.says(&format!("{n}3999")).await;
        std::fs::write(rig.dir.path().join(format!("seen{n}")), "").unwrap();
        whole.extend((0..4000).map(|line| format!("{}\n", n * 10_000 + line)));
    }
    assert!(follower.exit().await.success());
    assert!(follower.output() == whole + "bye\n");
    let ends = "SELECT LEFT(log, 5), RIGHT(log, 4), LENGTH(log) <= 65536, log LIKE '%[78516 bytes left out]%'";
    assert_eq!(rig.value(&format!("{ends} FROM tickline_attempt_history")).await, "10000 bye\n 1 1");

    assert!(rig.command(&["line", "update", "orders", "--log-bytes", "1000000"]).output().unwrap().status.success());
    add(&rig, "burst", "burst", "").await;
    rig.until("SELECT outcome, LENGTH(log) FROM tickline_attempt_history WHERE name = 'burst'", "succeeded 700000")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_timeout_a_cancel_a_drain_and_the_workers_death_each_end_all_of_one_runs_descendants() {
    let rig = Rig::new().await;
    let start = || worker(&rig, &[&format!("family={FAMILY}")], &["--drain-timeout", "100ms"]);
    let (_services, first) = (rig.serve(&[]), start());
    add(&rig, "slow", "family", ", timeout = '8s'").await;
    add(&rig, "unwanted", "family", "").await;
    add(&rig, "long", "family", "").await;
    let (slow, unwanted, long) = tokio::join!(family(&rig, "slow"), family(&rig, "unwanted"), family(&rig, "long"));
    let attempt = |name| format!("SELECT outcome, log FROM tickline_attempt_history WHERE name = '{name}'");
    rig.until(&attempt("unwanted"), "running waiting\n").await;
    rig.sql("INSERT INTO tickline_requests (line, name, action) VALUES ('orders', 'unwanted', 'cancel')").await;
    rig.until(&attempt("slow"), "timed_out waiting\ntold to stop\n").await;
    assert_eq!(alive(&slow), 0, "a retry could start now");
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'unwanted'", "cancelled").await;
    assert_eq!(alive(&unwanted), 0);

    assert_eq!(alive(&long), MEMBERS);
    first.stop().await;
    assert_eq!(alive(&long), 0);
    std::fs::remove_file(rig.dir.path().join("long.ids")).unwrap();
    let second = start();
    let again = family(&rig, "long").await;
    assert_eq!(alive(&again), MEMBERS);
    second.signal(Signal::SIGKILL);
    all_end(&again).await;
    let is_tidy = async || {
        let mut files = std::fs::read_dir(rig.dir.path()).unwrap().map(|file| file.unwrap().file_name());
        files.all(|name| !name.to_string_lossy().starts_with("tickline-run-")).then_some(())
    };
    eventually("the run's folder to go", PATIENCE, is_tidy).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_term_for_every_process_of_the_worker_uses_no_attempt_and_one_for_the_command_alone_does() {
    let rig = Rig::new().await;
    let nap =
        r#"nap=[ -e "$TICKLINE_RUN_NAME" ] && exit; sleep 1; echo $PPID $$ >"$TICKLINE_RUN_NAME"; exec sleep 600"#;
    let _processes = (rig.serve(&[]), worker(&rig, &[nap], &[]));
    for (name, spared) in [("all", 0), ("one", 1)] {
        add(&rig, name, "nap", "").await;
        let read = async || std::fs::read_to_string(rig.dir.path().join(name)).ok().filter(|ids| ids.ends_with('\n'));
        for id in eventually("the ids", PATIENCE, read).await.split_whitespace().skip(spared) {
            kill(Pid::from_raw(id.parse().unwrap()), Signal::SIGTERM).unwrap();
        }
    }
    rig.until(ENDS, "all succeeded NULL 1 NULL, one failed handler_failed 1 NULL").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_runs_only_where_scripts_are_allowed_and_never_as_the_handler_of_its_name() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let (_services, closed) = (rig.serve(&[]), worker(&rig, &["both=touch ran"], &[]));
    add(&rig, "plain", "both", r#", payload = '7', script = 'cat >"$TICKLINE_RUN_RESULT_FILE"'"#).await;
    let why = |name| {
        format!("SELECT reason, error LIKE '%script%--allow-scripts' FROM tickline_run_history WHERE name = '{name}'")
    };
    rig.until(&why("plain"), "no_handler 1").await;
    closed.stop().await;

    let sdk = Running::start(notes.on(rig.worker("orders")));
    let awk = r#"#!/usr/bin/awk -f\r\nBEGIN { print 6 * 7 > ENVIRON["TICKLINE_RUN_RESULT_FILE"] }\r\n"#;
    add(&rig, "awk", "note", &format!(", script = '{awk}'")).await;
    rig.until(&why("awk"), "no_handler 1").await;
    sdk.drain().await;

    let _open = worker(&rig, &["both=touch ran"], &["--allow-scripts"]);
    rig.until(ENDS, "awk succeeded NULL 1 42, plain succeeded NULL 1 7").await;
    assert!(notes.all().is_empty() && !rig.dir.path().join("ran").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_compose_files_worker_shows_its_runs() {
    let line = include_str!("../../docker-compose.yml").lines().find(|line| line.contains("command: [worker,"));
    let words = line.unwrap().split_once('[').unwrap().1.trim_end_matches(']').replace("$$", "$");
    let words: Vec<&str> = words.split(", ").map(|word| word.trim_matches('\'')).collect();
    let rig = Rig::new().await;
    let (_services, worker) = (rig.serve(&[]), rig.spawn(rig.command(&words)));
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('demo', 'hello', 'echo', NOW(3))").await;
    worker.says("output=\"demo/hello@").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_may_have_nothing_to_do_and_a_step_reads_its_parents_states_and_its_workflows_payload() {
    let rig = Rig::new().await;
    let commands = [
        r#"idle=touch "$TICKLINE_RUN_NOTHING_TO_DO_FILE"; echo 1 >"$TICKLINE_RUN_RESULT_FILE"; exit $(cat)"#,
        r#"tidy=cat "$TICKLINE_RUN_PARENT_STATES_FILE" "$TICKLINE_RUN_WORKFLOW_PAYLOAD_FILE" >"$TICKLINE_RUN_NAME""#,
    ];
    let _processes = (rig.serve(&[]), worker(&rig, &commands, &[]));
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, payload, depends_on, run_if) VALUES
           ('orders', 'first', 'tidy', NULL, NULL, 'all_succeeded'),
           ('orders', 'idle', 'idle', '0', '["first"]', 'all_succeeded'),
           ('orders', 'broken', 'idle', '3', '["first"]', 'all_succeeded'),
           ('orders', 'last', 'tidy', NULL, '["idle", "broken"]', 'all_ended')"#,
    )
    .await;
    add(&rig, "alone", "tidy", "").await;
    rig.until("SELECT COUNT(*) FROM tickline_jobs WHERE state = 'new'", "0").await;
    rig.sql(
        r#"INSERT INTO tickline_requests (line, name, action, payload) VALUES ('orders', 'first', 'run', '"十二月"')"#,
    )
    .await;
    rig.until(
        "SELECT name, state, reason, result FROM tickline_run_history ORDER BY name",
        "alone succeeded NULL NULL, broken failed handler_failed NULL, first succeeded NULL NULL, \
         idle skipped nothing_to_do NULL, last succeeded NULL NULL",
    )
    .await;
    let read = |file| std::fs::read_to_string(rig.dir.path().join(file)).unwrap();
    assert_eq!(read("last"), r#"{"orders/broken":"failed","orders/idle":"skipped"}十二月"#);
    assert_eq!(read("alone"), "{}");
}

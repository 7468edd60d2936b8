//! Stops this version in mid-work, and writes what it has stored as a sample for `tests/it/formats`, which later
//! versions must run to its end. `tests/it/formats/v2/README.md` says what the sample holds, and how to keep it.

mod dump;

use nix::sys::signal::Signal;
use tickline_devstack::testing::eventually;

use crate::TURN;
use crate::rig::{PATIENCE, Process, Rig};

/// 2020-12-25 13:00 UTC. A job's hash covers its time, so that time is in the past from the start, and is never moved.
const DUE: &str = "run_at_ms = 1608901200000";
const PAYLOAD: &str = r#"payload = '{"order": 123456789012345678901234567890, "note": "对账 ✅"}'"#;

const HANDLER: &str = r#"work=case $TICKLINE_RUN_NAME in
    failed | marked | discarded) echo 'no such order'; exit 65 ;;
    retrying) echo 'try later'; exit 75 ;;
    idle) touch "$TICKLINE_RUN_NOTHING_TO_DO_FILE"; exit ;;
    resumed) echo 9 > "$TICKLINE_CHECKPOINT_FILE"; echo '9 25 exporting' > "$TICKLINE_PROGRESS_FILE"; sleep 600 ;;
    running | sharded | blocker) sleep 600 ;;
    reported) until [ -e go ]; do sleep 0.1; done ;;
esac
echo worked
echo '"old"' > "$TICKLINE_RUN_RESULT_FILE""#;

async fn add(rig: &Rig, line: &str, name: &str, columns: &str) {
    rig.sql(&format!("INSERT INTO tickline_jobs SET line = '{line}', name = '{name}', handler = 'work', {columns}"))
        .await;
}

async fn until_in(rig: &Rig, name: &str, state: &str) {
    rig.until(&format!("SELECT DISTINCT state FROM tickline_runs WHERE name = '{name}' AND kind = 'job'"), state).await;
}

async fn request(rig: &Rig, name: &str, columns: &str) {
    rig.sql(&format!("INSERT INTO tickline_requests SET line = 'shop', name = '{name}', {columns}")).await;
}

fn worker(rig: &Rig, line: &str, slots: &str) -> Process {
    rig.spawn(rig.command(&["worker", "--line", line, "--concurrency", slots, "--grace", "3s", "--command", HANDLER]))
}

/// Most jobs are named after the state that their run reaches.
async fn fill_the_shop(rig: &Rig) {
    for (name, more, state) in [
        ("succeeded", r#"tags = '["daily"]', deadline = '1h', alert_after = 3, metrics = TRUE"#, "succeeded"),
        ("idle", "paused = FALSE", "skipped"),
        ("skipped", "expires_after = '1s'", "skipped"),
        ("failed", "paused = FALSE", "failed"),
        ("marked", "paused = FALSE", "failed"),
        ("discarded", "paused = FALSE", "failed"),
        ("retrying", &format!("max_attempts = 2, backoff = '1h', {PAYLOAD}"), "retrying"),
        ("running", "routing_key = 'customer-7'", "running"),
        ("behind", "routing_key = 'customer-7'", "waiting"),
        ("cancelled", "routing_key = 'customer-7'", "waiting"),
        ("resumed", "tenant = 'shop-7'", "running"),
        ("reported", "paused = FALSE", "running"),
        ("sharded", "shards = 2", "joining"),
    ] {
        add(rig, "shop", name, &format!("{DUE}, {more}")).await;
        until_in(rig, name, state).await;
    }
    add(rig, "shop", "clean-up", r#"depends_on = '["retrying"]', run_if = 'all_ended'"#).await;
    add(rig, "shop", "alarm", r#"depends_on = '["retrying"]', run_if = 'any_failed'"#).await;
    request(rig, "cancelled", "action = 'cancel'").await;
    request(rig, "discarded", "action = 'discard'").await;
    request(rig, "marked", "action = 'succeed', run_key = 'shop/marked@2020-12-25T13:00:00.000Z', note = 'by hand'")
        .await;
    rig.until("SELECT state FROM tickline_runs WHERE kind = 'shard'", "running, running").await;
    rig.until("SELECT checkpoint, progress IS NOT NULL FROM tickline_runs WHERE name = 'resumed'", "9 1").await;
}

/// The line `bulk` has one slot, and `blocker` holds it.
async fn fill_the_queue(rig: &Rig) {
    add(rig, "bulk", "blocker", &format!("{DUE}, tenant = 'shop-7'")).await;
    until_in(rig, "blocker", "running").await;
    for (name, more) in [("throttled", "tenant = 'shop-7'"), ("urgent", "priority = 10"), ("low", "priority = -5")] {
        add(rig, "bulk", name, &format!("{DUE}, {more}")).await;
    }
    let autumn = "calendar = 'office', starts_at = '2020-10-15', ends_at = '2020-11-15'";
    add(rig, "bulk", "monthly", &format!("schedule = 'RRULE:FREQ=MONTHLY;BYMONTHDAY=1', day_off = 'next', {autumn}"))
        .await;
    add(rig, "bulk", "payday", &format!("schedule = '0 2 * * *', working_day = 3, {autumn}")).await;
    rig.until("SELECT COUNT(*) FROM tickline_jobs WHERE state = 'new'", "0").await;
    rig.sql(
        "INSERT INTO tickline_requests (line, name, action, from_at, to_at) VALUES \
         ('bulk', 'monthly', 'backfill', '2020-10-15', '2020-11-15'), \
         ('bulk', 'payday', 'backfill', '2020-10-15', '2020-11-15')",
    )
    .await;
    rig.until("SELECT DISTINCT state FROM tickline_requests", "done").await;
    let waiting = "SELECT COUNT(*) FROM tickline_runs \
                   WHERE line = 'bulk' AND state = 'waiting' AND reason IN ('worker_busy', 'throttled')";
    rig.until(waiting, "5").await;
}

async fn until_unread(rig: &Rig, what: &str, is_so: impl Fn(&str) -> bool) {
    eventually(what, PATIENCE, async || is_so(&dump::unread_records(rig)).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn this_version_is_stopped_in_mid_work_and_written_down() {
    let _turn = TURN.lock().await;
    let rig = Rig::new().await;
    rig.sql(
        "INSERT INTO tickline_lines (line, retention, partitions, track_results, log_bytes) VALUES \
         ('shop', '36500d', 2, TRUE, 131072), ('bulk', '36500d', 1, TRUE, 65536), ('feed', '36500d', 1, FALSE, 65536); \
         INSERT INTO tickline_limits (line, each_tenant, concurrency) VALUES ('bulk', TRUE, 1); \
         INSERT INTO tickline_calendars (name, weekdays) VALUES ('office', 'mon,tue,wed,thu,fri'); \
         INSERT INTO tickline_calendar_days (calendar, day, working) VALUES ('office', '2020-11-03', FALSE)",
    )
    .await;
    let [scanner, dispatcher, tracker] = ["scanner", "dispatcher", "tracker"].map(|role| rig.serve(&["--role", role]));
    let workers = [worker(&rig, "shop", "64"), worker(&rig, "bulk", "1")];
    rig.until("SELECT state FROM tickline_workers", "online, online").await;
    add(&rig, "feed", "delivered", DUE).await;
    fill_the_shop(&rig).await;
    fill_the_queue(&rig).await;
    until_in(&rig, "delivered", "delivered").await;
    for words in ["silence add shop/failed --for 2h", "token create auditor --role viewer --no-payloads"] {
        assert!(rig.spawn(rig.command(&Vec::from_iter(words.split(' ')))).exit().await.success(), "{words}");
    }
    until_unread(&rig, "the workers to commit", |records| !records.contains("tickline.run")).await;

    tracker.stop().await;
    std::fs::write(rig.dir.path().join("go"), "").unwrap();
    until_unread(&rig, "the report of a success", |records| records.contains(r#""result":"old""#)).await;
    for mut worker in workers {
        worker.signal(Signal::SIGKILL);
        worker.exit().await;
    }
    add(&rig, "shop", "released", &format!("{DUE}, {PAYLOAD}")).await;
    until_in(&rig, "released", "released").await;
    dispatcher.stop().await;
    add(&rig, "shop", "sent", &format!("{DUE}, {PAYLOAD}")).await;
    until_unread(&rig, "a record in a delay topic", |records| records.contains("shop/sent@")).await;
    scanner.stop().await;
    add(&rig, "shop", "new", &format!("{DUE}, tenant = 'shop-9', priority = 3")).await;
    request(&rig, "failed", r#"action = 'run', payload = '{"order": 43}'"#).await;

    println!("the sample is in {}", dump::write(&rig).await.display());
}

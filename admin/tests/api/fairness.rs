//! Callers that wait for an application's locks, and everyone else.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Executor;
use tickline_devstack::testing::eventually;
use tokio::task::JoinSet;

use crate::support::{Api, send};

const PATIENCE: Duration = Duration::from_secs(60);
const WAITING: &str = "SELECT COUNT(*) FROM information_schema.processlist \
                       WHERE db = DATABASE() AND info LIKE 'SELECT%tickline_jobs%FOR UPDATE'";
const PATCH: &str = r#"{"owner": "me"}"#;

/// Thirty callers change `shop`'s jobs over and over, and hang up after `patience`. The jobs `0` to `29` are locked.
async fn beside_callers(job_of: fn(usize) -> usize, patience: Duration, others: &[&str], most_waiting: usize) {
    let api = Arc::new(Api::start().await);
    let rows: Vec<String> = (0..30).map(|name| format!("('shop', '{name}', 'h', 'app')")).collect();
    api.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, owner) \
         VALUES ('shop', 'free', 'h', NULL), ('bank', 'free', 'h', NULL), {}",
        rows.join(",")
    ))
    .await;
    let mut application = api.pool.begin_with("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await.unwrap();
    application.execute("UPDATE tickline_jobs SET handler = 'g' WHERE owner = 'app'").await.unwrap();
    let mut callers = JoinSet::new();
    for caller in 0..30 {
        let (api, route) = (api.clone(), format!("PATCH jobs/shop/{}", job_of(caller)));
        callers.spawn(async move {
            loop {
                if let Ok(answer) = api.request(&route, PATCH).bearer_auth(&api.token).timeout(patience).send().await {
                    assert_eq!(answer.status(), 409);
                }
            }
        });
    }
    let waiting = async || api.value(WAITING).await.parse::<usize>().unwrap();
    eventually("a caller to wait", PATIENCE, async || (waiting().await > 0).then_some(())).await;
    for _ in 0..10 {
        for job in others {
            let answer = send(api.request(&format!("PATCH jobs/{job}"), PATCH).bearer_auth(&api.token)).await;
            assert_eq!(answer.status, 200, "{}", answer.text);
        }
        api.ok("GET jobs/shop/0", "").await;
        api.store.lines_to_plan().await.unwrap();
        assert!(waiting().await <= most_waiting);
    }
    assert!(callers.try_join_next().is_none(), "a caller got another answer than 409");
    callers.abort_all();
    application.rollback().await.unwrap();
    let saved = async || (api.call("PATCH jobs/shop/0", PATCH).await.status == 200).then_some(());
    eventually("the job to be free", PATIENCE, saved).await;
}

#[tokio::test]
async fn callers_who_wait_for_one_job_hold_one_connection_and_the_lines_other_jobs_can_be_changed() {
    beside_callers(|_| 0, PATIENCE, &["shop/free", "bank/free"], 1).await;
}

#[tokio::test]
async fn callers_who_wait_for_many_jobs_of_a_line_and_keep_hanging_up_hold_two_connections() {
    beside_callers(|caller| caller, Duration::from_millis(300), &["bank/free"], 2).await;
}

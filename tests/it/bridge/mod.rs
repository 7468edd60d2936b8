//! `tickline bridge xxl-job`, with real executors. `tests/xxl-job/README.md` says what their handlers do.

mod beside;
mod blocking;
mod executor;
mod faults;
mod guards;
mod moving_in;
mod relay;
mod routing;
mod runs;
mod site;

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};

use executor::Library;
use site::{Shop, Site};

/// Pairs each scenario with its name.
macro_rules! scenarios {
    ($argument:expr => $($scenario:path),+ $(,)?) => {
        vec![$((stringify!($scenario), $scenario($argument).boxed_local())),+]
    };
}

/// Most of a scenario's time is spent waiting for an executor's own timers, so many run at once on one installation.
async fn suite(library: Library) {
    let site = Site::new(library).await;
    let shop = Shop::open(&site).await;
    let mut failed = play_all(scenarios![&shop =>
        runs::a_handler_gets_its_parameter_and_its_message_is_the_result,
        runs::a_failure_is_retried_until_the_attempts_are_used,
        runs::a_cancel_stops_its_own_run_and_no_other,
        runs::the_log_grows_while_the_handler_runs,
        routing::round_takes_turns,
        routing::random_reaches_all_in_no_order,
        routing::consistent_hash_spreads_jobs_and_keeps_each_in_place,
        routing::least_frequently_used_goes_by_counts,
        routing::least_recently_used_goes_by_age,
        routing::a_broadcast_gives_each_executor_its_index_and_the_total,
        routing::a_failed_shard_is_retried_alone,
        routing::a_job_with_shards_gets_their_index_and_total,
        blocking::serial_execution_queues_on_each_executor,
        blocking::a_cancel_in_a_queue_leaves_the_other_runs,
        blocking::discard_later_skips_on_each_executor,
        blocking::cover_early_kills_on_each_executor,
        blocking::overlap_queue_runs_one_at_a_time,
        blocking::overlap_skip_leaves_the_first_running,
        blocking::overlap_replace_stops_the_first,
    ])
    .await;
    // These give up on an executor that is slow to answer, as a new JVM with many runs is.
    let impatient = scenarios![&shop =>
        runs::a_timeout_stops_the_handler,
        routing::first_failover_and_last_keep_to_one_executor,
        routing::busyover_takes_the_first_idle_executor,
    ];
    failed.extend(play_all(impatient).await);
    // Apart, since an executor answers nothing else while it compiles Groovy.
    failed.extend(play_all(scenarios![&shop => runs::glue_runs_in_the_executor]).await);
    drop(shop);
    let with_bridges_of_their_own = play_all(scenarios![&site =>
        faults::a_killed_executors_runs_go_to_another,
        faults::a_killed_bridges_runs_go_on_under_another,
        faults::a_result_that_no_bridge_took_counts_when_it_comes,
        faults::a_repeated_or_forged_result_ends_no_other_run,
        guards::an_executor_with_another_token_gets_nothing_done,
        guards::other_networks_other_apps_and_glue_are_refused,
        beside::xxl_job_keeps_its_executors_and_its_results,
    ]);
    failed.extend(with_bridges_of_their_own.await);
    assert!(failed.is_empty(), "failed on {library:?}: {failed:#?}");
}

/// Gives the names of those that fail.
async fn play_all(scenarios: Vec<(&'static str, LocalBoxFuture<'_, ()>)>) -> Vec<&'static str> {
    join_all(scenarios.into_iter().map(play)).await.into_iter().flatten().collect()
}

/// Gives the name if the scenario fails, so that one failure hides no other.
async fn play<'a>((name, scenario): (&'a str, LocalBoxFuture<'_, ()>)) -> Option<&'a str> {
    let started = Instant::now();
    let has_failed = AssertUnwindSafe(scenario).catch_unwind().await.is_err();
    println!("{} after {:.0?}: {name}", if has_failed { "FAILED" } else { "passed" }, started.elapsed());
    has_failed.then_some(name)
}

#[tokio::test]
async fn executors_of_2_2_0_pass_the_suite() {
    suite(Library::Java("2.2.0")).await;
}

#[tokio::test]
async fn executors_of_2_4_2_pass_the_suite() {
    suite(Library::Java("2.4.2")).await;
}

/// `TICKLINE_TEST_XXL_JOB_VERSION` names another version in place of 3.3.2.
#[tokio::test]
async fn executors_of_3_pass_the_suite() {
    let other = std::env::var("TICKLINE_TEST_XXL_JOB_VERSION").map(|version| &*version.leak());
    suite(Library::Java(other.unwrap_or("3.3.2"))).await;
}

#[tokio::test]
async fn executors_of_pyxxl_pass_the_suite() {
    suite(Library::Python).await;
}

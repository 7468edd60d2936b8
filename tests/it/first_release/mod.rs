//! What users wrote for the first release works with this one. `frozen/` and `sdk/` hold copies of that release's
//! snapshots, manual and examples: never change them. Its stored data is in `formats`, and `make upgrade` runs its program.

mod api;
// Compiling them is the test. `job_kinds` runs the same examples.
#[allow(dead_code)]
mod sdk;
mod surface;

use crate::manual::assert_sql_runs;
use crate::operate::tickline;
use crate::rig::Rig;

#[tokio::test]
async fn the_sql_of_its_manual_and_examples_runs_and_makes_valid_jobs() {
    let pages = include_str!("frozen/sql.md").split("\n## ").skip(1).map(|page| page.split_once('\n').unwrap());
    assert_eq!(assert_sql_runs(pages).await, 27);
}

#[tokio::test]
async fn the_files_of_jobs_handlers_and_settings_in_its_manual_are_taken() {
    let rig = Rig::new().await;
    let run = async |words: &str, name: &str| {
        let file = format!("{}/tests/it/first_release/frozen/{name}", env!("CARGO_MANIFEST_DIR"));
        tickline(&rig, &Vec::from_iter(words.split(' ').chain([file.as_str()]))).await.success()
    };
    run("apply", "jobs.toml").await;
    assert_eq!(
        rig.value("SELECT name, timezone, managed_by FROM tickline_jobs ORDER BY name").await,
        "nightly Asia/Shanghai billing-jobs, tidy Asia/Shanghai billing-jobs"
    );
    let others = "SELECT retention, concurrency, (SELECT COUNT(*) FROM tickline_calendar_days) \
                  FROM tickline_lines JOIN tickline_limits USING (line)";
    assert_eq!(rig.value(others).await, "30d 2 3");

    let handlers = run("worker --line orders --check --handlers", "handlers.toml").await;
    assert!(handlers.contains("report") && handlers.contains("close"), "{handlers}");
    // The rig's variables take the place of the file's servers.
    assert!(run("job list --config", "settings.toml").await.contains("nightly"));
}

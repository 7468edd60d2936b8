//! The first release's command line, tokens and Python worker, on an installation that has been upgraded.

use std::path::Path;
use std::process::Command;

use crate::rig::Rig;
use crate::{TURN, old, old_program, start};

async fn run_old(rig: &Rig, words: &str) -> String {
    let mut process = old(rig, &Vec::from_iter(words.split(' ')));
    assert!(process.exit().await.success(), "tickline {words}");
    process.output()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_releases_commands_tokens_and_python_worker_work_with_the_new_services() {
    let _turn = TURN.lock().await;
    let rig = Rig::new().await;
    rig.drop_tables().await;
    run_old(&rig, "migrate").await;
    let token = run_old(&rig, "token create ci --role operator --line billing").await;
    let token = token.split_whitespace().find(|word| word.starts_with("tkl_")).unwrap();
    assert!(rig.spawn(rig.command(&["migrate"])).exit().await.success());

    let server = rig.serve(&[]);
    let dependencies = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/example-dependencies");
    let environment = String::from_utf8(Command::new(dependencies).arg("python").output().unwrap().stdout).unwrap();
    let example = old_program().with_file_name("source/examples/python/worker.py");
    let python = Path::new(environment.trim_end()).join("bin/python");
    let _worker = start(&rig, &python, &["-B", example.to_str().unwrap(), "billing"]);

    run_old(&rig, "job create billing/nightly --handler split --payload 4 --schedule @yearly").await;
    run_old(&rig, "job create billing/bad --handler refuse --run-at now").await;
    run_old(&rig, "job run billing/nightly --wait").await;
    assert_eq!(rig.value("SELECT result FROM tickline_run_history WHERE handler = 'total'").await, "14");
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'bad'", "failed").await;
    for (words, shows) in [
        ("job list", "nightly"),
        ("why billing/bad", "failed"),
        ("run list billing", "succeeded"),
        ("run dead-letters", "bad"),
        ("workers list", "online"),
        ("line list", "billing"),
        ("export", "split"),
    ] {
        assert!(run_old(&rig, words).await.contains(shows), "tickline {words}");
    }
    run_old(&rig, "run replay billing --from -6h").await;
    rig.until("SELECT state, attempts FROM tickline_run_history WHERE name = 'bad'", "failed 2").await;

    let serving = server.says("serving").await;
    let port: String = serving.rsplit_once("127.0.0.1:").unwrap().1.chars().take_while(char::is_ascii_digit).collect();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let job = client.get(format!("http://127.0.0.1:{port}/api/v1/jobs/billing/nightly")).bearer_auth(token);
    assert_eq!(job.send().await.unwrap().json::<serde_json::Value>().await.unwrap()["payload"], 4);
}

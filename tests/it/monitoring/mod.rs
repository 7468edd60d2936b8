//! Traces, metrics, health routes, and the files in `deploy/`.

mod collector;
mod failover;
mod health;
#[cfg(target_os = "linux")]
mod many_lines;
mod prometheus;
mod traces;

use std::process::Command;

use tickline_devstack::testing::eventually;

use crate::rig::{PATIENCE, Process, Rig};

/// `tickline ARGS` on a free port, with `variables` as its only OpenTelemetry settings.
fn command(rig: &Rig, args: &[&str], variables: &[(&str, &str)]) -> Command {
    let mut command = rig.command(&[args, &["--listen", "127.0.0.1:0"]].concat());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OTEL_")) {
        command.env_remove(name);
    }
    command.envs(variables.iter().copied());
    command
}

/// The `HOST:PORT` that a process has logged as `FIELD=`.
async fn address(process: &Process, field: &str) -> String {
    let line = process.says(&format!("{field}=127.0.0.1:")).await;
    line.split_whitespace().find_map(|word| word.strip_prefix(field)?.strip_prefix('=')).unwrap().to_owned()
}

/// The status and the body.
async fn get(url: &str) -> (u16, String) {
    static CLIENT: std::sync::LazyLock<reqwest::Client> =
        std::sync::LazyLock::new(|| reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap());
    let response = CLIENT.get(url).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// Waits until `url` answers with `status` and a body that holds `text`, and returns the body.
async fn answers(url: &str, status: u16, text: &str) -> String {
    let probe = async || Some(get(url).await).filter(|answer| answer.0 == status && answer.1.contains(text));
    eventually(&format!("{status} and `{text}` from {url}"), PATIENCE, probe).await.1
}

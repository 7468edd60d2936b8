//! Finds the first release's program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// The first call in a checkout builds it, which takes minutes.
pub(crate) async fn program() -> Result<PathBuf> {
    let mut script = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/first-release"));
    let output = script.kill_on_drop(true).output().await.context("cannot start scripts/first-release")?;
    ensure!(output.status.success(), "cannot build the first release: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

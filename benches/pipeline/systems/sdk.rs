//! The workers on the Java, Python and Go SDKs. Each keeps the child's side of [`crate::journal`].

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::options::System;

fn folder(sdk: System) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("sdks").join(sdk.to_string())
}

pub(crate) async fn build(sdk: System) -> Result<()> {
    let advice = format!("cannot build the {sdk} SDK; leave it out with `--systems`");
    let output = Command::new(folder(sdk).join("check")).arg("build").kill_on_drop(true).output().await;
    let output = output.context(advice.clone())?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{advice}. It said:\n{}", String::from_utf8_lossy(&said));
    Ok(())
}

/// It takes the line as its argument.
pub(super) fn program(sdk: System) -> PathBuf {
    folder(sdk).join("bench-worker")
}

//! The four SDKs, which share the mixed line, and their worker programs.
//!
//! `sdks/LANGUAGE/chaos-worker` does what `worker.rs` does. It runs in the trial's folder, and reads the same variables.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::load::BUSY_LINES;

/// The line that has one worker on each SDK, all in one consumer group.
pub(crate) const MIXED_LINE: &str = BUSY_LINES[0];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sdk {
    #[default]
    Rust,
    Java,
    Python,
    Go,
}

impl Sdk {
    pub(crate) const ALL: [Self; 4] = [Self::Rust, Self::Java, Self::Python, Self::Go];

    /// The place of its worker in the mixed line.
    pub(crate) fn place(self) -> usize {
        self as usize
    }

    /// The place of the worker that it adds when the mixed line scales up.
    pub(crate) fn spare_place(self) -> usize {
        Self::ALL.len() + self.place()
    }

    /// A handler that the other SDKs' workers lack, so that an abort can be aimed.
    pub(crate) fn abort_handler(self) -> &'static str {
        ["abort-rust", "abort-java", "abort-python", "abort-go"][self.place()]
    }

    /// Its name in paths.
    pub(crate) fn folder(self) -> String {
        self.to_string().to_lowercase()
    }

    /// One of its scripts. Rust has none, as its worker is this executable.
    pub(crate) fn script(self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("sdks").join(self.folder()).join(name)
    }
}

impl fmt::Display for Sdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// Builds the three workers that Cargo does not.
pub(crate) fn build_workers() -> Result<()> {
    let needs =
        [(Sdk::Java, "a JDK, 17 or later, and Maven"), (Sdk::Python, "Python 3.10 or later"), (Sdk::Go, "Go 1.26")];
    let builds = needs.map(|(sdk, tools)| thread::spawn(move || build(sdk, tools)));
    builds.map(|build| build.join().unwrap()).into_iter().collect()
}

fn build(sdk: Sdk, tools: &str) -> Result<()> {
    let advice = format!("cannot build the {sdk} worker, which needs {tools}; run scripts/setup test");
    let output = Command::new(sdk.script("check")).arg("build").output().context(advice.clone())?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{advice}. The build said:\n{}", String::from_utf8_lossy(&said));
    Ok(())
}

//! Downloads, kept in the user's cache folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::data_dir::{open_lock, remove, try_lock};
use crate::process::{POLL, Process};

/// Written last. A conda prefix holds its own path, so it cannot be built elsewhere and renamed into place.
const COMPLETE: &str = ".complete";
const PROGRESS_EVERY: Duration = Duration::from_secs(3);

/// One folder of the cache, which counts only once its download has finished.
pub(crate) struct Download {
    title: String,
    cache: PathBuf,
    name: String,
}

impl Download {
    pub(crate) fn new(cache: &Path, name: &str, title: &str) -> Self {
        Self { title: title.to_owned(), cache: cache.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.cache.join(&self.name)
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.path().join(COMPLETE).exists()
    }

    /// Unless the folder is complete, runs the command that `prepare` gives for filling it. Other processes wait.
    pub(crate) async fn ensure(&self, prepare: impl FnOnce(&Path) -> Result<Command>) -> Result<PathBuf> {
        let path = self.path();
        if self.is_complete() {
            return Ok(path);
        }
        fs::create_dir_all(&self.cache).with_context(|| {
            format!("cannot create {}; set TICKLINE_CACHE_DIR to a folder you can write", self.cache.display())
        })?;
        let lock = open_lock(&self.cache.join(format!("{}.lock", self.name)))?;
        if !try_lock(&lock)? {
            report(&format!("Waiting for another download of {}", self.title));
            while !try_lock(&lock)? {
                tokio::time::sleep(POLL).await;
            }
        }
        if self.is_complete() {
            return Ok(path);
        }

        remove(&path)?;
        let command = prepare(&path)?;
        report(&format!("Downloading {} to {} (once)", self.title, path.display()));
        let log = self.cache.join(format!("{}.log", self.name));
        let process = Process::spawn(&format!("the download of {}", self.title), command, &log, &lock)?;
        self.follow(process).await?;
        fs::write(path.join(COMPLETE), "").with_context(|| format!("cannot write in {}", path.display()))?;
        report(&format!("Downloaded {}", self.title));
        Ok(path)
    }

    async fn follow(&self, mut process: Process) -> Result<()> {
        let since = Instant::now();
        let mut next_report = PROGRESS_EVERY;
        while process.exit_status()?.is_none() {
            if since.elapsed() >= next_report {
                next_report = since.elapsed() + PROGRESS_EVERY;
                // Maven resets the colour even in batch mode.
                let output = process.output().replace("\x1b[0m", "");
                let latest = output.lines().rev().find(|line| !line.trim().is_empty()).unwrap_or("starting");
                report(&format!("  {}, {} s: {}", self.title, since.elapsed().as_secs(), news(latest)));
            }
            tokio::time::sleep(POLL).await;
        }
        process.finish().await
    }
}

/// The start of a line of a downloader's output; or, if it has an address, the file's name.
fn news(line: &str) -> String {
    let file = line.split_whitespace().find(|word| word.contains("://")).and_then(|url| url.rsplit('/').next());
    file.unwrap_or(line).trim().chars().take(70).collect()
}

/// Not `eprintln!`, which a test harness would hold back until the wait is over.
fn report(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &'static str) -> impl FnOnce(&Path) -> Result<Command> {
        move |path| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script, "sh"]).arg(path);
            Ok(command)
        }
    }

    #[test]
    fn progress_names_the_file_and_not_the_end_of_its_speed() {
        assert_eq!(news("[INFO] Downloaded from central: https://repo.example/a/b.jar (5 kB at 20 kB/s)"), "b.jar");
        assert_eq!(news(" Linking mysql-server at 2 MB/s"), "Linking mysql-server at 2 MB/s");
    }

    #[tokio::test]
    async fn a_failed_download_says_why_and_leaves_nothing_that_counts() {
        let cache = tempfile::tempdir().unwrap();
        let download = Download::new(cache.path(), "thing", "a thing");
        let error = download.ensure(shell(r#"mkdir "$1"; : > "$1/half"; echo no route; exit 1"#)).await.unwrap_err();
        assert!(error.to_string().contains("no route"), "{error}");
        assert!(!download.is_complete());

        let path = download.ensure(shell(r#"mkdir "$1""#)).await.unwrap();
        assert!(download.is_complete());
        assert!(!path.join("half").exists());
    }

    #[tokio::test]
    async fn two_callers_at_once_download_once() {
        let cache = tempfile::tempdir().unwrap();
        let download = Download::new(cache.path(), "thing", "a thing");
        let script = r#"mkdir -p "$1"; echo ran >> "$1/../runs""#;
        tokio::try_join!(download.ensure(shell(script)), download.ensure(shell(script))).unwrap();
        assert_eq!(fs::read_to_string(cache.path().join("runs")).unwrap(), "ran\n");
    }
}

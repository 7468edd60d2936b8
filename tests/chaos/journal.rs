//! What handlers write down: one append-only file for each worker process, in its SDK's folder and named by its id.
//!
//! Each line is one unbuffered write, so it survives a SIGKILL.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result, bail};
use tickline_worker::Context;

use crate::evidence::{Checkpoint, Ending, Execution};
use crate::job::{Millis, now};
use crate::sdk::Sdk;

pub(crate) struct Journal {
    file: File,
    /// How far this process's clock was set ahead.
    skew: Millis,
    calls: AtomicU64,
}

/// A call that has started. Dropping it writes its end.
pub(crate) struct Entry<'a> {
    journal: &'a Journal,
    call: u64,
    pub(crate) ending: Ending,
}

impl Journal {
    pub(crate) fn create(dir: &Path, worker: &str, skew: Millis) -> Result<Self> {
        let file = File::options().create_new(true).append(true).open(dir.join(worker))?;
        Ok(Self { file, skew, calls: AtomicU64::new(0) })
    }

    pub(crate) fn start(&self, ctx: &Context, revision: u32) -> Entry<'_> {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        let rest = format!(
            "{}\t{}/{}\t{}\t{}\t{}\t{}\t{}\t{revision}\t{}\t{}",
            ctx.key(),
            ctx.line(),
            ctx.name(),
            ctx.fire_at().timestamp_millis(),
            ctx.handler(),
            ctx.shard().map_or("-".to_owned(), |shard| shard.to_string()),
            ctx.attempt(),
            ctx.delivery(),
            ctx.priority(),
            ctx.tenant().unwrap_or("-"),
        );
        self.write("start", call, &rest);
        Entry { journal: self, call, ending: Ending::Stopped }
    }

    fn write(&self, what: &str, call: u64, rest: &str) {
        let line = format!("{what}\t{call}\t{}\t{rest}\n", now() - self.skew);
        (&self.file).write_all(line.as_bytes()).expect("cannot write the journal");
    }
}

impl Entry<'_> {
    /// `what` is `resumed`, `saving` or `saved`.
    pub(crate) fn note(&self, what: &str, checkpoint: &Checkpoint) {
        self.journal.write(what, self.call, &serde_json::to_string(checkpoint).unwrap());
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.journal.write("end", self.call, &format!("{:?}", self.ending));
    }
}

/// Every worker's calls, in order of their start.
pub(crate) fn read(dir: &Path) -> Result<Vec<Execution>> {
    let mut executions = Vec::new();
    for sdk in Sdk::ALL {
        for file in fs::read_dir(dir.join(sdk.folder()))? {
            let file = file?;
            let (worker, text) = (file.file_name().to_string_lossy().into_owned(), fs::read_to_string(file.path())?);
            executions.extend(read_one(sdk, &worker, &text).with_context(|| format!("cannot read {:?}", file.path()))?);
        }
    }
    executions.sort_by_key(|execution| execution.started);
    Ok(executions)
}

/// Whether the process has called a handler. Every SDK's ids end in the process's id and a random part.
pub(crate) fn has_call(dir: &Path, sdk: Sdk, pid: u32) -> Result<bool> {
    for file in fs::read_dir(dir.join(sdk.folder()))? {
        let file = file?;
        if file.file_name().to_string_lossy().rsplit('-').nth(1) == Some(&pid.to_string()) && file.metadata()?.len() > 0
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_one(sdk: Sdk, worker: &str, text: &str) -> Result<Vec<Execution>> {
    let (mut executions, mut open) = (Vec::new(), HashMap::new());
    // A kill can cut a write where it crosses a page.
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["start", call, at, key, job, fire_at, handler, shard, attempt, delivery, revision, priority, tenant] => {
                open.insert(call, executions.len());
                executions.push(Execution {
                    key: key.into(),
                    job: job.into(),
                    fire_at: fire_at.parse()?,
                    handler: handler.into(),
                    shard: shard.parse().ok(),
                    attempt: attempt.parse()?,
                    delivery: delivery.parse()?,
                    revision: revision.parse()?,
                    priority: priority.parse()?,
                    tenant: (tenant != "-").then(|| tenant.to_owned()),
                    worker: worker.into(),
                    sdk,
                    started: at.parse()?,
                    ..Execution::default()
                });
            }
            [what @ ("resumed" | "saving" | "saved"), call, at, checkpoint] => {
                let execution = &mut executions[*open.get(call).context("a checkpoint has no start")?];
                let checkpoint: Checkpoint = serde_json::from_str(checkpoint)?;
                match what {
                    "resumed" => execution.resumed = Some(checkpoint),
                    "saving" => execution.tried.push((at.parse()?, checkpoint)),
                    _ => execution.saved = Some(checkpoint),
                }
            }
            ["end", call, at, ending] => {
                let ending = match ending {
                    "Succeeded" => Ending::Succeeded,
                    "Failed" => Ending::Failed,
                    "GaveUp" => Ending::GaveUp,
                    "NothingToDo" => Ending::NothingToDo,
                    _ => Ending::Stopped,
                };
                executions[open.remove(call).context("an end has no start")?].ended = Some((at.parse()?, ending));
            }
            // Only the Rust SDK's memory of successes can be turned off. The others write down what theirs answered.
            ["recalled", _, at, key, delivery] => {
                let earlier = executions.iter().rfind(|call| call.key == key).context("a recalled run has no call")?;
                executions.push(Execution {
                    delivery: delivery.parse()?,
                    started: at.parse()?,
                    ended: Some((at.parse()?, Ending::Succeeded)),
                    resumed: None,
                    tried: Vec::new(),
                    saved: None,
                    ..earlier.clone()
                });
            }
            _ => bail!("{line:?} is not a start, a checkpoint, an end or a recall"),
        }
    }
    Ok(executions)
}

#[test]
fn a_duplicate_that_a_workers_memory_answered_counts_as_another_call() {
    let first = "start\t1\t10\tkey\tl/job\t9\twork\t-\t1\t1\t0\t0\t-\nend\t1\t12\tSucceeded\n";
    let recall = "recalled\t2\t20\tkey\t2\n";
    let calls = read_one(Sdk::Go, "worker", &format!("{first}{recall}")).unwrap();
    let seen: Vec<_> = calls.iter().map(|call| (&*call.key, &*call.job, call.delivery, call.started)).collect();
    assert_eq!(seen, [("key", "l/job", 1, 10), ("key", "l/job", 2, 20)]);
    assert!(read_one(Sdk::Go, "worker", recall).is_err());
}

//! The worker program that `sdks/conformance` tests. Its README says what each handler and step does.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tickline_worker::{Context, Failure, Handler, Worker};

/// JSON as text, which keeps integers of any size.
type Json = Box<RawValue>;

const LOOK_EVERY: Duration = Duration::from_millis(20);
static JOURNAL: OnceLock<File> = OnceLock::new();

/// One struct for all steps, because serde cannot keep JSON as text inside a tagged enum.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    #[serde(rename = "do")]
    action: String,
    delivery: Option<u32>,
    file: PathBuf,
    text: String,
    times: u32,
    done: u64,
    total: u64,
    note: String,
    value: Json,
    handler: String,
    payload: Json,
    error: String,
    retry_after_ms: Option<u64>,
    ms: u64,
}

#[derive(Deserialize)]
struct Number {
    n: i64,
}

fn note(ctx: &Context, event: &str) -> Result<()> {
    let line = format!("{}\n", json!({ "event": event, "key": ctx.key(), "delivery": ctx.delivery() }));
    Ok(JOURNAL.get().context("no journal")?.write_all(line.as_bytes())?)
}

async fn echo(ctx: Context, payload: Json) -> Result<Json> {
    note(&ctx, "start")?;
    Ok(payload)
}

async fn typed(ctx: Context, number: Number) -> Result<i64> {
    note(&ctx, "start")?;
    Ok(number.n + 1)
}

async fn context(ctx: Context) -> Result<BTreeMap<&'static str, Json>> {
    fn raw(value: impl Serialize) -> Json {
        to_raw_value(&value).unwrap_or_default()
    }
    note(&ctx, "start")?;
    let parents = ctx.parents().map(|(job, _)| Ok((job, ctx.parent::<Json>(job)?)));
    Ok(BTreeMap::from([
        ("key", raw(ctx.key())),
        ("line", raw(ctx.line())),
        ("name", raw(ctx.name())),
        ("handler", raw(ctx.handler())),
        ("tenant", raw(ctx.tenant())),
        ("routing_key", raw(ctx.routing_key())),
        ("traceparent", raw(ctx.traceparent())),
        ("attempt", raw(ctx.attempt())),
        ("delivery", raw(ctx.delivery())),
        ("shard", raw(ctx.shard())),
        ("shards", raw(ctx.shards())),
        ("priority", raw(ctx.priority())),
        ("fire_at_ms", raw(ctx.fire_at().timestamp_millis())),
        ("checkpoint", raw(ctx.checkpoint::<Json>()?)),
        ("workflow_payload", raw(ctx.workflow_payload::<Json>()?)),
        ("parents", raw(parents.collect::<Result<BTreeMap<_, _>>>()?)),
        ("parent_states", raw(BTreeMap::from_iter(ctx.parent_states()))),
    ]))
}

async fn sum(ctx: Context) -> Result<serde_json::Value> {
    note(&ctx, "start")?;
    let (mut results, mut count, mut sum) = (ctx.results::<Option<i64>>(), 0, 0);
    while let Some(page) = results.next_page().await? {
        count += page.len();
        sum += page.iter().flatten().sum::<i64>();
    }
    Ok(json!({ "count": count, "sum": sum }))
}

async fn act(ctx: Context, steps: Vec<Step>) -> Result<Option<Json>> {
    note(&ctx, "start")?;
    let mut result = None;
    for step in steps.into_iter().filter(|step| step.delivery.is_none_or(|only| only == ctx.delivery())) {
        match step.action.as_str() {
            "wait" => {
                while !step.file.exists() {
                    if let Ok(reason) = tokio::time::timeout(LOOK_EVERY, ctx.cancelled()).await {
                        note(&ctx, "stopped")?;
                        bail!("stopped: {reason:?}");
                    }
                }
            }
            "block" => tokio::task::block_in_place(|| {
                while !step.file.exists() {
                    std::thread::sleep(LOOK_EVERY);
                }
            }),
            "log" => (0..step.times).for_each(|_| ctx.log_text(&format!("{}\n", step.text))),
            "progress" => ctx.progress(step.done, step.total, step.note),
            "checkpoint" => {
                ctx.save_checkpoint(&step.value).await?;
                note(&ctx, "saved")?;
            }
            "emit" => {
                for _ in 0..step.times {
                    ctx.emit(&step.handler, &step.payload).await?;
                }
            }
            "reduce" => ctx.reduce_with(&step.handler),
            "return" => result = Some(step.value),
            "fail" => match step.retry_after_ms {
                Some(delay) => bail!(Failure::retry_after(Duration::from_millis(delay), step.error)),
                None => bail!(step.error),
            },
            "fail_permanently" => bail!(Failure::permanent(step.error)),
            "snooze" => bail!(Failure::snooze(Duration::from_millis(step.ms))),
            "nothing_to_do" => bail!(Failure::nothing_to_do()),
            "crash" => panic!("{}", step.error),
            other => bail!(Failure::bad_payload(format_args!("there is no step {other:?}"))),
        }
    }
    note(&ctx, "end")?;
    Ok(result)
}

fn variable(name: &str) -> Result<String> {
    std::env::var(format!("CONFORMANCE_{name}")).with_context(|| format!("set CONFORMANCE_{name}"))
}

fn millis(name: &str) -> Result<Duration> {
    Ok(Duration::from_millis(variable(name)?.parse()?))
}

fn main() -> Result<()> {
    let journal = OpenOptions::new().create(true).append(true).open(variable("JOURNAL")?)?;
    JOURNAL.get_or_init(|| journal);
    let steps = Handler::new(act).cleanup_time(millis("CLEANUP_MS")?);
    let worker = Worker::from_env(variable("LINE")?)?
        .concurrency(variable("CONCURRENCY")?.parse()?)
        .grace(millis("GRACE_MS")?)
        .drain_timeout(millis("DRAIN_MS")?)
        .handler("echo", echo)
        .handler("typed", typed)
        .handler_with("context", Handler::raw(context))
        .handler_with("sum", Handler::raw(sum))
        .handler_with("act", steps.clone())
        .handler_with("limited", steps.concurrency(2));
    let runtime = tokio::runtime::Runtime::new()?;
    let ended = runtime.block_on(worker.run());
    // Dropping the runtime would wait for a handler that is blocked.
    runtime.shutdown_background();
    Ok(ended?)
}

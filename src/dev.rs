//! `tickline dev`: everything in one process, on private servers.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;
use tickline_devstack::{Stack, shell_word};
use tickline_service::Context;
use tickline_store::Store;
use tickline_worker::{Handler, Worker};
use tokio_util::sync::CancellationToken;

use crate::serve::{self, Plan, Role};
use crate::shutdown;

const LINE: &str = "demo";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the servers keep their data, which survives a restart
    #[arg(long, default_value = ".tickline", value_name = "DIR")]
    data_dir: PathBuf,
    /// Run only MySQL and Kafka; DIR/env appears when they are ready
    #[arg(long)]
    stack_only: bool,
    /// Where to serve HTTP [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", conflicts_with = "stack_only")]
    listen: Option<String>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let signalled = shutdown::on_signal()?;
    say(&format!("Starting a private MySQL and Kafka in {} ...", args.data_dir.display()));
    let Some(stack) = signalled.run_until_cancelled(Stack::start(&args.data_dir)).await.transpose()? else {
        return Ok(());
    };
    let env = args.data_dir.join("env");
    let outcome = if args.stack_only {
        stack_only(&stack, &env, &signalled).await
    } else {
        everything(&stack, &env, args.listen.as_deref(), &signalled).await
    };
    let _ = std::fs::remove_file(&env);
    tickline_bus::hush();
    stack.stop().await;
    outcome
}

async fn stack_only(stack: &Stack, env: &Path, signalled: &CancellationToken) -> Result<()> {
    stack.write_env(env)?;
    say(&format!("Ready. In another terminal:  . {} && tickline migrate", shell_word(env)));
    signalled.cancelled().await;
    Ok(())
}

async fn everything(stack: &Stack, env: &Path, listen: Option<&str>, signalled: &CancellationToken) -> Result<()> {
    let (url, listener) = (stack.database_url(), crate::listen::listen(listen).await?);
    tickline_store::migrate(&url).await?;
    let context = Context::connect(&url, tickline_bus::Settings::new(stack.brokers())).await?;
    // Made before its jobs, so that the first of them does not wait for its topics.
    context.store.ensure_line(LINE).await?;
    let address = listener.local_addr()?;
    let trace_url = std::env::var("TICKLINE_TRACE_URL").ok();
    let admin = tickline_admin::Options { open_on_loopback: address.ip().is_loopback(), trace_url, sign_on: None };
    let access = if admin.open_on_loopback { "" } else { "  (beyond loopback it needs `tickline token create`)" };
    serve::start(
        &context,
        Plan { roles: Role::value_variants().to_vec(), horizon: serve::DEFAULT_HORIZON, listener, tls: None, admin },
    )?;
    stack.write_env(env)?;
    say(&format!("\nThe console is at http://{address}/{access}"));
    say(&instructions(stack, env)?);

    let worker = Worker::new(LINE, stack.brokers()).fallback(Handler::new(print_run));
    let leave = async {
        context.stop.run_until_cancelled(signalled.cancelled()).await;
        say("\nStopping ...");
    };
    let work = async {
        let worked = worker.run_until(leave).await;
        // A drain, as from the console, ends only the worker.
        if worked.is_ok() && !signalled.is_cancelled() && !context.stop.is_cancelled() {
            say(&format!("The worker on `{LINE}` was drained. All else goes on; start again to have it back."));
            context.stop.run_until_cancelled(signalled.cancelled()).await;
        }
        // The services go last, so that they record the worker's last results.
        context.stop.cancel();
        worked
    };
    let (worked, seeded) = tokio::join!(work, context.stop.run_until_cancelled(add_examples(&context.store)));
    context.stopped().await?;
    seeded.transpose()?;
    Ok(worked?)
}

async fn add_examples(store: &Store) -> Result<()> {
    // The first runs would otherwise show the start-up as their lateness.
    while store.vitals(store.now()).await?.get(LINE).is_none_or(|line| line.workers_online == 0) {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Ok(store.add_example_jobs().await?)
}

async fn print_run(run: tickline_worker::Context, payload: Value) -> Result<()> {
    let late_ms = (chrono::Utc::now() - run.fire_at()).as_seconds_f64() * 1e3;
    let payload = if payload.is_null() { "" } else { run.raw_payload() };
    say(format!("ran {:<44} {late_ms:>8.1} ms late  {payload}", run.key()).trim_end());
    Ok(())
}

fn instructions(stack: &Stack, env: &Path) -> Result<String> {
    Ok(format!(
        "
Tickline is running. A worker on the line `{LINE}` prints every run below. To add a job of your own, open

  {client}

and insert a row:

  INSERT INTO tickline_jobs (line, name, handler, run_at_ms, payload)
  VALUES ('{LINE}', 'mine', 'print', (UNIX_TIMESTAMP() + 5) * 1000, '{{\"hello\": \"world\"}}');

  SELECT name, state, fire_at, started_at FROM tickline_run_history WHERE line = '{LINE}' AND name = 'mine';

For other tickline commands and your own workers:  . {env}
Ctrl-C stops everything and keeps the data.
",
        client = stack.mysql.client_command()?,
        env = shell_word(std::path::absolute(env)?),
    ))
}

/// The servers go on whether or not anyone reads this.
fn say(text: &str) {
    let _ = crate::stdout::print(&format!("{text}\n"));
}

//! Tickline beside db-scheduler, Quartz and the database's own ceiling. `docs/performance.md` has the method.

mod bed;
mod calls;
mod ceiling;
mod chart;
mod endpoint;
mod figures;
mod journal;
mod ledger;
mod load;
mod options;
mod orders;
mod process;
mod report;
mod rules;
mod stock;
mod systems;
mod targets;
mod worker;
mod workloads;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::bed::Bed;
use crate::figures::Measurement;
use crate::options::{Options, System};
use crate::report::Report;
use crate::workloads::Bench;

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(line) = &options.worker {
        return worker::run(line).await;
    }
    // Returning, as opposed to dying of the signal, ends the child processes and removes the servers' data.
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = run(&options) => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

async fn run(options: &Options) -> Result<()> {
    let (began, agenda) = (Instant::now(), options.agenda());
    ensure!(!agenda.is_empty(), "none of these workloads is measured on these systems");
    let mut report = Report::new()?;
    if agenda.iter().any(|(_, system)| matches!(system, System::DbScheduler | System::Quartz)) {
        systems::java::build().await?;
    }
    for sdk in [System::Java, System::Python, System::Go] {
        if agenda.iter().any(|(_, system)| *system == sdk) {
            systems::sdk::build(sdk).await?;
        }
    }
    let bed = Bed::start().await?;
    println!("{}", bed.description());
    let bench = Bench { bed: &bed, options, sizes: options.sizes(), binary: options.binary() };
    if agenda.iter().any(|(_, system)| system.is_sdk() || matches!(system, System::Tickline | System::FirstRelease)) {
        bench.warm_kafka().await?;
    }
    for (workload, system) in agenda {
        println!("\n{workload}, {system} (at {} s)", began.elapsed().as_secs());
        let mut measurement = Measurement::new(system, workload);
        if let Err(error) = bench.measure(&mut measurement, &report).await {
            println!("  failed: {error:#}");
            measurement.error = Some(format!("{error:#}"));
        }
        report.add(measurement)?;
    }
    report.print();
    println!("It took {:.1} minutes.", began.elapsed().as_secs_f64() / 60.0);
    report.verdict()
}

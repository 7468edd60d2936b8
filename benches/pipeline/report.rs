//! The tables and the files.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::bed::output_dir;
use crate::figures::{CUT_OFF, HEADLINE, Measurement, Summary, number};
use crate::options::{System, Workload};
use crate::{chart, targets};

const RESULTS: &str = "results.json";
const CHART: &str = "chart.svg";

pub(crate) struct Report {
    pub(crate) measurements: Vec<Measurement>,
}

impl Report {
    pub(crate) fn new() -> Result<Self> {
        fs::create_dir_all(output_dir())?;
        Ok(Self { measurements: Vec::new() })
    }

    /// Writes the files anew, so that a run which is cut short leaves what it had.
    pub(crate) fn add(&mut self, measurement: Measurement) -> Result<()> {
        self.measurements.push(measurement);
        let results: Vec<Value> = self.measurements.iter().map(to_json).collect();
        fs::write(output_dir().join(RESULTS), serde_json::to_string_pretty(&results)? + "\n")?;
        Ok(fs::write(output_dir().join(CHART), chart::draw(self))?)
    }

    /// A measurement that went through without an error.
    pub(crate) fn find(&self, system: System, workload: Workload) -> Option<&Measurement> {
        self.measurements.iter().find(|each| (each.system, each.workload) == (system, workload) && each.error.is_none())
    }

    pub(crate) fn figure(&self, system: System, workload: Workload, name: &str) -> Option<f64> {
        self.find(system, workload)?.summary().figure(name)
    }

    pub(crate) fn print(&self) {
        println!("\nMedians (min–max). Tickline's `sustained` is the highest rate held; memory is the highest peak.\n");
        println!("| Workload | System | Runs a second | p50 ms | p99 ms | Max ms | Peak MiB | Lost | Duplicated |");
        println!("|---|---|---|---|---|---|---|---|---|");
        for each in &self.measurements {
            let cells = |summary: Summary<'_>| HEADLINE.map(|name| cell(&summary, name)).join(" | ");
            let (workload, system, audit) = (each.workload, each.system, each.audit);
            if !each.baseline.is_empty() {
                println!("| {workload}, baseline | {system} | {} | | |", cells(each.baseline_summary()));
            }
            let failed = if each.error.is_some() { ", FAILED" } else { "" };
            let is_cut_off = each.summary().spread(CUT_OFF).is_some_and(|runs| runs.max > 0.0);
            let (bound, figures) = (if is_cut_off { ", at least" } else { "" }, cells(each.summary()));
            println!("| {workload}{bound}{failed} | {system} | {figures} | {} | {} |", audit.lost, audit.duplicated);
        }
        self.print_costs();
        targets::print(self);
        println!("\nWrote {RESULTS} and {CHART} in {}.", output_dir().display());
    }

    fn print_costs(&self) {
        println!("\n| Workload | System | Processor time, µs a run | Kafka MiB |\n|---|---|---|---|");
        for each in &self.measurements {
            let summary = each.summary();
            let cost = |name: &str| {
                Some(format!(
                    "{} {}",
                    name.strip_suffix("_us_per_run")?.replace("cpu", "all"),
                    number(summary.figure(name)?)
                ))
            };
            let costs: Vec<String> = summary.names().into_iter().filter_map(cost).collect();
            let kafka = summary.figure("kafka_rss_mib").map(number).unwrap_or_default();
            println!("| {} | {} | {} | {kafka} |", each.workload, each.system, costs.join(", "));
        }
    }

    /// A missed target is a figure like any other, and so is a peer's lost run.
    pub(crate) fn verdict(&self) -> Result<()> {
        let mut own = self.measurements.iter().filter(|each| each.system == System::Tickline || each.system.is_sdk());
        ensure!(own.all(|each| each.audit.lost + each.audit.duplicated == 0), "Tickline lost or doubled runs");
        ensure!(self.measurements.iter().all(|each| each.error.is_none()), "some workloads failed");
        Ok(())
    }
}

fn cell(summary: &Summary<'_>, name: &str) -> String {
    match summary.figure(name).zip(summary.spread(name)) {
        Some((figure, spread)) if number(spread.min) == number(spread.max) => number(figure),
        Some((figure, spread)) => format!("{} ({}–{})", number(figure), number(spread.min), number(spread.max)),
        None => String::new(),
    }
}

fn to_json(measurement: &Measurement) -> Value {
    let figures = |summary: Summary<'_>| -> Map<String, Value> {
        HEADLINE.into_iter().chain(summary.names()).map(|name| (name.to_owned(), json!(summary.figure(name)))).collect()
    };
    let mut result = Value::from(figures(measurement.summary()));
    result["system"] = json!(measurement.system.to_string());
    result["workload"] = json!(measurement.workload.to_string());
    result["lost"] = json!(measurement.audit.lost);
    result["duplicated"] = json!(measurement.audit.duplicated);
    result["rounds"] = json!(measurement.rounds);
    if !measurement.baseline.is_empty() {
        result["baseline"] = figures(measurement.baseline_summary()).into();
        result["baseline"]["rounds"] = json!(measurement.baseline);
    }
    if let Some(error) = &measurement.error {
        result["error"] = json!(error);
    }
    result
}

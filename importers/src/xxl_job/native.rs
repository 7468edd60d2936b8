//! A job's work and routing, for handlers that are rewritten as Tickline's own workers.

use tickline_jobfile::json_string;
use tickline_store::declared::{Cell, Record};

use super::{glue, overlap};
use crate::slug;
use crate::source::Row;

pub(super) fn fill(info: &Row, job: &mut Record, notes: &mut Vec<String>) {
    work(info, job, notes);
    routing(info, job, notes);
}

fn work(info: &Row, job: &mut Record, notes: &mut Vec<String>) {
    let (kind, parameter) = (info.text("glue_type"), info.text("executor_param"));
    if kind == "BEAN" {
        job.set("handler", info.text("executor_handler").trim());
    } else if let Some(script) = glue::script(kind, info.text("glue_source")) {
        job.set("handler", slug(kind));
        job.set("script", script);
        notes.push("a script: it needs a worker started with --allow-scripts".into());
    } else {
        job.set("handler", format!("glue-{}", info.number("id")));
        notes.push(format!("{kind} source cannot run here and is not copied: rewrite it as the handler glue-ID"));
    }
    match kind {
        "GLUE_PYTHON" => notes.push("runs under python3, as from XXL-JOB 3.2; earlier versions called python".into()),
        "GLUE_POWERSHELL" => notes.push("runs under pwsh; XXL-JOB up to 3.4.1 called powershell".into()),
        _ => {}
    }
    if !parameter.is_empty() || job.text("script").is_some() {
        job.set("payload", json_string(parameter));
    }
}

fn routing(info: &Row, job: &mut Record, notes: &mut Vec<String>) {
    job.set("overlap", overlap(info));
    match info.text("executor_route_strategy") {
        "SHARDING_BROADCAST" => drop(job.cells.insert("broadcast", Cell::Flag(true))),
        route @ ("CONSISTENT_HASH" | "FIRST" | "LAST" | "FAILOVER") => {
            job.set("routing_key", format!("xxl-job-{}", info.number("id")));
            if route != "CONSISTENT_HASH" {
                notes.push(format!(
                    "routing {route}: its routing_key, not an address, picks its worker, and it moves when that is full"
                ));
            }
        }
        route => notes.push(format!(
            "routing {route}: any worker of the line takes a run, and blocking holds across them all, not on each"
        )),
    }
}

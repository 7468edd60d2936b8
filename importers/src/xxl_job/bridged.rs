//! A job's work and routing, for the XXL-JOB executors that `tickline bridge xxl-job` calls.

use tickline_jobfile::json_string;
use tickline_store::declared::Record;

use super::{glue, overlap};
use crate::slug;
use crate::source::Row;

/// A job's runs meet on one executor, so blocking there is the same as an overlap policy.
const STEADY_ROUTES: [&str; 4] = ["FIRST", "LAST", "FAILOVER", "CONSISTENT_HASH"];
const SPREADING_ROUTES: [&str; 6] =
    ["ROUND", "RANDOM", "LEAST_FREQUENTLY_USED", "LEAST_RECENTLY_USED", "BUSYOVER", "SHARDING_BROADCAST"];

/// `app` is the name of the job's executor, unless that no longer exists.
pub(super) fn fill(info: &Row, app: Option<&str>, job: &mut Record, notes: &mut Vec<String>) {
    match info.text("glue_type") {
        "BEAN" => job.set("handler", info.text("executor_handler").trim()),
        kind => {
            job.set("handler", slug(kind));
            job.set("script", glue::clean(info.text("glue_source")));
            notes.push("GLUE source: it needs a bridge started with --allow-glue".into());
        }
    }
    let (mut route, blocking) = (info.text("executor_route_strategy"), info.text("executor_block_strategy"));
    if !STEADY_ROUTES.contains(&route) && !SPREADING_ROUTES.contains(&route) {
        notes.push(format!("the routing strategy `{route}` is unknown, and became FIRST"));
        route = "FIRST";
    }
    let block = SPREADING_ROUTES.contains(&route).then_some(match blocking {
        "DISCARD_LATER" | "COVER_EARLY" => blocking,
        _ => "SERIAL_EXECUTION",
    });
    job.set("overlap", if block.is_some() { "allow" } else { overlap(info) });
    let entries =
        [("param", Some(info.text("executor_param"))), ("app", app), ("route", Some(route)), ("block", block)];
    let entry = |(key, value): &(&str, Option<&str>)| Some(format!("\"{key}\": {}", json_string((*value)?)));
    job.set("payload", format!("{{{}}}", entries.iter().filter_map(entry).collect::<Vec<_>>().join(", ")));
}

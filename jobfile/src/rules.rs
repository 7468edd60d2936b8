//! What the tables' constraints and the scanner would refuse, found without a server.

use tickline_core::check::{self, Cause, Fault};
use tickline_core::definition::Definition;
use tickline_core::policy;
use tickline_core::table::Record;
use tickline_core::timetable::Timetable;
use tickline_core::workflow::{Graph, Node};

/// Everything that is wrong with one record taken alone, with the remedies that are particular to TOML.
pub fn faults(record: &Record) -> Vec<Fault> {
    let mut faults = check::record(record);
    for fault in faults.iter_mut().filter(|fault| fault.cause == Cause::NotJson) {
        fault.text += r#"; text is taken as JSON, so write '"hello"' for a string, or a table such as { id = 1 }"#;
    }
    faults
}

/// The workflows among `jobs`. A parent from elsewhere stands in it as a job that nothing is known of.
pub(crate) fn graph<'a>(jobs: impl Iterator<Item = &'a Record>) -> Graph {
    let node =
        |parents, timetable| Node { parents, timetable, is_active: true, is_paused: false, unplanned_from: None };
    let mut graph = Graph::default();
    for job in jobs {
        let (id, definition) = (job.job_id(), Definition { calendar: None, ..Definition::of(job) });
        let parents = policy::parents(&id.line, &definition).unwrap_or_default();
        for parent in &parents {
            graph.nodes.entry(parent.clone()).or_insert_with(|| node(Vec::new(), None));
        }
        graph.nodes.insert(id, node(parents, Timetable::of(&definition, None).ok()));
    }
    graph
}

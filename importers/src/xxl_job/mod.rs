//! XXL-JOB's `xxl_job_info` and `xxl_job_group`.
//!
//! 2.2 keeps its schedule in `job_cron`. From 2.3 it is `schedule_type` and `schedule_conf`, with `misfire_strategy`.

mod bridged;
mod glue;
mod native;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Result, bail};
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::schedule::Zone;
use tickline_jobfile::name_list;
use tickline_store::declared::{Cell, Record};

use crate::source::{Row, Source};
use crate::{Draft, quartz_cron, slug};

/// How many jobs one child may become, one for each way that leads to it.
const MAX_COPIES: usize = 20;

/// `zone` is that of the admin's JVM. With no `line`, each executor gets its own. The jobs are for the bridge,
/// unless `is_native`.
pub async fn import(url: &str, line: Option<String>, zone: Option<Zone>, is_native: bool) -> Result<Draft> {
    let mut source = Source::connect(url).await?;
    if source.table("xxl_job_info").is_err() && source.table("xxl_job_qrtz_trigger_info").is_ok() {
        bail!("these are the tables of XXL-JOB 2.0 or earlier, which is too old to import; upgrade it to 2.2 or later");
    }
    let (infos, groups) = (source.rows("xxl_job_info").await?, source.rows("xxl_job_group").await?);
    if infos.iter().any(|info| !info.has("trigger_status") || !(info.has("job_cron") || info.has("schedule_type"))) {
        bail!("xxl_job_info does not have the columns of XXL-JOB 2.2 to 3.x");
    }
    if zone.is_none() && infos.iter().any(|info| schedule(info).0 == "CRON") {
        bail!("XXL-JOB reads cron in its admin's zone and does not store it; give it, as in --timezone Asia/Shanghai");
    }
    let mut importer = Importer {
        line,
        is_native,
        apps: groups.iter().map(|group| (group.number("id"), group.text("app_name").trim())).collect(),
        zone: zone.unwrap_or_else(Zone::utc),
        draft: Draft::new(format!("xxl-job:{}", source.database)),
        infos: infos.iter().map(|info| (info.number("id"), info)).collect(),
        lines: BTreeMap::new(),
        copies: BTreeMap::new(),
    };
    groups.iter().for_each(|group| importer.executor(group));
    if is_native {
        let note = "written for handlers that you rewrite as workers; to keep your executors, import with --bridge";
        importer.draft.note("every job", note);
    }
    importer.name_apps();
    importer.jobs();
    importer.draft.finish()
}

/// The kind of schedule, and its text.
fn schedule(info: &Row) -> (&str, &str) {
    match info.has("schedule_type") {
        true => (info.text("schedule_type"), info.text("schedule_conf").trim()),
        false => ("CRON", info.text("job_cron").trim()),
    }
}

fn title(info: &Row) -> &str {
    info.text(if info.has("job_desc") { "job_desc" } else { "name" })
}

fn subject(info: &Row) -> String {
    format!("job {} ({})", info.number("id"), title(info))
}

fn children(info: &Row) -> impl Iterator<Item = &str> {
    info.text("child_jobid").split(',').map(str::trim).filter(|id| !id.is_empty())
}

fn fires_by_itself(info: &Row) -> bool {
    info.number("trigger_status") == 1 && schedule(info).0 != "NONE"
}

/// A job to be made, with the XXL-JOB ids of its ancestors.
struct Step<'a> {
    info: &'a Row,
    parent: Option<JobId>,
    ancestors: Vec<i64>,
}

struct Importer<'a> {
    line: Option<String>,
    is_native: bool,
    /// By executor.
    apps: BTreeMap<i64, &'a str>,
    zone: Zone,
    draft: Draft,
    infos: BTreeMap<i64, &'a Row>,
    /// By executor.
    lines: BTreeMap<i64, String>,
    /// How many jobs each of XXL-JOB's has become.
    copies: BTreeMap<i64, usize>,
}

impl<'a> Importer<'a> {
    fn executor(&mut self, group: &Row) {
        let (id, name) = (group.number("id"), group.text("app_name"));
        let mut line = slug(name);
        // The bridge tells a line's apps apart by the payload.
        if line.is_empty() || self.is_native && self.lines.values().any(|taken| *taken == line) {
            line = format!("executor-{id}");
        }
        let (line, subject) = (self.line.clone().unwrap_or(line), format!("executor {name}"));
        if self.line.is_none() && line != name {
            self.draft.note(&subject, &format!("its line is {line}"));
        }
        if group.number("address_type") != 0 {
            let remedy = match self.is_native {
                true => "workers join their line by themselves",
                false => "each executor must register with the bridge, under this appname",
            };
            self.draft.note(&subject, &format!("addresses entered by hand are not kept: {remedy}"));
        }
        self.lines.insert(id, line);
    }

    /// Gives the bridge's flags, if it would not find the lines by itself. With one `--app` it needs them all.
    fn name_apps(&mut self) {
        let lines = self.apps.iter().map(|(id, app)| (*app, &self.lines[id]));
        if !self.is_native && lines.clone().any(|(app, line)| slug(app) != *line) {
            for (app, line) in lines {
                self.draft.note(&format!("{app}={line}"), "start the bridge with --app for each of these");
            }
        }
    }

    /// XXL-JOB runs a child after any one parent, and on its own schedule too, while `depends_on` waits for all. So
    /// a child becomes one job for each way in which it is started.
    fn jobs(&mut self) {
        let all: Vec<&Row> = self.infos.values().copied().collect();
        let is_child: BTreeSet<i64> = all
            .iter()
            .flat_map(|info| children(info).filter_map(|id| id.parse().ok()).filter(|id| *id != info.number("id")))
            .collect();
        let root = |info| Step { info, parent: None, ancestors: Vec::new() };
        let roots = all.iter().filter(|info| fires_by_itself(info) || !is_child.contains(&info.number("id")));
        self.descend(roots.copied().map(root).collect());
        // What remains is reached only from a cycle, or from a job that was left out.
        for info in all {
            if !self.copies.contains_key(&info.number("id")) {
                self.draft.note(&subject(info), "a child that no imported job starts: imported on its own");
                self.descend([root(info)].into());
            }
        }
    }

    fn descend(&mut self, mut steps: VecDeque<Step<'a>>) {
        while let Some(step) = steps.pop_front().filter(|_| !self.draft.is_full()) {
            let Some(parent) = self.job(&step) else { continue };
            let ancestors = [step.ancestors.as_slice(), &[step.info.number("id")]].concat();
            for child in children(step.info) {
                let why = match child.parse().ok().and_then(|id| self.infos.get_key_value(&id)) {
                    None => "does not exist",
                    Some((id, _)) if ancestors.contains(id) => "would close a cycle",
                    Some((_, info)) => {
                        steps.push_back(Step { info, parent: Some(parent.clone()), ancestors: ancestors.clone() });
                        continue;
                    }
                };
                self.draft.note(&subject(step.info), &format!("child job {child} {why}, so it is not started"));
            }
        }
    }

    /// Gives the job's identity, unless it is left out.
    fn job(&mut self, Step { info, parent, .. }: &Step<'_>) -> Option<JobId> {
        let (id, group, subject) = (info.number("id"), info.number("job_group"), subject(info));
        let copies = *self.copies.entry(id).and_modify(|copies| *copies += 1).or_insert(1);
        let mut notes = Vec::new();
        let name = match parent {
            Some(parent) if copies > MAX_COPIES => {
                self.draft.leave_out(
                    &subject,
                    &format!("its run after {parent}: over {MAX_COPIES} ways lead to it"),
                    "",
                );
                return None;
            }
            Some(parent) if copies > 1 => {
                notes.push("started in several ways: each became a job, and those may overlap one another".into());
                format!("{} after {}", title(info), parent.name)
            }
            _ => title(info).to_owned(),
        };
        let line = self.lines.get(&group).or(self.line.as_ref()).cloned().unwrap_or_else(|| {
            notes.push(format!("its executor no longer exists, so its line is executor-{group}"));
            format!("executor-{group}")
        });
        let mut job = self.draft.job(&line, &name);
        job.set("description", format!("XXL-JOB job {id}"));
        let mut comment = "";
        match (parent, schedule(info)) {
            (Some(parent), (kind, text)) => {
                job.set("depends_on", name_list(&[parent.to_string()]));
                if kind != "NONE" && !fires_by_itself(info) {
                    notes.push(format!(
                        "runs after its parent only; its own schedule `{text}` was stopped, and is not kept"
                    ));
                }
            }
            (None, ("NONE", _)) => {}
            (None, _) => {
                timing(info, &self.zone, &mut job, &mut notes);
                if !fires_by_itself(info) {
                    comment = "Stopped in XXL-JOB.";
                    notes.push("stopped in XXL-JOB: leave it paused".into());
                }
            }
        }
        match self.is_native {
            true => native::fill(info, &mut job, &mut notes),
            false => bridged::fill(info, self.apps.get(&group).copied(), &mut job, &mut notes),
        }
        if let author @ [_, ..] = info.bytes("author") {
            job.set("owner", String::from_utf8_lossy(author));
        }
        failures(info, &mut job, &mut notes);
        notes.iter().for_each(|note| self.draft.note(&subject, note));
        self.draft.add(&subject, &job, comment).then(|| job.job_id())
    }
}

fn timing(info: &Row, zone: &Zone, job: &mut Record, notes: &mut Vec<String>) {
    match schedule(info) {
        ("CRON", text) => {
            job.set("schedule", quartz_cron(text, notes));
            job.set("dialect", "quartz");
            job.set("timezone", zone.name());
        }
        ("FIX_RATE", seconds) => {
            job.set("schedule", format!("@every {seconds}s"));
            // Keeps the phase. A stopped job has none.
            let next = Time::from_timestamp_millis(info.number("trigger_next_time")).filter(|at| at.timestamp() > 0);
            job.cells.extend(next.map(|at| ("starts_at", Cell::Instant(at))));
        }
        (kind, text) => {
            notes.push(format!("the schedule {kind} `{text}` is of an unknown type: it runs only on request"))
        }
    }
    job.set("misfire", if info.text("misfire_strategy") == "FIRE_ONCE_NOW" { "fire_once" } else { "skip" });
}

/// The policy that is nearest to the blocking strategy.
fn overlap(info: &Row) -> &'static str {
    match info.text("executor_block_strategy") {
        "DISCARD_LATER" => "skip",
        "COVER_EARLY" => "replace",
        _ => "queue",
    }
}

fn failures(info: &Row, job: &mut Record, notes: &mut Vec<String>) {
    if let seconds @ 1.. = info.number("executor_timeout") {
        job.set("timeout", format!("{seconds}s"));
    }
    if let retries @ 1.. = info.number("executor_fail_retry_count") {
        job.cells.insert("max_attempts", Cell::Number(retries.saturating_add(1).min(i32::MAX.into())));
        job.set("backoff", "10s");
        notes.push("retries wait 10s and then twice as long each time; XXL-JOB's wait does not grow".into());
    }
    let email = info.text("alarm_email").trim();
    if !email.is_empty() {
        notes.push(format!("the alarm e-mail to {email} is not carried over: set up an alert for failed runs"));
    }
}

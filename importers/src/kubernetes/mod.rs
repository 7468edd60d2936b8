//! Kubernetes' CronJobs, from their manifests.

mod clock_changes;
mod command;
mod documents;
mod manifest;
mod schedule;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use serde_json::Value;
use tickline_core::duration;
use tickline_core::schedule::{Dialect, Schedule, Zone, parse_timezone};
use tickline_jobfile::input::Input;
use tickline_jobfile::name_list;
use tickline_store::declared::{Cell, Record, Table};

use self::clock_changes::ClockChanges;
use self::manifest::{ConcurrencyPolicy, CronJob, Rest};
use crate::draft::Draft;
use crate::shell::shell_word;

const DEFAULT_BACKOFF_LIMIT: u32 = 6;
/// Fields that the API server fills in, or that only concern keeping and placing Kubernetes' own objects.
const OF_NO_ACCOUNT: &str = "successfulJobsHistoryLimit failedJobsHistoryLimit ttlSecondsAfterFinished \
    podReplacementPolicy restartPolicy dnsPolicy schedulerName terminationGracePeriodSeconds imagePullPolicy \
    imagePullSecrets terminationMessagePath terminationMessagePolicy";

/// How a job does its CronJob's work.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    /// The container's command, on the worker.
    Command,
    /// A Job in the cluster, which kubectl starts from the CronJob.
    Kubectl,
}

pub struct Options {
    /// One line for all jobs, in place of one for each namespace.
    pub line: Option<String>,
    /// For the CronJobs that name none.
    pub namespace: Option<String>,
    /// That of kube-controller-manager, for the CronJobs that name none.
    pub zone: Option<Zone>,
    /// `None` chooses for each CronJob.
    pub run: Option<Run>,
}

pub fn import(file: &Path, options: &Options) -> Result<Draft> {
    let input = Input::open(file)?;
    let objects = documents::read(&input)?;
    let ids: Vec<(&str, &str)> = objects.cron_jobs.iter().map(|object| id(object, options)).collect();
    let last: HashMap<(&str, &str), usize> = ids.iter().copied().zip(0..).collect();
    let namespaces: BTreeSet<&str> = ids.iter().map(|id| id.0).collect();
    let only_line = options.line.as_deref().or(namespaces.first().copied().filter(|_| namespaces.len() == 1));
    let mut importer = Importer {
        options,
        draft: Draft::new(only_line.map_or("kubernetes".into(), |line| format!("kubernetes:{line}"))),
        shares_line: options.line.is_some() && namespaces.len() > 1,
        changes: ClockChanges::default(),
        needs: HashMap::new(),
        notes: Vec::new(),
    };
    for (index, (object, id @ (namespace, name))) in objects.cron_jobs.iter().zip(&ids).enumerate() {
        let subject =
            if name.is_empty() { format!("CronJob number {}", index + 1) } else { format!("{namespace}/{name}") };
        let outcome = match name.is_empty() || last[id] == index {
            true => importer.cron_job(&subject, namespace, object),
            false => Err("the file has it again further down, and that one counts".into()),
        };
        if let Err(why) = outcome {
            // The manifest itself is not kept as a comment, since it may hold secrets.
            importer.draft.leave_out(&subject, &why, &subject);
        }
        if importer.draft.is_full() {
            break;
        }
    }
    if !objects.others.is_empty() {
        let kinds: Vec<String> = objects.others.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        importer.draft.note(&input.name, &format!("only CronJobs are read, and not: {}", kinds.join(", ")));
    }
    importer.draft.finish()
}

/// The namespace and the name.
fn id<'a>(object: &'a Value, options: &'a Options) -> (&'a str, &'a str) {
    let namespace = own_namespace(object).or(options.namespace.as_deref()).unwrap_or("default");
    (namespace, object["metadata"]["name"].as_str().unwrap_or_default())
}

fn own_namespace(object: &Value) -> Option<&str> {
    object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty())
}

struct Importer<'a> {
    options: &'a Options,
    draft: Draft,
    /// Whether several namespaces go to one line, so that a job's name needs its own.
    shares_line: bool,
    changes: ClockChanges,
    /// For a line and a variable of its workers, where the first pod that needs it took it from.
    needs: HashMap<(String, String), String>,
    /// Those of the CronJob at hand.
    notes: Vec<String>,
}

impl Importer<'_> {
    /// The error says why it gives no job.
    fn cron_job(&mut self, subject: &str, namespace: &str, object: &Value) -> Result<(), String> {
        self.notes.clear();
        let cron_job = CronJob::read(object)?;
        let name = &cron_job.metadata.name;
        for (field, text) in [("name", name.as_str()), ("namespace", namespace)] {
            if text.is_empty() || !text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
                return Err(format!("Kubernetes refuses its {field}, which may have only a-z, 0-9, `-` and `.`"));
            }
        }
        if own_namespace(object).is_none() && self.options.namespace.is_none() {
            self.note("it names no namespace, so `default` is taken; if that is wrong, pass --namespace");
        }
        let line = self.options.line.as_deref().unwrap_or(namespace);
        let mut job =
            self.draft.job(line, &if self.shares_line { format!("{namespace}.{name}") } else { name.clone() });
        job.set("handler", job.text("name").unwrap_or_default().to_owned());
        self.timing(&mut job, &cron_job)?;
        self.policies(&mut job, &cron_job);
        describe(&mut job, &cron_job, namespace);
        let limit = match self.way(&cron_job)? {
            Run::Command => self.as_command(&mut job, &cron_job, namespace)?,
            Run::Kubectl => {
                let script = include_str!("kubectl.sh").replace("NAMESPACE", &shell_word(namespace));
                job.set("script", script.replace("CRONJOB", &shell_word(name)));
                set_seconds(&mut job, "timeout", cron_job.job().active_deadline_seconds);
                self.note("it starts Jobs from the CronJob, so suspend that and keep it; the worker needs kubectl");
                None
            }
        };
        self.notes.iter().for_each(|note| self.draft.note(subject, note));
        let state = if cron_job.spec.suspend { ", which was suspended: leave it paused" } else { "" };
        if self.draft.add(subject, &job, &format!("The CronJob {subject}{state}")) {
            limit.iter().for_each(|limit| self.draft.add_limit(limit));
        }
        Ok(())
    }

    fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    fn timing(&mut self, job: &mut Record, cron_job: &CronJob) -> Result<(), String> {
        let (prefix, text) = schedule::split_zone(&cron_job.spec.schedule);
        let ours = schedule::translate(text).map_err(|why| format!("Kubernetes cannot run `{text:.80}`: {why}"))?;
        let parsed = Schedule::parse(&ours, Some(Dialect::Unix)).map_err(|error| error.to_string())?;
        let field = cron_job.spec.time_zone.as_deref();
        if prefix.is_some() && field.is_some() && prefix != field {
            self.note("the zone in its schedule wins over its timeZone, as in Kubernetes");
        }
        let named = prefix.or(field).filter(|name| *name != "Local").map(parse_timezone);
        let zone = named.transpose().map_err(|error| error.to_string())?.or_else(|| self.options.zone.clone());

        if let Schedule::Every(_) = parsed {
            match cron_job.status.last_schedule_time.or(cron_job.metadata.creation_timestamp) {
                Some(at) => drop(job.cells.insert("starts_at", Cell::Instant(at))),
                None => self.note("@every counts from the Unix epoch, and not from the CronJob's creation"),
            }
        } else if parsed.next_after(Utc::now(), &Zone::utc(), None).is_none() {
            self.note("its schedule never fires, so the job has none, and runs only on request");
            return Ok(());
        } else {
            if zone.is_none() {
                self.note("it names no zone, so UTC is taken; if kube-controller-manager has another, pass --timezone");
            }
            let zone = zone.unwrap_or_else(Zone::utc);
            if self.changes.matter_to(&parsed, &zone) {
                self.note("it fires once at a time that the clocks skip or repeat; Kubernetes fires never or twice");
            }
            job.set("dialect", "unix");
            job.set("timezone", zone.name());
        }
        if !text.replace('?', "*").split_whitespace().eq(ours.split(' ')) {
            self.note(format!("`{text}` is written `{ours}`, which fires here as the first did in Kubernetes"));
        }
        job.set("schedule", ours);
        Ok(())
    }

    fn policies(&mut self, job: &mut Record, cron_job: &CronJob) {
        let spec = &cron_job.spec;
        let overlap = match spec.concurrency_policy.unwrap_or(ConcurrencyPolicy::Allow) {
            ConcurrencyPolicy::Allow => "allow",
            ConcurrencyPolicy::Replace => "replace",
            ConcurrencyPolicy::Forbid => {
                self.note(
                    "Forbid skips an occurrence for good; Kubernetes may start it late, when the earlier one ends",
                );
                "skip"
            }
        };
        job.set("overlap", overlap);
        job.set("misfire", "fire_once");
        set_seconds(job, "expires_after", spec.starting_deadline_seconds);
        if spec.suspend {
            self.note("it is suspended, so leave it paused; the job has the tag `suspended`");
        }
        for field in fields_of_account(&spec.rest) {
            self.note(format!("spec.{field} is no field of a CronJob, and is ignored"));
        }
    }

    fn way(&mut self, cron_job: &CronJob) -> Result<Run, String> {
        let pod = cron_job.pod();
        if pod.containers.is_empty() {
            return Err("its pod has no container".into());
        }
        match (self.options.run, command::obstacle(pod), command::doubt(pod)) {
            (Some(Run::Command), Some(why), _) => Err(format!("{why}; import it without --run command")),
            (Some(run), ..) => Ok(run),
            (None, Some(why), _) | (None, None, Some(why)) => {
                self.note(format!("it stays in the cluster, because {why}"));
                Ok(Run::Kubectl)
            }
            (None, None, None) => Ok(Run::Command),
        }
    }

    /// Takes over what Kubernetes' Job did. Returns the limit that stands for its parallelism, if it needs one.
    fn as_command(&mut self, job: &mut Record, cron_job: &CronJob, namespace: &str) -> Result<Option<Record>, String> {
        let (spec, pod) = (cron_job.job(), cron_job.pod());
        let parallelism = spec.parallelism.unwrap_or(1);
        let pods = spec.completions.unwrap_or(parallelism);
        if pods == 0 || parallelism == 0 {
            return Err("its completions or its parallelism is 0, so it runs no pod".into());
        }
        let script = command::script(cron_job, namespace);
        job.set("script", script.text);
        self.notes.extend(script.notes);
        let line = job.text("line").unwrap_or_default().to_owned();
        for (variable, source) in script.needs {
            let first = self.needs.entry((line.clone(), variable.clone())).or_insert_with(|| source.clone());
            if *first != source {
                self.notes.push(format!(
                    "on its line's workers {variable} already stands for {first}; rename the one that the script reads"
                ));
            }
        }

        let retries = spec.backoff_limit_per_index.or(spec.backoff_limit).unwrap_or(DEFAULT_BACKOFF_LIMIT);
        job.cells.insert("max_attempts", Cell::Number((i64::from(retries) + 1).min(i32::MAX.into())));
        set_seconds(job, "timeout", spec.active_deadline_seconds.into_iter().chain(pod.active_deadline_seconds).min());
        if retries > 0 {
            job.set("backoff", "10s");
            if spec.active_deadline_seconds.is_some() {
                self.note("its activeDeadlineSeconds limits each attempt, and no longer all of them together");
            }
            if cron_job.spec.starting_deadline_seconds.is_some() && parallelism >= pods {
                self.note("its startingDeadlineSeconds also keeps retries from starting later than that");
            }
        }

        let rests = [&spec.rest, &pod.rest].into_iter().chain(pod.all_containers().map(|container| &container.rest));
        for field in rests.flat_map(fields_of_account) {
            self.note(format!("{field} is not carried over"));
        }
        if pods == 1 {
            return Ok(None);
        }
        job.cells.insert("shards", Cell::Number(pods.into()));
        if spec.completions.is_none() {
            self.note("its parallel pods became shards, of which all must succeed, and not just one");
        }
        if spec.backoff_limit_per_index.is_none() && retries > 0 {
            self.note("its backoffLimit counts for each shard, and no longer for all of them together");
        }
        if parallelism >= pods {
            return Ok(None);
        }
        if job.cells.remove("expires_after").is_some() {
            self.note("its startingDeadlineSeconds is dropped, since shards that wait their turn would miss it");
        }
        let mut limit = Record::new(Table::Limits);
        limit.set("line", line);
        limit.set("handler", job.text("handler").unwrap_or_default());
        limit.cells.insert("concurrency", Cell::Number(parallelism.into()));
        Ok(Some(limit))
    }
}

fn describe(job: &mut Record, cron_job: &CronJob, namespace: &str) {
    let labels = cron_job.metadata.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let suspended = cron_job.spec.suspend.then(|| "suspended".to_owned());
    let tags: Vec<String> = [format!("namespace={namespace}")].into_iter().chain(labels).chain(suspended).collect();
    job.set("tags", name_list(&tags));
    let annotation = |key: &str| cron_job.metadata.annotations.get(key)?.as_str().filter(|text| !text.is_empty());
    if let Some(description) = annotation("kubernetes.io/description").or_else(|| annotation("description")) {
        job.set("description", description.trim());
    }
}

/// Tickline takes no deadline of zero, so that becomes a second.
fn set_seconds(job: &mut Record, column: &'static str, seconds: Option<u32>) {
    if let Some(seconds) = seconds {
        job.set(column, duration::format(TimeDelta::seconds(seconds.max(1).into())));
    }
}

fn fields_of_account(rest: &Rest) -> impl Iterator<Item = &String> {
    let counts = |key: &str| !OF_NO_ACCOUNT.split_whitespace().any(|other| other == key);
    rest.iter().filter(move |(key, value)| counts(key) && is_set(value)).map(|(key, _)| key)
}

/// Whether it is other than what Kubernetes takes an absent field for.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => *value != false && *value != "",
    }
}

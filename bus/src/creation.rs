//! Creates and grows topics, a bounded batch at a time, within what the cluster's policy allows. Its calls block.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::admin_calls::{Refusals, create_topics, describe_topics, grow_topics};
use crate::inspector::{Inspector, TIMEOUT};
use crate::{Error, TopicSpec, min_in_sync};

/// Kafka refuses a whole request that takes over 10,000 records: one for each topic, partition and setting.
const BATCH_TOPICS: usize = 50;
const BATCH_PARTITIONS: u32 = 500;
const CREATE_TIMEOUT: Duration = Duration::from_secs(15);

/// The topics that are not as they should be, by name, and why.
pub type TopicErrors = BTreeMap<String, Error>;

/// A topic that is too large for a batch has one of its own, behind all others.
pub(crate) fn batches(mut specs: Vec<TopicSpec>) -> Vec<Vec<TopicSpec>> {
    specs.sort_by_key(|spec| spec.partitions > BATCH_PARTITIONS);
    let mut batches = Vec::<Vec<TopicSpec>>::new();
    for spec in specs {
        let partitions = |batch: &[TopicSpec]| batch.iter().map(|own| own.partitions).sum::<u32>() + spec.partitions;
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH_TOPICS && partitions(batch) <= BATCH_PARTITIONS => batch.push(spec),
            _ => batches.push(vec![spec]),
        }
    }
    batches
}

impl Inspector {
    /// Each topic gets `most_replicas` copies, or as many as there are brokers for.
    pub(crate) fn create(&self, specs: &[TopicSpec], most_replicas: u32) -> Result<TopicErrors, Error> {
        let (mut left, mut refused) = (specs.to_vec(), Refusals::new());
        for replicas in (1..=most_replicas).rev() {
            let mut wanted = left.clone();
            wanted
                .iter_mut()
                .for_each(|spec| spec.config.push(("min.insync.replicas", min_in_sync(replicas).to_string())));
            refused.retain(|name, _| left.iter().all(|spec| spec.name != *name));
            refused.append(&mut self.create_as_allowed(wanted, replicas)?);
            left.retain(|spec| refused.get(&spec.name).is_some_and(|why| why.code == Code::InvalidReplicationFactor));
        }
        refused.retain(|_, why| why.code != Code::TopicAlreadyExists);
        self.conclude("create", specs, &refused)
    }

    pub(crate) fn grow(&self, specs: &[TopicSpec]) -> Result<TopicErrors, Error> {
        let refused = grow_topics(self.native.client(), specs, CREATE_TIMEOUT);
        let mut refused = refused.map_err(|code| Error::of_code("add partitions", code))?;
        // Someone else was quicker.
        refused.retain(|_, why| why.code != Code::InvalidPartitions);
        self.conclude("add partitions to", specs, &refused)
    }

    /// Leaves out the settings that a policy forbids. No promise rests on them, since MySQL is the ledger.
    fn create_as_allowed(&self, mut wanted: Vec<TopicSpec>, replicas: u32) -> Result<Refusals, Error> {
        let mut refused = self.request(&wanted, replicas, false)?;
        for spec in wanted.iter().filter(|spec| !refused.contains_key(&spec.name)) {
            tracing::info!(topic = spec.name, replicas, "created a topic");
        }
        let is_forbidden = |code| matches!(code, Code::PolicyViolation | Code::InvalidConfig);
        wanted.retain(|spec| refused.get(&spec.name).is_some_and(|why| is_forbidden(why.code)));
        let allowed = self.find_allowed(&wanted, replicas)?;
        let still_refused = self.request(&allowed, replicas, false)?;
        for spec in allowed.iter().filter(|spec| !still_refused.contains_key(&spec.name)) {
            let (reason, settings) = (refused.remove(&spec.name).map(|why| why.reason), &spec.config);
            tracing::warn!(
                topic = spec.name,
                reason,
                ?settings,
                "created a topic without the settings that Kafka forbids"
            );
        }
        refused.extend(still_refused);
        Ok(refused)
    }

    /// Those of `wanted` that Kafka would take with fewer settings, each with all that it may keep.
    ///
    /// A policy says why only in prose, so this goes by trials. One may also demand a setting, so a topic is tried
    /// without each in turn before it is tried with none.
    fn find_allowed(&self, wanted: &[TopicSpec], replicas: u32) -> Result<Vec<TopicSpec>, Error> {
        let settings: BTreeSet<&str> = wanted.iter().flat_map(|spec| &spec.config).map(|(name, _)| *name).collect();
        let accepted = |trial: Vec<TopicSpec>| {
            let refused = self.request(&trial, replicas, true)?;
            let accepted = trial.into_iter().filter(move |spec| !refused.contains_key(&spec.name));
            Ok::<_, Error>(accepted.map(|spec| (spec.name.clone(), spec)))
        };
        let mut allowed = BTreeMap::<String, TopicSpec>::new();
        for left_out in settings.iter().map(Some).chain([None]) {
            let open = wanted.iter().filter(|spec| !allowed.contains_key(&spec.name));
            let trial = open.map(|spec| keeping(spec, |name| left_out.is_some_and(|left_out| name != *left_out)));
            allowed.extend(accepted(trial.collect())?);
        }
        for setting in settings {
            let with_it = |spec: &TopicSpec| {
                let kept = &allowed.get(&spec.name)?.config;
                let trial = keeping(spec, |name| name == setting || kept.iter().any(|(own, _)| *own == name));
                (trial.config.len() > kept.len()).then_some(trial)
            };
            allowed.extend(accepted(wanted.iter().filter_map(with_it).collect())?);
        }
        Ok(allowed.into_values().collect())
    }

    fn request(&self, specs: &[TopicSpec], replicas: u32, is_trial: bool) -> Result<Refusals, Error> {
        if specs.is_empty() {
            return Ok(Refusals::new());
        }
        create_topics(self.native.client(), specs, replicas, is_trial, CREATE_TIMEOUT)
            .map_err(|code| Error::of_code("create topics", code))
    }

    /// Waits for the topics that were not refused, as brokers hear of a change after the controller has made it.
    fn conclude(&self, verb: &str, specs: &[TopicSpec], refused: &Refusals) -> Result<TopicErrors, Error> {
        let explain =
            |(name, why): (&String, _)| (name.clone(), Error::of_refusal(&format!("{verb} topic {name}"), why));
        let mut errors: TopicErrors = refused.iter().map(explain).collect();
        let mut late: Vec<&TopicSpec> = specs.iter().filter(|spec| !refused.contains_key(&spec.name)).collect();
        let deadline = Instant::now() + CREATE_TIMEOUT;
        while !late.is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(25));
            let names: Vec<String> = late.iter().map(|spec| spec.name.clone()).collect();
            let found = describe_topics(self.native.client(), &names, TIMEOUT).unwrap_or_default();
            late.retain(|spec| match found.get(&spec.name) {
                Some(Ok(life)) => life.partitions < spec.partitions as usize,
                Some(Err(code @ Code::TopicAuthorizationFailed)) => {
                    errors.insert(spec.name.clone(), Error::of_code(&format!("see topic {}", spec.name), *code));
                    false
                }
                _ => true,
            });
        }
        for TopicSpec { name, .. } in late {
            errors.insert(
                name.clone(),
                Error::transient(format!("Kafka does not yet list topic {name} as it was asked for")),
            );
        }
        Ok(errors)
    }
}

fn keeping(spec: &TopicSpec, is_kept: impl Fn(&str) -> bool) -> TopicSpec {
    let mut spec = spec.clone();
    spec.config.retain(|(name, _)| is_kept(name));
    spec
}

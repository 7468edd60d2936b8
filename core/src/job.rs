//! A checked version of a job, and the runs and records that are made from it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tickline_schemas as wire;

use crate::definition::{Definition, JobId};
use crate::policy::{MISFIRE_AFTER, Policy, hashed_delay};
use crate::run::Run;
use crate::timetable::{TICK, Timetable, Trigger};
use crate::vocabulary::{Misfire, Overlap, Source};
use crate::{Time, route};

/// One valid definition of a job.
#[derive(Clone, Debug)]
pub struct Version {
    pub id: JobId,
    pub number: u32,
    pub hash: u64,
    pub definition: Definition,
    pub policy: Policy,
}

impl Version {
    pub fn new(id: JobId, number: u32, hash: u64, definition: Definition) -> Result<Self, String> {
        let policy = Policy::of(&id.line, &definition)?;
        Ok(Self { id, number, hash, definition, policy })
    }

    /// A run for an occurrence that the scanner plans. It is `waiting` until it is sent.
    pub fn planned_run(&self, timetable: &Timetable, fire_at: Time) -> Run {
        let source = if matches!(timetable.trigger, Trigger::Once(_)) { Source::RunAt } else { Source::Schedule };
        let mut run = Run::new(self.id.clone(), self.id.key(fire_at), fire_at, source);
        self.bind_planned(&mut run, timetable);
        run
    }

    /// A run that is due now, whatever its fire time.
    pub fn immediate_run(&self, fire_at: Time, suffix: &str, source: Source, now: Time) -> Run {
        let mut run = Run::new(self.id.clone(), self.id.key(fire_at) + suffix, fire_at, source);
        self.bind(&mut run, now);
        run.wait(None, Some(now));
        run
    }

    /// Makes `run` one of this version, to be released at `release_at`.
    pub fn bind(&self, run: &mut Run, release_at: Time) {
        run.redefine(self.number, self.hash);
        run.handler.clone_from(&self.definition.handler);
        run.bytes = u32::try_from(self.definition.bytes()).unwrap_or(u32::MAX);
        run.settles |= self.policy.overlap != Overlap::Allow;
        run.release_at = release_at;
        run.expires_at = self.policy.expires_after.map(|after| release_at + after);
        (run.stale_at, run.is_next) = (None, false);
        run.priority = self.definition.priority.and_then(|priority| priority.try_into().ok()).unwrap_or(0);
        run.tenant = self.definition.tenant.clone().filter(|tenant| !tenant.is_empty());
        self.route(run);
    }

    /// Puts `run` under the routing key, if there is one. The first release planned runs without it.
    pub fn route(&self, run: &mut Run) {
        let route = self.route_of(run);
        run.left_route = run.left_route.or(run.route.filter(|old| Some(*old) != route));
        run.route = route;
        run.limited |= run.route.is_some();
    }

    pub fn route_of(&self, run: &Run) -> Option<u64> {
        self.routing_key(run).map(|key| route::of(&self.id.line, key))
    }

    fn routing_key(&self, run: &Run) -> Option<&str> {
        self.definition.routing_key.as_deref().filter(|_| run.parent_key.is_none())
    }

    /// As [`Self::bind`], with the jitter and the misfire deadline of a planned occurrence.
    pub fn bind_planned(&self, run: &mut Run, timetable: &Timetable) {
        self.bind(run, run.fire_at + hashed_delay(&run.key, 0, self.policy.jitter));
        if matches!(timetable.trigger, Trigger::FixedDelay(_)) {
            run.settles = true;
            return;
        }
        // Of several late occurrences, fire_once keeps the last: each goes stale when its successor is late too.
        let late_from = match self.policy.misfire {
            Misfire::CatchUp => None,
            Misfire::Skip => Some(run.release_at),
            Misfire::FireOnce => {
                timetable.first_from(run.fire_at + TICK).ok().flatten().map(|next| next + self.policy.jitter)
            }
        };
        run.stale_at = late_from.map(|from| from + MISFIRE_AFTER);
    }

    /// What a worker receives for `run`.
    pub fn message(&self, run: &Run) -> wire::Run {
        let payload = self.definition.payload.clone().and_then(|text| RawValue::from_string(text).ok());
        wire::Run {
            key: run.key.clone(),
            line: run.job.line.clone(),
            name: run.job.name.clone(),
            handler: run.handler.clone(),
            payload: payload.unwrap_or_default(),
            fire_at: run.fire_at,
            attempt: run.failures + 1,
            delivery: run.delivery,
            timeout_ms: self.policy.timeout.map(|timeout| timeout.num_milliseconds().unsigned_abs()),
            start_by: run.start_by(),
            routing_key: self.routing_key(run).map(Into::into),
            shard: run.shard,
            shards: run.shards,
            parents: BTreeMap::new(),
            parent_states: BTreeMap::new(),
            workflow_payload: None,
            log_bytes: None,
            priority: run.priority,
            tenant: run.tenant.clone(),
            checkpoint: None,
            script: self.definition.script.clone().filter(|_| run.handler == self.definition.handler),
        }
    }
}

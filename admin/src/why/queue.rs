//! The answers about a run that waits for a limit or for a worker with room.

use tickline_core::run::Run;
use tickline_core::vocabulary::Reason;
use tickline_store::admin::{Ahead, Limit, Wait};

use super::runs::subject;
use super::{Case, Code, Why};

impl Case<'_> {
    /// `unserved` is the answer if no live worker has the run's handler.
    pub(super) fn in_queue(&self, run: &Run, wait: Wait, unserved: Option<Why>) -> Why {
        let (it, line) = (subject(run), &self.id.line);
        let Ahead { of_higher_priority: higher, of_its_tenant, of_other_tenants, is_cut } = wait.ahead;
        let limits = |each_tenant: bool| {
            let own = self.facts.limits.iter().filter(|limit| limit.each_tenant == each_tenant);
            own.map(described).collect::<Vec<_>>().join("; ")
        };
        let shared = || {
            Why::new(Code::Throttled, format!("{it} is held by a limit of line {line}: {}.", limits(false)))
                .remedy(format!("Wait for its turn, or raise the limit with `tickline line limit {line}`."))
        };
        let own = || {
            let whose = run.tenant.as_ref().map_or("runs with no tenant".into(), |tenant| format!("tenant {tenant}"));
            Why::new(Code::TenantLimit, format!("{it} is held by the limit for {whose}: {}.", limits(true))).remedy(
                format!("Wait for its turn, or raise the limit with `tickline line limit {line} --each-tenant`."),
            )
        };
        let more_workers = format!("add workers to line {line}");
        // A rate has room for a moment after each token, and is the cause all the same.
        let was_throttled = run.reason == Some(Reason::Throttled);
        let mut why = match unserved {
            _ if wait.is_held_by_shared_limit => shared(),
            _ if wait.is_held_by_tenant_limit => own(),
            Some(why) => why,
            None if higher > 0 => {
                Why::new(Code::HigherPriority, format!("{it} waits behind {higher} run(s) of a higher priority."))
                    .remedy(format!(
                        "Wait for them, raise the job's priority above {}, or {more_workers}.",
                        run.priority
                    ))
            }
            None if was_throttled && !limits(false).is_empty() => shared(),
            None if of_other_tenants > 0 => {
                let others = format!("Other tenants get up to {of_other_tenants} run(s) first");
                Why::new(Code::TenantTurn, format!("{it} waits for its tenant's turn. {others}."))
                    .remedy(format!("Wait for its turn, raise the job's priority, or {more_workers}."))
            }
            None if was_throttled && !limits(true).is_empty() => own(),
            None => self.backlog(run),
        };
        // Other tenants' runs do not stand before one that only its own tenant's limit holds.
        let place = 1 + of_its_tenant + if why.code == Code::TenantLimit { 0 } else { higher + of_other_tenants };
        let about = if is_cut { "at least" } else { "about" };
        why.explanation = format!("{} Its place in the queue is {about} {place}.", why.explanation);
        Why { place: Some(place), ..why }
    }
}

fn described(limit: &Limit) -> String {
    let rate = limit.rate.map(|rate| format!("{rate} starts in {}", limit.per));
    let parts: Vec<String> =
        rate.into_iter().chain(limit.concurrency.map(|most| format!("{most} at a time"))).collect();
    format!("{} for {}", parts.join(" and "), limit.handler.as_deref().unwrap_or("all handlers"))
}

//! What the checks count, so that one which had nothing to look at does not pass for one that found nothing.

use crate::request::Verb;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seen {
    Request(Verb),
    GivenPayload,
    StoppedByCancel,
    FixedDelay,
    Jitter,
    Timeout,
    SharedRate,
    TenantRate,
    Recurrence,
    Moved,
    WorkingDay,
    HeldAtGate,
    EditedHoliday,
    EditedWorkingDay,
    BulkPaused,
    BulkResumed,
    NothingToDo,
    RanOnCondition,
    ConditionNotMet,
}

impl Seen {
    pub(crate) const ALL: [(Self, &'static str); 26] = [
        (Self::Request(Verb::Run), "Requests to run now"),
        (Self::Request(Verb::Rerun), "Requests to run a workflow again"),
        (Self::Request(Verb::Retry), "Requests to retry"),
        (Self::Request(Verb::Cancel), "Requests to cancel"),
        (Self::Request(Verb::Backfill), "Requests to backfill"),
        (Self::Request(Verb::Skip), "Requests to skip"),
        (Self::Request(Verb::Succeed), "Requests to mark as succeeded"),
        (Self::Request(Verb::Discard), "Requests to discard"),
        (Self::GivenPayload, "Requests that gave a payload"),
        (Self::StoppedByCancel, "Cancels of a run that had reached its handler"),
        (Self::FixedDelay, "Gaps between the runs of a fixed delay"),
        (Self::Jitter, "Runs with jitter"),
        (Self::Timeout, "Attempts that followed a timeout"),
        (Self::SharedRate, "Runs under a shared rate"),
        (Self::TenantRate, "Runs under a tenant's rate"),
        (Self::Recurrence, "Occurrences of a recurrence rule"),
        (Self::Moved, "Occurrences moved off a day off"),
        (Self::WorkingDay, "Occurrences on the month's nth working day"),
        (Self::HeldAtGate, "Runs that waited for an edit which no scanner could read"),
        (Self::EditedHoliday, "Occurrences that an edit of a calendar forbade"),
        (Self::EditedWorkingDay, "Occurrences that an edit of a calendar brought back"),
        (Self::BulkPaused, "Occurrences that a bulk pause forbade"),
        (Self::BulkResumed, "Occurrences that a bulk resume brought back"),
        (Self::NothingToDo, "Runs with nothing to do"),
        (Self::RanOnCondition, "Steps that ran by a `run_if` other than the default"),
        (Self::ConditionNotMet, "Steps whose condition was not met"),
    ];
}

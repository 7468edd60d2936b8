//! The words that the tables store. Users' programs match on them, so none is ever renamed.

/// An enum that is stored as text.
pub trait Word: Copy + 'static {
    /// Every value.
    const ALL: &'static [Self];

    /// The stored text.
    fn as_str(self) -> &'static str;

    /// The value that `text` stands for.
    fn parse(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|word| word.as_str() == text)
    }
}

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$meta])* $variant,)+ }

        impl Word for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)+];

            fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

words! {
    /// What the scanner made of a job.
    JobState {
        New = "new",
        Scheduled = "scheduled",
        Done = "done",
        Invalid = "invalid",
    }
}

words! {
    /// Whose rules a cron expression follows.
    Dialect {
        /// Five fields. Sunday is 0 or 7, and of two restricted day fields either may match.
        Unix = "unix",
        /// Six or seven fields. Sunday is 1, and one of the day fields is `?`.
        Quartz = "quartz",
        /// Six fields. Sunday is 0 or 7, and both day fields must match.
        Spring = "spring",
    }
}

words! {
    /// Where a run is.
    #[derive(Default)]
    State {
        /// In MySQL, until its time comes or what holds it lets go.
        #[default]
        Waiting = "waiting",
        /// In the delay buckets.
        Sent = "sent",
        /// Past the gate, and not yet claimed.
        Released = "released",
        /// Claimed by a worker that has not started it. Users see `released`.
        Queued = "queued",
        Running = "running",
        /// Its children are doing the work. Users see `running`.
        Joining = "joining",
        Retrying = "retrying",
        Succeeded = "succeeded",
        Failed = "failed",
        Skipped = "skipped",
        Cancelled = "cancelled",
        /// Handed to a line that does not track results.
        Delivered = "delivered",
    }
}

impl State {
    /// The states in which a run has ended.
    pub const FINAL: [Self; 5] = [Self::Succeeded, Self::Failed, Self::Skipped, Self::Cancelled, Self::Delivered];

    /// Whether the run has ended.
    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    /// Whether what depends on the run may go on.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::Delivered)
    }

    /// Whether the run has ended in a way that a retry can undo.
    pub fn is_unsuccessful(self) -> bool {
        self.is_final() && !self.is_success()
    }

    /// As users see it.
    pub fn shown(self) -> Self {
        match self {
            Self::Queued => Self::Released,
            Self::Joining => Self::Running,
            state => state,
        }
    }

    /// Whether a worker has the run, or may have it without the tracker knowing yet.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Released | Self::Queued | Self::Running)
    }

    /// Whether a worker has claimed the run.
    pub fn is_held(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

words! {
    /// Why a run exists.
    #[derive(Default)]
    Source {
        #[default]
        Schedule = "schedule",
        RunAt = "run_at",
        Workflow = "workflow",
        Manual = "manual",
        Backfill = "backfill",
    }
}

words! {
    /// A run's part in a fan-out.
    #[derive(Default)]
    Kind {
        /// An occurrence of the job itself.
        #[default]
        Job = "job",
        Shard = "shard",
        Broadcast = "broadcast",
        Subtask = "subtask",
        Reduce = "reduce",
    }
}

words! {
    /// Why a run waits, or ended as it did.
    Reason {
        JobChanged = "job_changed",
        JobPaused = "job_paused",
        JobDeleted = "job_deleted",
        JobInvalid = "job_invalid",
        NonWorkingDay = "non_working_day",
        LinePaused = "line_paused",
        Misfire = "misfire",
        Expired = "expired",
        Overlap = "overlap",
        Replaced = "replaced",
        CancelRequested = "cancel_requested",
        Throttled = "throttled",
        RoutingKey = "routing_key",
        WaitingForParent = "waiting_for_parent",
        ParentFailed = "parent_failed",
        ParentCancelled = "parent_cancelled",
        ParentNotRun = "parent_not_run",
        ChildFailed = "child_failed",
        NoHandler = "no_handler",
        NoWorker = "no_worker",
        WorkerBusy = "worker_busy",
        WorkerDrained = "worker_drained",
        WorkerLost = "worker_lost",
        WorkerGone = "worker_gone",
        LostInTransit = "lost_in_transit",
        Snoozed = "snoozed",
        HandlerFailed = "handler_failed",
        FailedPermanently = "failed_permanently",
        BadPayload = "bad_payload",
        Panicked = "panicked",
        TimedOut = "timed_out",
        NothingToDo = "nothing_to_do",
        ConditionNotMet = "condition_not_met",
        SkipRequested = "skip_requested",
        MarkedSucceeded = "marked_succeeded",
    }
}

words! {
    /// What becomes of occurrences that are over a minute late.
    Misfire {
        FireOnce = "fire_once",
        Skip = "skip",
        CatchUp = "catch_up",
    }
}

words! {
    /// What becomes of an occurrence while an earlier one has not ended.
    Overlap {
        Allow = "allow",
        Skip = "skip",
        Queue = "queue",
        Replace = "replace",
    }
}

words! {
    /// What becomes of an occurrence on a day that its calendar has off.
    DayOff {
        Skip = "skip",
        Next = "next",
        Previous = "previous",
    }
}

words! {
    /// What a step asks of its parents.
    RunIf {
        AllSucceeded = "all_succeeded",
        AllEnded = "all_ended",
        AnyFailed = "any_failed",
        AnySucceeded = "any_succeeded",
    }
}

words! {
    /// What a row of `tickline_requests` asks for.
    Action {
        Run = "run",
        Retry = "retry",
        Cancel = "cancel",
        Backfill = "backfill",
        Succeed = "succeed",
        Discard = "discard",
        Skip = "skip",
    }
}

words! {
    /// What a run that waits for room needs of a worker.
    Queue {
        Handler = "handler",
        Script = "script",
    }
}

words! {
    /// How a run stands to its routing key, the shared limits and the workers' room.
    Slot {
        /// It waits for its routing key, or is on its way to that.
        Behind = "behind",
        /// It has given up its place under its routing key, and admission has yet to see who is next.
        Left = "left",
        /// It waits for a limit or a worker.
        Throttled = "throttled",
        Unstarted = "unstarted",
        Running = "running",
    }
}

//! What a bulk action does, and at what pace.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Selection;
use crate::Time;
use crate::vocabulary::{Action, Word};

/// At most 5,000 jobs a second, since the scanner plans each one again.
const LEAST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(3);

/// What is done to each job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Pause,
    Resume,
    Run,
    Cancel,
    Replay,
    Discard,
}

impl Word for Verb {
    const ALL: &'static [Self] = &[Self::Pause, Self::Resume, Self::Run, Self::Cancel, Self::Replay, Self::Discard];

    fn as_str(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Run => "run",
            Self::Cancel => "cancel",
            Self::Replay => "replay",
            Self::Discard => "discard",
        }
    }
}

impl Verb {
    /// The request that it makes for a job. With none, it writes the job's row.
    pub fn request(self) -> Option<Action> {
        match self {
            Self::Pause | Self::Resume => None,
            Self::Run => Some(Action::Run),
            Self::Cancel => Some(Action::Cancel),
            Self::Replay => Some(Action::Retry),
            Self::Discard => Some(Action::Discard),
        }
    }

    pub fn takes_dead_letters(self) -> bool {
        matches!(self, Self::Replay | Self::Discard)
    }
}

/// A bulk action, as it was asked for. Its JSON is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bulk {
    pub verb: Verb,
    pub selection: Selection,
    /// The lines whose steps its requests may reach; `None` is all.
    pub reach: Option<Vec<String>>,
    /// The fire times of the dead letters that it takes.
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// Only the dead letters of the group with this id, which failed in the same way.
    pub group: Option<String>,
    /// A replay uses each job's present definition.
    pub latest: bool,
    pub note: Option<String>,
}

/// How long to leave the database to others after a batch that `took` so long. A busy database makes it longer.
pub fn rest_after(took: Duration) -> Duration {
    (took * 3).clamp(LEAST_REST, LONGEST_REST)
}

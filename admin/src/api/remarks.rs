//! What there is to say about places in a job file.

use serde::{Deserialize, Serialize};
use tickline_jobfile::input::Input;
use tickline_jobfile::read;
use utoipa::ToSchema;

use crate::problem::Problem;

const MAX_SHOWN: usize = 50;

/// The problems of a job file, or warnings about it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Remarks {
    pub count: usize,
    /// The first 50, in the file's order.
    pub first: Vec<Remark>,
}

/// One problem or warning.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Remark {
    /// Where in the file, from 1.
    pub line_number: usize,
    pub text: String,
}

impl Remarks {
    pub fn of(input: &Input, mut problems: Vec<read::Problem>) -> Self {
        problems.sort();
        let remark = |read::Problem { at, text }| Remark { line_number: input.line_number(at), text };
        Self { count: problems.len(), first: problems.into_iter().take(MAX_SHOWN).map(remark).collect() }
    }

    /// The refusal of the file called `name`, for these mistakes in it.
    pub fn invalid(self, name: &str) -> Problem {
        let detail = format!("{name} has {} problem{}; nothing was changed", self.count, self.plural());
        Problem { problems: Some(self.into()), ..Problem::invalid("", detail) }
    }

    pub(super) fn forbidden(self, name: &str) -> Problem {
        let places = format!("{} place{}", self.count, self.plural());
        let detail = format!("{name} goes beyond the token's rights in {places}; nothing was changed");
        Problem { problems: Some(self.into()), ..Problem::forbidden(detail) }
    }

    fn plural(&self) -> &'static str {
        if self.count == 1 { "" } else { "s" }
    }
}

//! A cron expression, ready to be searched.

use std::sync::Arc;

use chrono::NaiveDateTime;

use super::expression::Expression;
use super::placing::whole_second_from;
use super::wall_clock::WallClock;
use super::{Dialect, Problem};

/// A parsed cron expression. It fires on whole seconds, from 1970 on.
#[derive(Clone, Debug)]
pub struct Cron {
    wall_clock: Arc<WallClock>,
    pub(super) follows_elapsed_time: bool,
}

impl Cron {
    pub(super) fn parse(text: &str, dialect: Option<Dialect>) -> Result<Self, Problem> {
        let expression = Expression::parse(text, dialect)?;
        let follows_elapsed_time = expression.follows_elapsed_time;
        Ok(Self { wall_clock: Arc::new(WallClock::new(expression)?), follows_elapsed_time })
    }

    pub(super) fn wall_time_from(&self, from: NaiveDateTime) -> Option<NaiveDateTime> {
        let from = whole_second_from(from);
        self.wall_clock.first_from(from, self.wall_clock.last_year(from))
    }
}

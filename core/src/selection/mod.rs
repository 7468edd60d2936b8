//! Which jobs a search, a list of coming occurrences or a bulk action is about.

mod agenda;
mod bulk;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::agenda::{Agenda, PlainSchedule};
pub use self::bulk::{Bulk, Verb, rest_after};

/// A job must meet every part that is set. The default is all jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub lines: Option<Vec<String>>,
    /// The whole name.
    pub name: Option<String>,
    /// What the name starts with.
    pub prefix: Option<String>,
    /// Any part of the name, in any letter case. See also [`Self::part_across_line`].
    pub part: Option<String>,
    pub tag: Option<String>,
    pub owner: Option<String>,
    pub handler: Option<String>,
    pub tenant: Option<String>,
}

impl Selection {
    /// A `part` with a slash may also be one of `line/name`: this gives the end of the line and the start of the name.
    pub fn part_across_line(&self) -> Option<(&str, &str)> {
        self.part.as_deref()?.split_once('/').filter(|(line, _)| !line.is_empty())
    }

    /// Whether it takes every job of its lines.
    pub fn is_whole_lines(&self) -> bool {
        self.parts().next().is_none()
    }

    /// Whether all that it can take is in `lines`, where `None` is every line.
    pub fn is_within(&self, lines: Option<&[String]>) -> bool {
        lines.is_none_or(|lines| self.lines.as_ref().is_some_and(|own| own.iter().all(|line| lines.contains(line))))
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let Self { lines: _, name, prefix, part, tag, owner, handler, tenant } = self;
        let names = [("name", name), ("name starting with", prefix), ("name containing", part)];
        let columns = [("tag", tag), ("owner", owner), ("handler", handler), ("tenant", tenant)];
        names.into_iter().chain(columns).filter_map(|(what, value)| Some((what, value.as_ref()?)))
    }
}

/// Such as `line billing, tag "month-end"`.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines.as_deref() {
            None => f.write_str("all lines")?,
            Some([line]) => write!(f, "line {line}")?,
            Some(lines) => write!(f, "lines {}", lines.join(" and "))?,
        }
        self.parts().try_for_each(|(what, value)| write!(f, ", {what} {value:?}"))
    }
}

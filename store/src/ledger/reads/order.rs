//! The two directions in which runs are listed.

use std::cmp::Ordering;

use crate::db::Raw;

/// Which runs come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Newest,
    Oldest,
}

impl Order {
    /// For `ORDER BY`.
    pub(crate) fn direction(self) -> Raw {
        Raw(if self == Self::Newest { "DESC" } else { "ASC" })
    }

    /// The operator that holds for a value which is listed later than another.
    pub(crate) fn behind(self) -> Raw {
        Raw(if self == Self::Newest { "<" } else { ">" })
    }

    /// Less if `one` is listed first.
    pub(crate) fn compare<T: Ord>(self, one: &T, other: &T) -> Ordering {
        if self == Self::Newest { other.cmp(one) } else { one.cmp(other) }
    }
}

//! What people, charts and alerts ask about runs. Nothing here locks or writes.
//!
//! The answers come from the indexes that the services need anyway, since another would slow every run.

pub(crate) mod backlog;
pub(crate) mod children;
pub(crate) mod deadlines;
pub(crate) mod ends;
pub(crate) mod failures;
pub(crate) mod lists;
pub(crate) mod occurrences;
pub(crate) mod order;
pub(crate) mod runs;
pub(crate) mod trends;

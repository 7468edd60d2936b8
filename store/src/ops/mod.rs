//! The transitions, one a file. Each locks its rows, asks `tickline-core`, writes in bulk, and returns what must now be
//! published.

pub(crate) mod admit;
mod choose;
pub(crate) mod fold_reports;
pub(crate) mod gate;
mod parents;
pub(crate) mod plan;
mod purge;
mod request;
pub(crate) mod resend;
pub(crate) mod settle;
pub(crate) mod sweep;
mod take_back;

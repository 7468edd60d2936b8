//! The only code that knows how runs are stored. The rest of the store sees a [`Run`](tickline_core::run::Run), asks
//! for runs by key or by a named [`Filter`], and changes them through a [`Batch`].

mod attempts;
mod batch;
mod bulk_releases;
pub(crate) mod erase;
mod find;
mod given;
pub(crate) mod logs;
pub(crate) mod polls;
mod purge;
pub(crate) mod queues;
pub(crate) mod reads;
mod row;
mod slots;
mod subtasks;
mod unsettled;

pub(crate) use batch::{Batch, keys, names};
pub use bulk_releases::Traffic;
pub(crate) use find::Filter;
pub use find::RunCursor;

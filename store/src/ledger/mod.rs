//! The only code that knows how runs are stored.

pub(crate) mod reads;

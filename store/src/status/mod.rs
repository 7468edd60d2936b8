//! What the services note of the world around them: each other, workers, unreadable records, topics and zone data.

pub(crate) mod presence;
mod set_aside;
pub(crate) mod topic_errors;
mod workers;
pub(crate) mod zone_data;

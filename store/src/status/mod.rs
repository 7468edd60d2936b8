//! What the services note of the world around them: workers, unreadable records, topics and zone data.

mod set_aside;
pub(crate) mod topic_errors;
mod workers;
pub(crate) mod zone_data;

//! The plumbing, on a real Kafka.

mod cluster;
mod consuming;
mod creating;
mod exiting;
mod healing;
mod standing_in;
mod stranded;
mod support;

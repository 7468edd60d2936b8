//! Handlers that are commands, scripts, HTTP endpoints or XXL-JOB's executors (internal).
//!
//! They use the SDK's public API alone.

mod checkpoint;
mod command;
mod definition;
mod descendants;
mod http;
mod keeper;
mod output;
mod progress;
mod script;
mod watched;
pub mod xxl_job;

pub use command::Runner;
pub use definition::{Action, Definition, Limits, from_command_flag, from_file, from_http_flag};
pub use http::{Endpoint, client};
pub use keeper::keep_if_asked;

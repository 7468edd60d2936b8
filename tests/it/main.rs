//! Tests of the `tickline` binary. They share one executable, because each further one is linked anew.

mod adopting;
mod alerts;
mod bench;
mod browser;
mod command_progress;
mod command_worker;
mod console;
mod deployment;
mod examples;
mod formats;
mod http_worker;
mod job_kinds;
mod lifecycle;
mod manual;
mod monitoring;
mod next;
mod operate;
mod pipeline;
mod placing;
mod rig;
mod serve;
mod snapshots;
mod zones;

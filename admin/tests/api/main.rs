//! The API on a real MySQL and a real socket. No service runs: tests write the rows that services would.

mod access;
mod bulk;
mod calendars;
mod client;
mod dependents;
mod fairness;
mod files;
mod jobs;
mod lines;
mod lists;
mod search;
mod secrets;
mod settings;
mod silences;
mod support;
mod trends;
mod verbs;
mod why;
mod workflows;

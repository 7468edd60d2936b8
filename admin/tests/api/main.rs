//! The API on a real MySQL and a real socket. No service runs: tests write the rows that services would.

mod access;
mod client;
mod dependents;
mod fairness;
mod jobs;
mod lines;
mod lists;
mod settings;
mod support;
mod why;
mod workflows;
mod calendars;
mod search;
mod bulk;
mod silences;
mod secrets;
mod trends;
mod verbs;

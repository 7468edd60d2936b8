//! The store on a real server, as a user without SUPER. Tests move time by hand and play the services and the workers.

mod alerts;
mod attempts;
mod calendars;
mod charts;
mod checks;
mod columns;
mod connections;
mod edits;
mod fan_out;
mod floods;
mod isolation;
mod limits;
mod logs;
mod pipeline;
mod placing;
mod policies;
mod reach;
mod repair;
mod requests;
mod retention;
mod retries;
mod setup;
mod worker;
mod workflows;
mod world;
mod zone_changes;

//! The first release's examples, on today's SDK.

mod cache_refresh;
mod diamond;
mod manual;
mod map_reduce;
mod reminders;
mod settlement;

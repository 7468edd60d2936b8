//! Alerts: finding trouble, grouping it, and sending it (internal).
//!
//! Each route works alone, so one whose receiver is down holds up no other. All that it must remember is in MySQL and
//! is written in one transaction a round, so any process can do the next round.

mod channel;
mod conditions;
mod deadlines;
mod desk;
mod http;
mod mail;
mod news;
mod outbox;
mod pagerduty;
mod recipients;
mod round;
mod route;
mod scope;
mod text;
mod troubles;

use tickline_service::Context;

pub use route::{Route, RouteSettings, routes};

/// Starts a task for each route. With none, it starts nothing.
pub fn start(context: &Context, routes: Vec<Route>) {
    if routes.iter().any(|route| route.wants(news::Event::DeadlineMissed)) {
        context.repeat(deadlines::Deadlines::new(context.store.now()));
    }
    for route in routes {
        context.repeat(round::Round::new(route));
    }
}

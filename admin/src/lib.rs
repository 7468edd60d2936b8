//! Tickline's HTTP API and web console (internal). It needs MySQL alone.
//!
//! The command line goes through the same handlers, by way of [`client`].

mod access;
mod api;
mod calendar_file;
pub mod client;
mod console;
mod extract;
mod fairness;
mod guard;
mod page;
mod problem;
mod rights;
mod sign_on;
mod upkeep;
mod why;
mod withhold;
mod write;

use std::sync::Arc;

use axum::Router;
use tickline_store::Store;

pub use access::Role;
pub use api::invalidated::{Deleted, InvalidJob, Invalidated};
pub use api::job_fields::{Job, JobFields, NamedJob};
pub use api::jobs::Search;
pub use api::limits::LimitFields;
pub use api::lines::LineFields;
pub use api::preview::{Preview, PreviewCode};
pub use api::runs::OfJob;
pub use api::tokens::{CreatedToken, TokenFields};
pub use page::Page;
pub use problem::Problem;
pub use rights::Right;
pub use sign_on::{DeviceOutcome, DeviceSignIn, NewSession, SignOn, SignOnSettings};
pub use tickline_store::admin::RequestFields;
pub use upkeep::upkeep;
pub use why::{Action as WhyAction, Code as WhyCode, Why};

/// How the API is served.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Takes a request without a token for an admin's, if it names a loopback host and comes from no other site.
    /// Only for a listener on loopback.
    pub open_on_loopback: bool,
    /// The address of a trace in a viewer, with `{trace_id}` for its id.
    pub trace_url: Option<String>,
    /// Lets people sign in through a provider.
    pub sign_on: Option<Arc<SignOn>>,
}

#[derive(Clone)]
struct Admin {
    store: Store,
    options: Arc<Options>,
}

/// The API under `/api`, sign-on under `/auth`, and the console at `/`. It has no fallback, so it can be merged with other routes.
///
/// [`upkeep`] must run beside it, or the charts stay empty.
pub fn router(store: Store, options: Options) -> Router {
    let admin = Admin { store: store.for_api(), options: Arc::new(options) };
    api::routes(&admin)
        .route_layer(axum::middleware::from_fn_with_state(fairness::Queues::default(), fairness::queue_writes))
        .route_layer(axum::middleware::from_fn_with_state(admin.clone(), guard::authenticate))
        .merge(api::document())
        .merge(console::routes())
        .merge(sign_on::routes(&admin))
        .route_layer(axum::middleware::from_fn_with_state(admin, guard::screen))
}

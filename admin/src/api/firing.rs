//! The alerts that are firing, and the routes that tell of them.

use serde::Deserialize;
use tickline_store::admin::{ALERT_EVENTS, Alert, AlertRoute};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::OfLine;
use crate::Admin;
use crate::extract::Query;
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::Problem;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_alerts)).routes(routes!(list_alert_routes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfEvent {
    /// Such as `run_failed`.
    event: Option<String>,
}

/// List what alert routes have found wrong and not yet found right again, by event
#[utoipa::path(get, path = "/alerts", tag = "alerts", params(OfLine, OfEvent, Paging), responses((status = 200, description = "Alerts", body = Page<Alert>)))]
async fn list_alerts(Query(of): Query<OfLine>, Query(only): Query<OfEvent>, lister: Lister) -> Paged<Alert> {
    let (lines, event) = (lister.caller.listing(of.line)?, only.event.as_deref().filter(|event| !event.is_empty()));
    if event.is_some_and(|event| !ALERT_EVENTS.contains(&event)) {
        return Err(Problem::invalid("event", format!("event is one of {}", ALERT_EVENTS.join(", "))));
    }
    paged(lister.store.firing_alerts(lines.as_deref(), event, lister.position()?, lister.limit()?).await?)
}

/// List the alert routes
#[utoipa::path(get, path = "/alert-routes", tag = "alerts", params(Paging), responses((status = 200, description = "Routes", body = Page<AlertRoute>)))]
async fn list_alert_routes(lister: Lister) -> Paged<AlertRoute> {
    let mut routes = lister.store.alert_routes(lister.position()?, lister.limit()?).await?;
    // A receiver's refusal may quote the message, which can be about any line.
    if lister.caller.needs_everything().is_err() || !lister.caller.payloads {
        routes.items.iter_mut().for_each(|route| route.last_error = None);
    }
    paged(routes)
}

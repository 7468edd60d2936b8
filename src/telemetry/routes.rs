//! `/healthz`, `/readyz` and `/metrics`. They need no token, so they show no address, no error's text, and no job
//! that has not opted in.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus::TextEncoder;
use tickline_bus::{Cluster, Settings};
use tickline_service::Context;
use tickline_store::{Store, Unfit};
use tokio_util::sync::CancellationToken;

use super::REGISTRY;
use super::gauges::Gauges;
use super::recent::Recent;

const FRESH_FOR: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(2);
/// A server that has not answered for this long counts as down, although no question has failed yet.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

/// The routes of a process that runs services. `with_costly` adds the gauges of consumer groups and of jobs.
pub(crate) fn of_services(context: &Context, with_costly: bool) -> Router {
    Monitor {
        stop: context.stop.clone(),
        mysql: Some((context.store.clone(), Recent::new(FRESH_FOR))),
        kafka: Some((context.cluster.clone(), Recent::new(FRESH_FOR))),
        gauges: Some(Gauges::start(&context.for_monitoring(), with_costly)),
    }
    .routes()
}

/// The routes of a process that is only the admin, which has no use for Kafka.
pub(crate) fn of_admin(store: &Store, stop: &CancellationToken) -> Router {
    let mysql = Some((store.clone(), Recent::new(FRESH_FOR)));
    Monitor { stop: stop.clone(), mysql, kafka: None, gauges: None }.routes()
}

/// The routes of a process that needs only Kafka.
pub(crate) fn of_worker(kafka: &Settings, stop: &CancellationToken) -> anyhow::Result<Router> {
    let kafka = Some((Cluster::new(kafka)?, Recent::new(FRESH_FOR)));
    Ok(Monitor { stop: stop.clone(), mysql: None, kafka, gauges: None }.routes())
}

/// Serves a worker's routes until the process ends, so that they answer all through a drain.
pub(crate) async fn serve_for_worker(address: &str, kafka: &Settings) -> anyhow::Result<()> {
    let listener = crate::listen::listen(Some(address)).await?;
    let routes = of_worker(kafka, &crate::shutdown::on_signal()?)?;
    tracing::info!(listen = %listener.local_addr()?, "serving");
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

struct Monitor {
    stop: CancellationToken,
    mysql: Option<(Store, Recent<Option<Unfit>>)>,
    kafka: Option<(Cluster, Recent<()>)>,
    gauges: Option<Arc<Gauges>>,
}

impl Monitor {
    fn routes(self) -> Router {
        let ready = Arc::new(self);
        let metrics = ready.clone();
        Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(move || async move { ready.readiness().await }))
            .route("/metrics", get(move || async move { metrics.metrics().await }))
    }

    async fn readiness(&self) -> (StatusCode, String) {
        let mysql = async {
            let Some((store, recent)) = &self.mysql else { return Some(None) };
            let store = store.clone();
            answer(recent, async move { Some(store.check_up().await.ok()?.unfit) }).await
        };
        let kafka = async {
            let Some((cluster, recent)) = &self.kafka else { return Some(()) };
            let cluster = cluster.clone();
            answer(recent, async move { cluster.topics().await.ok().map(drop) }).await
        };
        let why_not = match tokio::join!(mysql, kafka) {
            _ if self.stop.is_cancelled() => "stopping",
            (Some(Some(unfit)), _) => &unfit.to_string(),
            (Some(None), Some(())) => return (StatusCode::OK, "ok\n".to_owned()),
            (None, Some(())) => "MySQL does not answer",
            (Some(None), None) => "Kafka does not answer",
            (None, None) => "neither MySQL nor Kafka answers",
        };
        (StatusCode::SERVICE_UNAVAILABLE, format!("{why_not}\n"))
    }

    async fn metrics(&self) -> Response {
        if let Some(gauges) = &self.gauges {
            gauges.refresh().await;
        }
        // With many lines this takes milliseconds, which a timer on the same thread would be late by.
        match tokio::task::spawn_blocking(|| TextEncoder::new().encode_to_string(&REGISTRY.gather())).await {
            Ok(Ok(text)) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "the metrics could not be encoded\n").into_response(),
        }
    }
}

async fn answer<T: Copy + Send + Sync + 'static>(
    recent: &Recent<T>,
    question: impl Future<Output = Option<T>> + Send + 'static,
) -> Option<T> {
    recent.refresh(PATIENCE, question).await;
    recent.within(TRUSTED_FOR).as_deref().copied()
}

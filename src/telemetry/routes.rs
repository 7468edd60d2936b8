//! `/healthz`, `/readyz` and `/metrics`. They need no token, so they show no job, no address and no error's text.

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
use tickline_store::Store;
use tokio_util::sync::CancellationToken;

use super::REGISTRY;
use super::gauges::Gauges;
use super::recent::Recent;

const FRESH_FOR: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(2);
/// A server that has not answered for this long counts as down, although no question has failed yet.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

/// The routes of a process that runs services. `reads_lags` adds the gauges of consumer groups.
pub(crate) fn of_services(context: &Context, reads_lags: bool) -> Router {
    Monitor {
        stop: context.stop.clone(),
        mysql: Some((context.store.clone(), Recent::new(FRESH_FOR))),
        kafka: Some((context.cluster.clone(), Recent::new(FRESH_FOR))),
        gauges: Some(Gauges::start(context, reads_lags)),
    }
    .routes()
}

/// The routes of a process that is only the admin, which has no use for Kafka.
pub(crate) fn of_admin(store: &Store, stop: &CancellationToken) -> Router {
    let mysql = Some((store.clone(), Recent::new(FRESH_FOR)));
    Monitor { stop: stop.clone(), mysql, kafka: None, gauges: None }.routes()
}

/// Serves a worker's routes until the process ends, so that they answer all through a drain.
pub(crate) async fn serve_for_worker(address: &str, kafka: &Settings) -> anyhow::Result<()> {
    let listener = crate::listen::listen(Some(address)).await?;
    let kafka = Some((Cluster::new(kafka)?, Recent::new(FRESH_FOR)));
    let monitor = Monitor { stop: crate::shutdown::on_signal()?, mysql: None, kafka, gauges: None };
    tracing::info!(listen = %listener.local_addr()?, "serving");
    tokio::spawn(axum::serve(listener, monitor.routes()).into_future());
    Ok(())
}

struct Monitor {
    stop: CancellationToken,
    mysql: Option<(Store, Recent<()>)>,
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

    async fn readiness(&self) -> (StatusCode, &'static str) {
        let mysql = async {
            let Some((store, recent)) = &self.mysql else { return true };
            let store = store.clone();
            answers(recent, async move { store.read_clock().await.ok().map(drop) }).await
        };
        let kafka = async {
            let Some((cluster, recent)) = &self.kafka else { return true };
            let cluster = cluster.clone();
            answers(recent, async move { cluster.topics().await.ok().map(drop) }).await
        };
        let why_not = match tokio::join!(mysql, kafka) {
            _ if self.stop.is_cancelled() => "stopping\n",
            (true, true) => return (StatusCode::OK, "ok\n"),
            (false, true) => "MySQL does not answer\n",
            (true, false) => "Kafka does not answer\n",
            (false, false) => "neither MySQL nor Kafka answers\n",
        };
        (StatusCode::SERVICE_UNAVAILABLE, why_not)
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

async fn answers(recent: &Recent<()>, question: impl Future<Output = Option<()>> + Send + 'static) -> bool {
    recent.refresh(PATIENCE, question).await;
    recent.within(TRUSTED_FOR).is_some()
}

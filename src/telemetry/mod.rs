//! OpenTelemetry for the binary, as the standard `OTEL_*` variables set it, and the routes that monitors poll.

mod gauges;
mod recent;
pub(crate) mod routes;

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use prometheus::Registry;
use tokio::task::spawn_blocking;

/// The standard's 2,048 would be filled by a burst of 400 runs.
const SPAN_QUEUE: usize = 16_384;
/// How long a collector that is down can hold up the process's exit.
const LAST_EXPORT: Duration = Duration::from_secs(2);
const DEFAULT_EXPORT_EVERY: Duration = Duration::from_secs(60);

/// What `/metrics` shows.
static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);
/// Set if metrics go out by OTLP.
static EXPORT_EVERY: OnceLock<Duration> = OnceLock::new();

/// Runs `command` with the global providers in place, and then sends what they still hold.
pub(crate) async fn around(service: &'static str, command: impl Future<Output = Result<()>>) -> Result<()> {
    let resource = resource(service);
    let meters = meters(resource.clone())?;
    let tracers = is_exported("TRACES")?.then(|| tracers(resource)).transpose()?;
    let outcome = command.await;
    let traces = spawn_blocking(move || drop(tracers.map(|provider| provider.shutdown())));
    let metrics = spawn_blocking(move || drop(meters.shutdown()));
    drop(tokio::time::timeout(LAST_EXPORT, async { (traces.await, metrics.await) }).await);
    outcome
}

fn resource(service: &'static str) -> Resource {
    let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let defaults = [
        KeyValue::new("service.name", service),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", format!("{host}-{}", std::process::id())),
        KeyValue::new("host.name", host),
    ];
    Resource::builder_empty()
        .with_attributes(defaults)
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn meters(resource: Resource) -> Result<SdkMeterProvider> {
    let scraped = opentelemetry_prometheus::exporter().with_registry(REGISTRY.clone());
    let scraped = scraped.scope_info_enabled(false).without_target_info().build()?;
    let mut builder = SdkMeterProvider::builder().with_resource(resource).with_reader(scraped);
    if is_exported("METRICS")? {
        let exporter = MetricExporter::builder().with_http().build();
        let exporter = exporter.context("cannot export metrics; check the OTEL_EXPORTER_OTLP_* variables")?;
        let millis = variable("OTEL_METRIC_EXPORT_INTERVAL").and_then(|text| text.parse().ok()).filter(|ms| *ms > 0);
        let every = *EXPORT_EVERY.get_or_init(|| millis.map_or(DEFAULT_EXPORT_EVERY, Duration::from_millis));
        builder = builder.with_reader(PeriodicReader::builder(exporter).with_interval(every).build());
    }
    let provider = builder.build();
    quietly(|| global::set_meter_provider(provider.clone()));
    Ok(provider)
}

fn tracers(resource: Resource) -> Result<SdkTracerProvider> {
    let exporter = SpanExporter::builder().with_http().build();
    let exporter = exporter.context("cannot export traces; check the OTEL_EXPORTER_OTLP_* variables")?;
    let mut batches = BatchConfigBuilder::default();
    if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        batches = batches.with_max_queue_size(SPAN_QUEUE);
    }
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
    let builder = SdkTracerProvider::builder().with_resource(resource).with_span_processor(processor);
    let provider = tickline_service::observe::tracer::install(builder);
    quietly(|| global::set_tracer_provider(provider.clone()));
    Ok(provider)
}

/// The library logs that a provider was set, which is no news to an operator.
fn quietly(set: impl FnOnce()) {
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), set);
}

/// Whether `signal`, which is `TRACES` or `METRICS`, goes out by OTLP.
fn is_exported(signal: &str) -> Result<bool> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|text| text.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    let setting = |what: &str| {
        let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{what}"), format!("OTEL_EXPORTER_OTLP_{what}")];
        names.into_iter().find_map(|name| Some((variable(&name)?, name)))
    };
    let endpoint = setting("ENDPOINT");
    let mut is_wanted = endpoint.is_some();
    if let Some(exporters) = variable(&format!("OTEL_{signal}_EXPORTER")) {
        is_wanted = false;
        for exporter in exporters.to_ascii_lowercase().split(',').map(str::trim) {
            match (exporter, signal) {
                ("otlp", _) => is_wanted = true,
                ("none", _) | ("prometheus", "METRICS") => {}
                _ => bail!("OTEL_{signal}_EXPORTER is `{exporters}`; set it to `otlp` or `none`"),
            }
        }
    }
    if let Some((protocol, name)) = setting("PROTOCOL").filter(|_| is_wanted) {
        let remedy = "set it to `http/protobuf`, and give the collector's HTTP port, usually 4318";
        ensure!(protocol.eq_ignore_ascii_case("http/protobuf"), "{name} is `{protocol}`; {remedy}");
    }
    if let Some((url, name)) = endpoint.filter(|_| is_wanted) {
        // Not shown, as it may hold a password.
        let is_http = reqwest::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_http, "{name} is not an HTTP URL; give one such as http://localhost:4318");
    }
    Ok(is_wanted)
}

/// By the standard, an empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

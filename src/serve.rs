//! `tickline serve`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use chrono::TimeDelta;
use clap::ValueEnum;
use tickline_admin::{SignOn, SignOnSettings};
use tickline_core::duration;
use tickline_service::Context;
use tickline_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::listen::{Tls, answer, listen};
use crate::settings::Connection;
use crate::shutdown;

pub(crate) const DEFAULT_HORIZON: TimeDelta = TimeDelta::seconds(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The services to run, separated by commas [default: all]
    #[arg(long, env = "TICKLINE_ROLE", value_delimiter = ',')]
    role: Vec<Role>,
    /// Where to serve HTTP [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, env = "TICKLINE_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// Serve HTTPS with this PEM file: the certificate, and then its chain. A renewed file needs no restart
    #[arg(long, env = "TICKLINE_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM with no passphrase
    #[arg(long, env = "TICKLINE_TLS_KEY", hide_env_values = true, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// How far ahead the scanner sends runs to Kafka, from 1s to 7d [default: 60s]
    #[arg(long, env = "TICKLINE_HORIZON", value_name = "DURATION")]
    horizon: Option<String>,
    /// Where the console links a run's trace to, such as http://jaeger:16686/trace/{trace_id}
    #[arg(long, env = "TICKLINE_TRACE_URL", value_name = "URL")]
    trace_url: Option<String>,
    /// Where people reach the console, such as https://tickline.example.com; alerts and sign-on lead to it
    #[arg(long, env = "TICKLINE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// The client's secret for sign-on, which [oidc] in the settings file sets up; prefer the variable
    #[arg(long, env = "TICKLINE_OIDC_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    oidc_client_secret: Option<String>,
    /// Never create or grow a topic; a missing one shows in its line's jobs
    #[arg(long, env = "TICKLINE_NO_CREATE_TOPICS", value_parser = clap::builder::FalseyValueParser::new())]
    no_create_topics: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Role {
    /// Turns due jobs into runs
    Scanner,
    /// Releases each run at its time
    Dispatcher,
    /// Records results, and takes back lost runs
    Tracker,
    /// Serves the HTTP API and the console, to those with a token; needs no Kafka
    Admin,
}

/// What one process serves.
pub(crate) struct Plan {
    pub(crate) roles: Vec<Role>,
    pub(crate) horizon: TimeDelta,
    pub(crate) listener: TcpListener,
    pub(crate) tls: Option<Tls>,
    pub(crate) admin: tickline_admin::Options,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let signalled = shutdown::on_signal()?;
    let file = args.connection.file()?;
    let roles = if args.role.is_empty() { Role::value_variants().to_vec() } else { args.role };
    let mut alerts = args.connection.alert_routes(args.public_url.clone())?;
    alerts.retain(|_| roles.contains(&Role::Tracker));
    let horizon = args.horizon.or(file.horizon).map_or(Ok(DEFAULT_HORIZON), |text| parse_horizon(&text))?;
    let trace_url = args.trace_url.or(file.trace_url).filter(|url| !url.is_empty()).map(check_trace_url).transpose()?;
    let oidc = file.oidc.filter(|_| roles.contains(&Role::Admin));
    let public_url = filled(args.public_url).or(filled(file.public_url));
    let sign_on = oidc.map(|table| sign_on(table, filled(args.oidc_client_secret), public_url.as_deref()));
    let sign_on = sign_on.transpose().context("cannot set up sign-on from [oidc]")?;
    let admin = tickline_admin::Options { trace_url, sign_on, open_on_loopback: false };
    let tls = Tls::load(args.tls_cert.or(file.tls_cert), args.tls_key.or(file.tls_key)).await?;
    if roles.iter().all(|role| *role == Role::Admin) {
        let listener = listen(args.listen.or(file.listen).as_deref()).await?;
        return admin_alone(args.connection.store().await?, admin, listener, tls, signalled).await;
    }
    let (database_url, kafka) = (args.connection.database_url()?, args.connection.kafka()?);
    let listener = listen(args.listen.or(file.listen).as_deref()).await?;
    let mut context = Context::connect(&database_url, kafka).await?;
    context.creates_topics = !args.no_create_topics && !file.no_create_topics;
    start(&context, Plan { roles, horizon, listener, tls, admin })?;
    tickline_alerts::start(&context.for_monitoring(), alerts);
    context.stop.run_until_cancelled(signalled.cancelled()).await;
    tracing::info!("stopping");
    context.stop.cancel();
    context.stopped().await
}

/// Starts the roles and the HTTP server. They run until `context.stop` is cancelled.
pub(crate) fn start(context: &Context, plan: Plan) -> Result<()> {
    // Lags and the jobs' own metrics take many requests, so one role reads them: the one that is not itself a consumer.
    let with_costly = plan.roles.contains(&Role::Scanner);
    let mut routes = crate::telemetry::routes::of_services(context, with_costly);
    for role in Role::value_variants().iter().filter(|role| plan.roles.contains(role)) {
        match role {
            Role::Scanner => tickline_scanner::start(context, plan.horizon),
            Role::Dispatcher => tickline_dispatcher::start(context)?,
            Role::Tracker => tickline_tracker::start(context)?,
            Role::Admin => {
                routes = routes.merge(tickline_admin::router(context.store.clone(), plan.admin.clone()));
                let upkeep = tickline_admin::upkeep(context.store.for_monitoring(), context.stop.clone());
                context.spawn("the admin's upkeep", async move {
                    upkeep.await;
                    Ok(())
                });
            }
        }
    }
    context.spawn(
        "recording the zone data",
        crate::zone_data::announce(context.store.for_monitoring(), context.stop.clone()),
    );
    tracing::info!(roles = ?plan.roles, tls = plan.tls.is_some(), listen = %plan.listener.local_addr()?, "serving");
    context.spawn("the HTTP server", answer(plan.listener, plan.tls, routes, context.stop.clone()));
    Ok(())
}

/// The console must come up while Kafka is down, which is when it is needed most.
async fn admin_alone(
    store: Store,
    options: tickline_admin::Options,
    listener: TcpListener,
    tls: Option<Tls>,
    stop: CancellationToken,
) -> Result<()> {
    let routes = crate::telemetry::routes::of_admin(&store, &stop);
    let routes = routes.merge(tickline_admin::router(store.clone(), options));
    tracing::info!(roles = ?[Role::Admin], tls = tls.is_some(), listen = %listener.local_addr()?, "serving");
    let server = tokio::spawn(answer(listener, tls, routes, stop.clone()));
    tokio::spawn(crate::zone_data::announce(store.for_monitoring(), stop.clone()));
    tickline_admin::upkeep(store.for_monitoring(), stop).await;
    tracing::info!("stopping");
    let _best_effort = tokio::time::timeout(std::time::Duration::from_secs(5), server).await;
    store.close().await;
    Ok(())
}

/// Also asks the provider once, in the background.
fn sign_on(mut table: toml::Table, secret: Option<String>, public_url: Option<&str>) -> Result<Arc<SignOn>> {
    table.extend(secret.map(|secret| ("client_secret".to_owned(), secret.into())));
    // The parser's own error would quote it.
    ensure!(table.get("client_secret").is_none_or(toml::Value::is_str), "client_secret must be in quotes");
    let settings: SignOnSettings =
        table.try_into().map_err(|error| anyhow!(error.to_string().trim().replace('\n', " ")))?;
    let sign_on = Arc::new(SignOn::new(settings, public_url).map_err(anyhow::Error::msg)?);
    let asking = sign_on.clone();
    tokio::spawn(async move { asking.report().await });
    Ok(sign_on)
}

/// An empty variable counts as unset.
fn filled(value: Option<String>) -> Option<String> {
    value.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn check_trace_url(url: String) -> Result<String> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    ensure!(
        is_web && url.contains("{trace_id}"),
        "trace_url must start with http:// or https://, and hold {{trace_id}}"
    );
    Ok(url)
}

fn parse_horizon(text: &str) -> Result<TimeDelta> {
    let horizon = duration::parse(text).context("horizon")?;
    ensure!((TimeDelta::seconds(1)..=TimeDelta::days(7)).contains(&horizon), "horizon is {text}; 1s to 7d are allowed");
    Ok(horizon)
}

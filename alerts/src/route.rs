//! The `[[alerts]]` tables of the settings file, checked. No error quotes an address or a secret.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use tickline_core::duration;
use tickline_schemas::is_line_name;

use crate::channel::Channel;
use crate::http::{Endpoint, Service};
use crate::mail::Mailer;
use crate::news::{Event, Example, Group, Message, Status};
use crate::recipients::Audience;

/// One `[[alerts]]` table, as written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    name: String,
    kind: Kind,
    url: String,
    secret: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
    lines: Option<Vec<String>>,
    events: Option<Vec<Event>>,
    after: Option<String>,
    every: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Webhook,
    Slack,
    DingTalk,
    WeCom,
    Feishu,
    Mail,
}

/// Which alerts go where.
pub struct Route {
    pub(crate) name: String,
    pub(crate) channel: Channel,
    lines: Option<Vec<String>>,
    events: Option<Vec<Event>>,
    /// How long a run may be late, or a line without a worker.
    pub(crate) after: TimeDelta,
    /// The least time between two messages.
    pub(crate) every: TimeDelta,
}

/// Checks the settings. It sends nothing.
pub fn routes(settings: Vec<RouteSettings>) -> Result<Vec<Route>> {
    let mut routes = Vec::<Route>::new();
    for (number, settings) in (1..).zip(settings) {
        let name = settings.name.clone();
        ensure!(
            is_line_name(&name),
            "[[alerts]] number {number}: name takes 1 to 63 lower-case letters, digits or hyphens"
        );
        ensure!(routes.iter().all(|route| route.name != name), "two [[alerts]] are named {name}; rename one");
        routes.push(Route::new(settings).with_context(|| format!("[[alerts]] {name}"))?);
    }
    Ok(routes)
}

impl Route {
    fn new(settings: RouteSettings) -> Result<Self> {
        let RouteSettings { name, kind, url, secret, from, to, lines, events, after, every } = settings;
        if let Some(line) = lines.iter().flatten().find(|line| !is_line_name(line)) {
            bail!("{line:?} is not a line's name; leave `lines` out for all lines");
        }
        ensure!(lines.as_ref().is_none_or(|all| !all.is_empty()), "`lines` is empty; leave it out for all lines");
        ensure!(events.as_ref().is_none_or(|all| !all.is_empty()), "`events` is empty; leave it out for all events");
        ensure!(matches!(kind, Kind::Mail) || (from.is_none() && to.is_none()), "`from` and `to` are for mail only");
        let (url, secret) = (url.trim(), secret.map(|secret| secret.trim().to_owned()));
        let http = |service| Endpoint::new(service, url).map(Channel::Http);
        let channel = match (kind, secret) {
            (Kind::Webhook, secret) => http(Service::webhook(secret)?)?,
            (Kind::DingTalk, secret) => http(Service::DingTalk { secret })?,
            (Kind::Feishu, secret) => http(Service::Feishu { secret })?,
            (_, Some(_)) => bail!("this kind takes no `secret`: its credentials are in `url`"),
            (Kind::Slack, None) => http(Service::Slack)?,
            (Kind::WeCom, None) => http(Service::WeCom)?,
            (Kind::Mail, None) => Channel::Mail(Mailer::new(url, from, to.unwrap_or_default())?),
        };
        Ok(Self { name, channel, lines, events, after: span("after", after, 1)?, every: span("every", every, 4)? })
    }

    /// Its name in the settings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sends one message now, and tells why if it is refused.
    pub async fn send_test(&self) -> Result<()> {
        let example = Example { subject: self.name.clone(), detail: "this route works".into() };
        let group = Group::of_one(Event::Test, Status::Firing, "", example, Utc::now());
        self.channel
            .send(&Message::new(vec![group], Utc::now()), &Audience::AllBut(Vec::new()))
            .await
            .map_err(|refusal| anyhow!(refusal.why))
    }

    pub(crate) fn covers(&self, line: &str) -> bool {
        self.lines.as_ref().is_none_or(|lines| lines.iter().any(|own| own == line))
    }

    pub(crate) fn covers_all(&self) -> bool {
        self.lines.is_none()
    }

    pub(crate) fn wants(&self, event: Event) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event))
    }
}

fn span(key: &'static str, text: Option<String>, least_seconds: i64) -> Result<TimeDelta> {
    let Some(text) = text else { return Ok(TimeDelta::minutes(1)) };
    let span = duration::parse(&text).context(key)?;
    let allowed = TimeDelta::seconds(least_seconds)..=TimeDelta::days(1);
    ensure!(allowed.contains(&span), "{key} is {text}; {least_seconds}s to 1d are allowed");
    Ok(span)
}

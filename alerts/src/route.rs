//! The `[[alerts]]` tables of the settings file, checked. No error quotes an address or a secret.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use tickline_core::duration;
use tickline_schemas::is_line_name;
use url::{Url, form_urlencoded};

use crate::channel::Channel;
use crate::http::{Endpoint, Service};
use crate::mail::Mailer;
use crate::news::{Event, Example, Group, Message, Status};
use crate::pagerduty;
use crate::recipients::Audience;
use crate::scope::Scope;

const MINUTE: TimeDelta = TimeDelta::minutes(1);
/// PagerDuty gets one event for each job or condition, so it is not kept waiting for more.
const BETWEEN_PAGES: TimeDelta = TimeDelta::milliseconds(500);

/// One `[[alerts]]` table, as written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    name: String,
    kind: Kind,
    url: Option<String>,
    secret: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
    lines: Option<Vec<String>>,
    owners: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    events: Option<Vec<Event>>,
    after: Option<String>,
    every: Option<String>,
}

impl RouteSettings {
    /// Lets `TICKLINE_ALERTS_NAME_URL` and `TICKLINE_ALERTS_NAME_SECRET` win over the file.
    pub fn with_variables(self, variable: impl Fn(&str) -> Option<String>) -> Self {
        let name = self.name.to_ascii_uppercase().replace('-', "_");
        let own = |key: &str| variable(&format!("TICKLINE_ALERTS_{name}_{key}"));
        Self { url: own("URL").or(self.url), secret: own("SECRET").or(self.secret), ..self }
    }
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
    PagerDuty,
}

/// Which alerts go where.
pub struct Route {
    pub(crate) name: String,
    pub(crate) channel: Channel,
    pub(crate) lines: Option<Vec<String>>,
    owners: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    events: Option<Vec<Event>>,
    /// The console's address, with a slash at its end.
    console: Option<String>,
    /// How long a run may be late, or a line without a worker.
    pub(crate) after: TimeDelta,
    /// The least time between two messages.
    pub(crate) every: TimeDelta,
}

/// Checks the settings. It sends nothing. `public_url` is where people reach the console.
pub fn routes(settings: Vec<RouteSettings>, public_url: Option<&str>) -> Result<Vec<Route>> {
    let console = public_url.map(console).transpose()?;
    let mut routes = Vec::<Route>::new();
    for (number, settings) in (1..).zip(settings) {
        let name = settings.name.clone();
        ensure!(
            is_line_name(&name),
            "[[alerts]] number {number}: name takes 1 to 63 lower-case letters, digits or hyphens"
        );
        ensure!(routes.iter().all(|route| route.name != name), "two [[alerts]] are named {name}; rename one");
        routes.push(Route::new(settings, console.clone()).with_context(|| format!("[[alerts]] {name}"))?);
    }
    Ok(routes)
}

impl Route {
    fn new(settings: RouteSettings, console: Option<String>) -> Result<Self> {
        let RouteSettings { name, kind, url, secret, from, to, lines, owners, tags, events, after, every } = settings;
        if let Some(line) = lines.iter().flatten().find(|line| !is_line_name(line)) {
            bail!("{line:?} is not a line's name; leave `lines` out for all lines");
        }
        for (key, list) in [("lines", &lines), ("owners", &owners), ("tags", &tags)] {
            ensure!(list.as_ref().is_none_or(|all| !all.is_empty()), "`{key}` is empty; leave it out for all {key}");
        }
        let has_no_job = |event: &&Event| matches!(event, Event::RunOverdue | Event::NoWorker | Event::ClockDrift);
        if let Some(event) = events.iter().flatten().find(has_no_job).filter(|_| owners.is_some() || tags.is_some()) {
            bail!("{} is about no job, so it has no owner or tag; give it a route of its own", event.name());
        }
        ensure!(events.as_ref().is_none_or(|all| !all.is_empty()), "`events` is empty; leave it out for all events");
        ensure!(matches!(kind, Kind::Mail) || (from.is_none() && to.is_none()), "`from` and `to` are for mail only");
        let pages = matches!(kind, Kind::PagerDuty);
        let url = url.or(pages.then(|| pagerduty::URL.to_owned())).context("this kind needs a `url`")?;
        let (url, secret) = (url.trim(), secret.map(|secret| secret.trim().to_owned()));
        let http = |service| Endpoint::new(service, url).map(Channel::Http);
        let channel = match (kind, secret) {
            (Kind::Webhook, secret) => http(Service::webhook(secret)?)?,
            (Kind::DingTalk, secret) => http(Service::DingTalk { secret })?,
            (Kind::Feishu, secret) => http(Service::Feishu { secret })?,
            (Kind::PagerDuty, secret) => http(Service::PagerDuty { routing_key: pagerduty::routing_key(secret)? })?,
            (_, Some(_)) => bail!("this kind takes no `secret`: its credentials are in `url`"),
            (Kind::Slack, None) => http(Service::Slack)?,
            (Kind::WeCom, None) => http(Service::WeCom)?,
            (Kind::Mail, None) => Channel::Mail(Mailer::new(url, from, to.unwrap_or_default())?),
        };
        let after = span("after", after, 1)?.unwrap_or(MINUTE);
        let every = span("every", every, 4)?.unwrap_or(if pages { BETWEEN_PAGES } else { MINUTE });
        Ok(Self { name, channel, lines, owners, tags, events, console, after, every })
    }

    /// Its name in the settings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sends one message now, and tells why if it is refused. At PagerDuty it then resolves that alert.
    pub async fn send_test(&self) -> Result<()> {
        let example =
            Example { url: self.console.clone(), ..Example::new(self.name.clone(), "this route works".into()) };
        for status in [Status::Firing].into_iter().chain(self.pages().then_some(Status::Resolved)) {
            let group = Group::of_one(Event::Test, status, "", example.clone(), Utc::now());
            let dedup_key = Some(pagerduty::dedup_key(&self.name, Event::Test, "", ""));
            let message = Message { dedup_key, ..Message::new(vec![group], Utc::now()) };
            self.channel.send(&message, &Audience::AllBut(Vec::new())).await.map_err(|refusal| anyhow!(refusal.why))?;
        }
        Ok(())
    }

    /// Whether it goes to PagerDuty.
    pub(crate) fn pages(&self) -> bool {
        matches!(&self.channel, Channel::Http(endpoint) if matches!(endpoint.service, Service::PagerDuty { .. }))
    }

    /// The address of one of the console's pages.
    pub(crate) fn link(&self, path: &[&str]) -> Option<String> {
        let encode =
            |part: &&str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
        Some(format!("{}#/{}", self.console.as_ref()?, path.iter().map(encode).collect::<Vec<_>>().join("/")))
    }

    /// Whether an alert is one of this route's.
    pub(crate) fn takes(&self, Scope { event, line, labels, .. }: Scope) -> bool {
        self.wants(event)
            && self.covers(line)
            && self.owners.as_ref().is_none_or(|owners| labels.owner.as_ref().is_some_and(|own| owners.contains(own)))
            && self.tags.as_ref().is_none_or(|tags| labels.tags.iter().any(|own| tags.contains(own)))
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

fn console(public_url: &str) -> Result<String> {
    let is_plain = |url: &Url| url.query().or(url.fragment()).or(url.password()).is_none() && url.username().is_empty();
    let url = Url::parse(public_url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    let url = url.context("public_url must read like https://tickline.example.com, with no password, ? or #")?;
    Ok(format!("{}/", url.as_str().trim_end_matches('/')))
}

fn span(key: &'static str, text: Option<String>, least_seconds: i64) -> Result<Option<TimeDelta>> {
    let Some(text) = text else { return Ok(None) };
    let span = duration::parse(&text).context(key)?;
    let allowed = TimeDelta::seconds(least_seconds)..=TimeDelta::days(1);
    ensure!(allowed.contains(&span), "{key} is {text}; {least_seconds}s to 1d are allowed");
    Ok(Some(span))
}

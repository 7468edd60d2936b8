//! `tickline login` and `tickline logout`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{RequestBuilder, Response, Url};
use tickline_admin::{DeviceOutcome, DeviceSignIn, NewSession, Problem, Right};

use crate::operate::harmless;
use crate::remote::{self, Server};
use crate::stderr::remark;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    server: Server,
}

pub(crate) async fn sign_in(args: Args) -> Result<()> {
    let (url, http) = (args.server.url()?, args.server.http()?);
    // Read first, so that a damaged file is found before the person has taken any trouble.
    let earlier = remote::kept(&url)?;
    let begun = send(http.post(url.join("auth/device")?), &url).await?;
    let begun: DeviceSignIn = begun.json().await.with_context(|| format!("{url} does not answer as Tickline does"))?;
    remark!(
        "Open this address in a browser, on any device, and confirm the code {}\n\n  {}\n",
        harmless(&begun.user_code),
        harmless(&begun.address)
    );
    let NewSession { token, name, rights, expires_at } = confirmation(&http, &url, begun).await?;
    remote::keep(&url, &token)?;
    if let Some(earlier) = earlier {
        let _expires_anyway = end(&http, &url, &earlier).await;
    }
    let rights: Vec<String> = rights.iter().map(describe).collect();
    let until = expires_at.format("%Y-%m-%d %H:%M UTC");
    crate::stdout::print(&harmless(&format!("Signed in to {url} as {name} until {until}: {}\n", rights.join("; "))))
}

pub(crate) async fn sign_out(args: Args) -> Result<()> {
    let url = args.server.url()?;
    let Some(token) = remote::kept(&url)? else { return crate::stdout::print(&format!("Not signed in to {url}\n")) };
    let ended = end(&args.server.http()?, &url, &token).await;
    remote::forget(&url)?;
    ended
        .context("the session is forgotten here, but holds until it expires or an admin runs `tickline session end`")?;
    crate::stdout::print(&format!("Signed out of {url}\n"))
}

/// Waits out a restart of the server or the provider, for as long as the code lasts.
async fn confirmation(http: &reqwest::Client, url: &Url, mut begun: DeviceSignIn) -> Result<NewSession> {
    let (started, mut has_warned) = (Instant::now(), false);
    while started.elapsed().as_secs() < begun.expires_in {
        tokio::time::sleep(Duration::from_secs(begun.interval)).await;
        match send(http.post(url.join("auth/device/session")?).json(&begun), url).await {
            Ok(answer) => match answer.json().await? {
                DeviceOutcome::SignedIn(session) => return Ok(session),
                DeviceOutcome::Pending { interval } => begun.interval = interval,
            },
            Err(error) if error.downcast_ref().is_some_and(|problem: &Problem| problem.status < 500) => {
                return Err(error);
            }
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                remark!("warning: {}; still trying", harmless(&format!("{error:#}")));
            }
            Err(_) => {}
        }
    }
    bail!("the code expired before it was confirmed; run `tickline login` again")
}

async fn end(http: &reqwest::Client, url: &Url, token: &str) -> Result<()> {
    send(http.post(url.join("auth/logout")?).bearer_auth(token), url).await.map(drop)
}

async fn send(request: RequestBuilder, url: &Url) -> Result<Response> {
    let answer = request.send().await.map_err(reqwest::Error::without_url);
    let answer =
        answer.with_context(|| format!("cannot reach {url}; check --server, and --server-ca if it is https"))?;
    let status = answer.status();
    if status.is_success() {
        return Ok(answer);
    }
    let foreign =
        |_| anyhow!("{url} answered {status}; check that it is a `tickline serve` with the admin role and sign-on");
    Err(answer.json::<Problem>().await.map_or_else(foreign, Into::into))
}

fn describe(Right { line, role, payloads }: &Right) -> String {
    let denied = if *payloads { "" } else { ", without payloads" };
    format!("{} of {}{denied}", role.as_str(), line.as_deref().unwrap_or("all lines"))
}

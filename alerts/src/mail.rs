//! Plain-text mail over SMTP.

use anyhow::{Context, Result, anyhow, ensure};
use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use tickline_core::secrets::Secrets;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::channel::{TIMEOUT, no_answer};
use crate::news::Message;
use crate::outbox::Refusal;
use crate::recipients::Audience;
use crate::text;

const BODY_BYTES: usize = 100_000;
const URL_FORM: &str = "url must read smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST?tls=required or \
                        smtp://HOST:PORT, with special characters in the password percent-encoded";

pub(crate) struct Mailer {
    transport: Box<AsyncSmtpTransport<Tokio1Executor>>,
    from: Mailbox,
    to: Vec<Mailbox>,
    pub(crate) secrets: Secrets,
}

impl Mailer {
    pub(crate) fn new(url: &str, from: Option<String>, to: Vec<String>) -> Result<Self> {
        let parsed = Url::parse(url).map_err(|_| anyhow!(URL_FORM))?;
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(|_| anyhow!(URL_FORM))?;
        let encrypts = parsed.scheme() == "smtps" || parsed.query_pairs().any(|(k, v)| k == "tls" && v == "required");
        let is_local = matches!(parsed.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(
            parsed.password().is_none() || encrypts || is_local,
            "the password could travel unencrypted; use smtps:// or add ?tls=required"
        );
        ensure!(!to.is_empty(), "mail needs `to`, a list of addresses");
        let mailbox = |text: &String| text.parse().with_context(|| format!("{text:?} is not a mail address"));
        Ok(Self {
            transport: Box::new(transport.build()),
            from: mailbox(&from.context("mail needs `from`, an address")?)?,
            to: to.iter().map(mailbox).collect::<Result<_>>()?,
            secrets: Secrets::of(&parsed),
        })
    }

    /// One refused address fails a mail for all before anything is sent, so a list that is refused is tried in halves.
    pub(crate) async fn send(&self, message: &Message, audience: &Audience) -> Result<(), Refusal> {
        let mail = lettre::Message::builder()
            .from(self.from.clone())
            .subject(text::subject(message))
            .message_id(Some(format!("<{}@{}>", message.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN);
        let mail = self.to.iter().fold(mail, |mail, to| mail.to(to.clone()));
        let mail = mail.body(text::render(message, BODY_BYTES, str::to_owned)).map_err(|error| error.to_string())?;
        let (mail, deadline) = (mail.formatted(), Instant::now() + TIMEOUT);
        let to = self.to.iter().map(|to| to.email.clone()).filter(|address| audience.includes(address.as_ref()));
        let mut lists: Vec<Vec<Address>> = vec![to.collect()];
        let (mut refusal, mut reasons) = (Refusal::default(), Vec::new());
        while let Some(mut list) = lists.pop() {
            // It fails only for an empty list.
            let Ok(envelope) = Envelope::new(Some(self.from.email.clone()), list.clone()) else { continue };
            let (why, may_be_an_address) = match timeout_at(deadline, self.transport.send_raw(&envelope, &mail)).await {
                Ok(Ok(_)) => {
                    refusal.is_partial = true;
                    continue;
                }
                Ok(Err(error)) => (format!("SMTP: {error}"), may_be_about_an_address(&error)),
                Err(_) => (no_answer(), false),
            };
            if may_be_an_address && list.len() > 1 {
                lists.extend([list.split_off(list.len() / 2), list]);
                continue;
            } else if !may_be_an_address && !refusal.is_partial {
                return Err(why.into());
            } else if !may_be_an_address {
                list.extend(lists.drain(..).flatten());
            }
            refusal.addresses.extend(list.iter().map(Address::to_string));
            reasons.push(why);
        }
        reasons.dedup();
        if reasons.is_empty() { Ok(()) } else { Err(Refusal { why: reasons.join("; "), ..refusal }) }
    }
}

/// The library does not say which command was refused. A server that is closing or refuses the login is not asked again.
fn may_be_about_an_address(error: &smtp::Error) -> bool {
    error.is_client() || error.status().is_some_and(|code| !matches!(u16::from(code), 421 | 534 | 535))
}

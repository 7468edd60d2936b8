//! Plain-text mail over SMTP.

use anyhow::{Context, Result, anyhow, ensure};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use tickline_core::secrets::Secrets;
use url::Url;

use crate::news::Message;
use crate::outbox::Refusal;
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

    pub(crate) async fn send(&self, message: &Message) -> Result<(), Refusal> {
        let mail = lettre::Message::builder()
            .from(self.from.clone())
            .subject(text::subject(message))
            .message_id(Some(format!("<{}@{}>", message.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN);
        let mail = self.to.iter().fold(mail, |mail, to| mail.to(to.clone()));
        let mail = mail.body(text::render(message, BODY_BYTES, str::to_owned)).map_err(|error| error.to_string())?;
        self.transport.send(mail).await.map_err(|error| format!("SMTP: {error}"))?;
        Ok(())
    }
}

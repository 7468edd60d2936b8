//! `tickline token`.

use anyhow::Result;
use tickline_admin::TokenFields;
use tickline_admin::client::calls;
use tickline_store::admin::Token;

use super::print::columns;
use super::session::{Limit, Session};
use crate::stderr::remark;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Create a token, and print its secret, which is shown only this once
    Create {
        /// Changes are recorded under it [default: the role and the time]
        name: Option<String>,
        /// What it may do
        #[arg(long, default_value = "admin", value_parser = ["viewer", "operator", "admin"])]
        role: String,
        /// Only for this line; may be repeated [default: all lines]
        #[arg(long, value_delimiter = ',')]
        line: Option<Vec<String>>,
        /// Such as 90d [default: never]
        #[arg(long, value_name = "DURATION")]
        expires_after: Option<String>,
        /// Deny it payloads, scripts, results, logs and runs' errors
        #[arg(long)]
        no_payloads: bool,
    },
    /// List tokens
    List,
    /// Revoke a token, at once
    Revoke {
        /// The token's name
        name: String,
    },
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::Create { name, role, line, expires_after, no_payloads } => {
            let name = name.unwrap_or_else(|| format!("{role}-{}", chrono::Utc::now().timestamp_millis()));
            let reach = line.as_ref().map_or_else(|| "all lines".to_owned(), |lines| lines.join(", "));
            let denied = if no_payloads { ", without payloads" } else { "" };
            let said =
                format!("Created token {name}: {role} of {reach}{denied}. Its secret is not stored, so keep it now.");
            let (role, payloads) = (serde_json::from_value(role.into())?, no_payloads.then_some(false));
            let fields = TokenFields { name, role, lines: line, expires_after, payloads };
            let reply = session.api.send(calls::create_token(fields)).await?;
            if !session.json {
                remark!("{said}");
            }
            session.say(&reply, reply.value.secret.as_deref().unwrap_or_default())
        }
        Verb::List => {
            let columns = columns!(Token: name, role, lines, payloads, created_by, created_at, expires_at);
            session.list(calls::tokens(), &Limit::NONE, columns).await
        }
        Verb::Revoke { name } => session.change(calls::revoke_token(&name), format!("revoked {name}")).await,
    }
}

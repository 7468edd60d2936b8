//! `tickline token`.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, Limit};
use super::print;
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
    },
    /// List tokens
    List,
    /// Revoke a token, at once
    Revoke {
        /// The token's name
        name: String,
    },
}

pub(super) async fn run(client: &Client, verb: Verb) -> Result<()> {
    match verb {
        Verb::Create { name, role, line, expires_after } => {
            let name = name.unwrap_or_else(|| format!("{role}-{}", chrono::Utc::now().timestamp_millis()));
            let body = json!({ "name": name, "role": role, "lines": line, "expires_after": expires_after });
            let answer = client.call("POST", &["tokens"], &[], body.to_string()).await?;
            if !client.json {
                let reach = line.map_or_else(|| "all lines".to_owned(), |lines| lines.join(", "));
                remark!("Created token {name}: {role} of {reach}. Its secret is not stored, so keep it now.");
            }
            client.done(&answer, &print::text(&serde_json::from_str::<Value>(&answer)?["secret"]))
        }
        Verb::List => {
            client
                .list(
                    &["tokens"],
                    &[],
                    &Limit::NONE,
                    &["name", "role", "lines", "created_by", "created_at", "expires_at"],
                )
                .await
        }
        Verb::Revoke { name } => client
            .done(&client.call("DELETE", &["tokens", &name], &[], String::new()).await?, &format!("revoked {name}")),
    }
}

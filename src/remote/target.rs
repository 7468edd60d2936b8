//! Whether a command goes to a server or to the database, and with which token.

use anyhow::{Result, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use reqwest::Url;
use tickline_admin::Options;
use tickline_admin::client::calls::{self, Me};
use tickline_admin::client::{Client, Remote};
use tickline_store::Store;

use super::{Server, address, filled, kept, logins};
use crate::operate::Misuse;
use crate::settings::{Connection, File};
use crate::stderr::remark;

/// The flags of a command that works through either.
#[derive(clap::Args)]
pub(crate) struct Target {
    // Must come first: the others take their values out of what clap has matched.
    #[command(flatten)]
    origins: Origins,
    #[command(flatten)]
    server: Server,
    /// The token for --server, whose rights the command then has. Other users can see a flag, so prefer the variable
    #[arg(long, global = true, env = "TICKLINE_TOKEN", hide_env_values = true, help_heading = "Connection")]
    token: Option<String>,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

/// The API, in this process or in a server.
pub(crate) struct Access {
    pub(crate) api: Client,
    /// The server, and who it takes the caller for.
    pub(crate) remote: Option<(Url, Me)>,
    pub(crate) store: Option<Store>,
}

impl Access {
    pub(crate) async fn close(&self) {
        if let Some(store) = &self.store {
            store.close().await;
        }
    }
}

impl Target {
    pub(crate) async fn open(&self) -> Result<Access> {
        match self.chosen_server()? {
            Some(server) => self.open_server(&server).await,
            None => self.open_database().await,
        }
    }

    /// `None` for the database.
    pub(crate) fn chosen_server(&self) -> Result<Option<Server>> {
        ensure!(!self.origins.is_server_flag_empty, Misuse("--server is empty; give it a URL, or leave it out"));
        let file = self.connection.file()?;
        let in_file = |origin: Origin, is_there: bool| if is_there { origin.max(Origin::File) } else { origin };
        let server = in_file(self.origins.server, filled(&file.server).is_some());
        let database = in_file(self.origins.database, self.connection.database_url_if_set()?.is_some());
        let token = in_file(self.origins.token, filled(&file.token).is_some());
        let named = match choose(server, database) {
            Choice::Server => {
                if server == database {
                    remark!("note: both a server and a database URL are set; the server is used");
                }
                filled(&self.server.server).map(str::to_owned).or(file.server)
            }
            Choice::LastLogin if token <= Origin::Empty => logins::last()?,
            _ => {
                // It would be ignored, or sent to a server that it may not be for.
                let is_stranded = token == Origin::Flag || (token > Origin::Empty && database <= Origin::Empty);
                ensure!(!is_stranded, Misuse("a token is set, but no server to use it on; pass --server URL"));
                if token == Origin::Variable && server <= Origin::Empty {
                    remark!("note: TICKLINE_TOKEN needs TICKLINE_SERVER; the database is used, with every right");
                }
                None
            }
        };
        Ok(named.map(|url| Server { server: Some(url), ..self.server.clone() }))
    }

    /// Asks who the caller is, so that a wrong address, a dead token or an older server fails before any change.
    pub(crate) async fn open_server(&self, server: &Server) -> Result<Access> {
        let url = server.url()?;
        let (token, if_refused) = self.token_for(&url, &self.connection.file()?)?;
        let is_plain = |token: &String| token.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"".contains(&byte));
        ensure!(token.iter().all(is_plain), Misuse("the token has a space, a quote or the like in it; copy it again"));
        let api = Client::remote(Remote::new(server.http()?, url.clone(), token));
        match api.send(calls::me()).await {
            Ok(me) => Ok(Access { api, remote: Some((url, me.value)), store: None }),
            Err(mut problem) => {
                if problem.status == 401 {
                    problem.detail = format!("{url} {if_refused}");
                }
                Err(problem.into())
            }
        }
    }

    pub(crate) async fn open_database(&self) -> Result<Access> {
        let store = self.connection.store().await?;
        let trace_url = std::env::var("TICKLINE_TRACE_URL").ok().or(self.connection.file()?.trace_url);
        let options = Options { trace_url, ..Options::default() };
        Ok(Access { api: Client::local(store.clone(), options, &who()), remote: None, store: Some(store) })
    }

    /// Also gives what to say if the server refuses the caller.
    fn token_for(&self, url: &Url, file: &File) -> Result<(Option<String>, &'static str)> {
        let is_files_server = filled(&file.server).is_none_or(|own| address(own).is_ok_and(|own| own == *url));
        if let Some(token) = filled(&self.token).or(filled(&file.token).filter(|_| is_files_server)) {
            let if_refused = "does not take the token: it is wrong, revoked or expired; ask an admin for a new one";
            return Ok((Some(token.to_owned()), if_refused));
        }
        // A secret that failed to reach a script must not leave it with the rights of whoever last signed in.
        let kept = if self.origins.token == Origin::Empty { None } else { kept(url)? };
        Ok(match kept {
            Some(token) => (Some(token), "no longer takes your login; run `tickline login` again"),
            None if self.origins.token == Origin::Empty => (None, "needs a token, and the one that is set is empty"),
            None => (None, "needs a token; set TICKLINE_TOKEN, or run `tickline login`"),
        })
    }
}

/// A claim, not a proof: whoever has the database's password can write anything.
fn who() -> String {
    let account = || nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let user = std::env::var("SUDO_USER").ok().or_else(account).unwrap_or_else(|| nix::unistd::getuid().to_string());
    format!("cli:{user}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}

/// Where a setting comes from. A later one beats an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Unset,
    /// A flag or a variable is there, with no value.
    Empty,
    File,
    Variable,
    Flag,
}

#[derive(Debug, PartialEq)]
enum Choice {
    Server,
    Database,
    LastLogin,
}

/// A tie goes to the server, where the caller has fewer rights. A script whose setting came out empty must fail, and
/// not go on with a login.
fn choose(server: Origin, database: Origin) -> Choice {
    match (server, database) {
        (Origin::Unset, Origin::Unset) => Choice::LastLogin,
        _ if server > Origin::Empty && server >= database => Choice::Server,
        _ => Choice::Database,
    }
}

/// Has no flags of its own, and notes where those of the others came from.
struct Origins {
    server: Origin,
    token: Origin,
    database: Origin,
    /// To go on with the database would give a script more rights than it asked for.
    is_server_flag_empty: bool,
}

impl clap::FromArgMatches for Origins {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let origin = |id| match (matches.get_raw(id).and_then(|mut values| values.next()), matches.value_source(id)) {
            (None, _) => Origin::Unset,
            (Some(value), _) if value.to_string_lossy().trim().is_empty() => Origin::Empty,
            (_, Some(ValueSource::CommandLine)) => Origin::Flag,
            _ => Origin::Variable,
        };
        let (server, token, database) = (origin("server"), origin("token"), origin("database_url"));
        let is_flag = matches.value_source("server") == Some(ValueSource::CommandLine);
        Ok(Self { server, token, database, is_server_flag_empty: is_flag && server == Origin::Empty })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|origins| *self = origins)
    }
}

impl clap::Args for Origins {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

//! Who is calling, and what they may do.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tickline_core::definition::JobId;
use tickline_schemas::{is_line_name, key};
use tickline_store::admin::Token;
use utoipa::ToSchema;

use crate::problem::{Problem, Result};
use crate::rights::{Reach, Rights};

/// Lets a secret scanner know a token.
const SECRET_PREFIX: &str = "tkl_";
const NO_PAYLOADS_PREFIX: &str = "tkl_np_";
pub(crate) const PERSON_PREFIX: &str = "user:";

/// Each role may do all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

/// Who is calling.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Caller {
    /// What changes are recorded under.
    pub(crate) name: String,
    pub(crate) role: Role,
    /// Null for all lines.
    pub(crate) lines: Option<Vec<String>>,
    /// False if the token is denied payloads, scripts, results, logs and runs' errors. Each object of an answer then
    /// leaves such fields out, and names them in a list called `withheld`.
    pub(crate) payloads: bool,
    /// Only for a person who has signed in: their rights, line by line. `role` and `payloads` are then what holds on
    /// every one of `lines`.
    #[serde(skip_serializing_if = "Option::is_none")]
    grants: Option<Rights>,
    /// False for a person whose groups do not let them make tokens, which also takes the admin role on all lines.
    pub(crate) create_tokens: bool,
    /// Differs between two tokens that had one name in turn.
    #[serde(skip)]
    pub(crate) id: String,
}

impl Caller {
    pub(crate) fn unrestricted(name: &str) -> Self {
        let (name, id) = (name.to_owned(), name.to_owned());
        Self { name, role: Role::Admin, lines: None, payloads: true, grants: None, create_tokens: true, id }
    }

    /// A role that a later version wrote counts as the weakest.
    pub(crate) fn of(token: Token, hash: String) -> Self {
        let role = [Role::Operator, Role::Admin].into_iter().find(|role| role.as_str() == token.role);
        let (name, role) = (format!("token:{}", token.name), role.unwrap_or(Role::Viewer));
        Self { name, role, lines: token.lines, payloads: token.payloads, grants: None, create_tokens: true, id: hash }
    }

    /// A person, for one call: see [`Rights::reach`].
    pub(crate) fn person(
        name: &str,
        hash: String,
        rights: Rights,
        create_tokens: bool,
        is_write: bool,
        about: Option<&str>,
    ) -> Self {
        let Reach { role, lines, payloads } = rights.reach(is_write, about);
        Self { name: person_name(name), role, lines, payloads, grants: Some(rights), create_tokens, id: hash }
    }

    pub(crate) fn needs(&self, role: Role) -> Result<()> {
        if self.role < role {
            let (needed, own) = (role.as_str(), self.role.as_str());
            let whose = if self.grants.is_some() { "yours" } else { "the token's" };
            return Err(Problem::forbidden(format!("this needs the {needed} role, and {whose} is {own}")));
        }
        Ok(())
    }

    /// For what belongs to no line.
    pub(crate) fn needs_everything(&self) -> Result<()> {
        self.needs(Role::Admin)?;
        match self.lines {
            Some(_) if self.grants.is_some() => Err(Problem::forbidden("this needs the admin role on all lines")),
            Some(_) => Err(Problem::forbidden("this needs an admin token for all lines")),
            None => Ok(()),
        }
    }

    pub(crate) fn needs_line(&self, role: Role, line: &str) -> Result<()> {
        let Some(rights) = &self.grants else { return self.needs(role).and_then(|()| self.reaches(line)) };
        check_line_name(line)?;
        let needed = role.as_str();
        Err(Problem::forbidden(match rights.on(line) {
            None => format!("your groups give you no role on line {line}"),
            Some(own) if own.role < role => {
                format!("this needs the {needed} role on line {line}, and yours is {}", own.role.as_str())
            }
            Some(own) if self.payloads && !own.payloads => {
                format!("you are denied the payloads of line {line}, and this could show them in another line")
            }
            Some(_) => return Ok(()),
        }))
    }

    /// A job of `line` gets the results of its parent, which is a job of `parents`.
    pub(crate) fn needs_parent(&self, line: &str, parents: &str) -> Result<()> {
        self.needs_line(Role::Viewer, parents)?;
        let sees = |line| self.grants.as_ref().and_then(|rights| rights.on(line)).is_some_and(|own| own.payloads);
        if sees(line) && !sees(parents) {
            let why = format!("you are denied the payloads of line {parents}, and this could show them in line {line}");
            return Err(Problem::forbidden(why));
        }
        Ok(())
    }

    /// A person may see the payloads of some lines and not of others.
    pub(crate) fn sees_payloads_of(&self, lines: Option<&[String]>) -> bool {
        let sees = |rights: &Rights, line: &String| rights.on(line).is_some_and(|own| own.payloads);
        self.payloads
            || self.grants.as_ref().zip(lines).is_some_and(|(own, lines)| lines.iter().all(|line| sees(own, line)))
    }

    /// Whether `line` is among [`Self::lines`].
    fn reaches(&self, line: &str) -> Result<()> {
        check_line_name(line)?;
        match &self.lines {
            Some(own) if !own.iter().any(|own| own == line) => {
                let lack = if self.grants.is_some() { "your groups do not allow this" } else { "the token is not" };
                Err(Problem::forbidden(format!("{lack} for line {line}, only for {}", own.join(", "))))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn job(&self, role: Role, (line, name): (String, String)) -> Result<JobId> {
        self.needs_line(role, &line)?;
        Ok(JobId { line, name })
    }

    /// The job of a run.
    pub(crate) fn run(&self, role: Role, run_key: &str) -> Result<JobId> {
        // A person's role depends on the line.
        if self.grants.is_none() {
            self.needs(role)?;
        }
        let not_a_key = || Problem::invalid("key", "a run's key reads like billing/nightly@2026-12-24T18:00:00.000Z");
        let (line, name) = key::job(run_key).ok_or_else(not_a_key)?;
        self.job(role, (line.to_owned(), name.to_owned()))
    }

    /// The lines that a list covers: the one that was asked for, or else all of the caller's.
    pub(crate) fn listing(&self, line: Option<String>) -> Result<Option<Vec<String>>> {
        match line {
            Some(line) => self.reaches(&line).map(|()| Some(vec![line])),
            None => Ok(self.lines.clone()),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a route is outside the guard"))
    }
}

/// What a person's changes are recorded under.
pub(crate) fn person_name(name: &str) -> String {
    format!("{PERSON_PREFIX}{name}")
}

pub(crate) fn check_line_name(line: &str) -> Result<()> {
    let refusal = || Problem::invalid("line", "a line is 1 to 63 lower-case letters, digits or hyphens");
    is_line_name(line).then_some(()).ok_or_else(refusal)
}

pub(crate) fn new_secret(payloads: bool) -> String {
    format!("{}{}", if payloads { SECRET_PREFIX } else { NO_PAYLOADS_PREFIX }, hex::encode(rand::random::<[u8; 32]>()))
}

/// What is stored of a token's secret.
///
/// A server of the first release would show payloads to any token that it knows. So one that is denied them is hashed
/// with a zero byte, which no header can carry, and such a server never finds it.
pub(crate) fn hash_of(secret: &str) -> String {
    match secret.strip_prefix(NO_PAYLOADS_PREFIX) {
        Some(random) => digest(&[NO_PAYLOADS_PREFIX.as_bytes(), random.as_bytes()]),
        None => digest(&[secret.as_bytes()]),
    }
}

/// SHA-256 of `parts`, in hexadecimal. That of one part is what `sha256sum` gives.
pub(crate) fn digest(parts: &[&[u8]]) -> String {
    hex::encode(Sha256::digest(parts.join(&0)))
}

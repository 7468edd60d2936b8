//! Reading a person from the provider's claims.

use serde_json::{Map, Value};

use super::refused;
use super::settings::SignOnSettings;
use crate::problem::Result;

/// With `user:` before it, a name fits every column that records who did something.
const MAX_NAME_CHARS: usize = 200;
const MAX_SUBJECT_CHARS: usize = 255;

pub(super) type Claims = Map<String, Value>;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Person {
    pub(super) name: String,
    pub(super) subject: String,
    /// Those that have a grant: at least one.
    pub(super) groups: Vec<String>,
}

impl Person {
    /// Whether an ID token says enough. Many providers keep the rest for their user info endpoint.
    pub(super) fn is_all_in(claims: &Claims, settings: &SignOnSettings) -> bool {
        let name_claim = settings.name_claim.as_deref().unwrap_or("email");
        [settings.groups_claim(), name_claim].into_iter().all(|name| claim(claims, name).is_some())
    }

    pub(super) fn of(claims: &Claims, settings: &SignOnSettings) -> Result<Self> {
        let subject = text(claims, "sub").filter(|subject| is_fit(subject, MAX_SUBJECT_CHARS));
        let subject = subject.ok_or_else(|| refused("bad_claim", "the claim `sub` must have 1 to 255 characters"))?;
        let name = name(claims, settings.name_claim.as_deref())?;
        Ok(Self { groups: groups(claims, settings, name)?, name: name.to_owned(), subject: subject.to_owned() })
    }
}

fn name<'a>(claims: &'a Claims, chosen: Option<&str>) -> Result<&'a str> {
    // Where people can enter any address, an unverified one would let them act under another's name.
    let is_unverified = claims.get("email_verified").is_some_and(|flag| *flag == false || flag == "false");
    let usual = ["email", "preferred_username", "sub"].into_iter().skip(is_unverified.into());
    let names: Vec<&str> = chosen.map_or_else(|| usual.collect(), |name| vec![name]);
    names.iter().find_map(|name| text(claims, name).filter(|text| is_fit(text, MAX_NAME_CHARS))).ok_or_else(|| {
        let names = names.join(", ");
        refused("bad_claim", format!("the provider sent no name of 1 to 200 characters in {names}; check name_claim"))
    })
}

fn groups(claims: &Claims, settings: &SignOnSettings, person: &str) -> Result<Vec<String>> {
    let name = settings.groups_claim();
    let listed: Vec<&str> = match claim(claims, name) {
        Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(group)) => vec![group],
        Some(_) => return Err(refused("bad_claim", format!("the claim `{name}` is no list; check groups_claim"))),
        None if claims.get("_claim_names").is_some_and(|elsewhere| elsewhere.get(name).is_some()) => {
            let detail = format!("{person} has too many groups for the provider to send; have it send only Tickline's");
            return Err(refused("no_group", detail));
        }
        None => {
            let remedy = "ask to be added to one, or have the provider's client and groups_claim checked";
            return Err(refused(
                "no_group",
                format!("{person} is in no group: the claim `{name}` is missing; {remedy}"),
            ));
        }
    };
    let granted = settings.grants.iter().map(|grant| &grant.group).filter(|group| listed.contains(&group.as_str()));
    let mut granted: Vec<String> = granted.cloned().collect();
    granted.sort();
    granted.dedup();
    if granted.is_empty() {
        let own = if listed.is_empty() { "none".to_owned() } else { listed[..listed.len().min(10)].join(", ") };
        let detail =
            format!("{person} is in no group that may use Tickline; ask to be added to one. Their groups: {own}");
        return Err(refused("no_group", detail));
    }
    Ok(granted)
}

/// A name with dots is tried whole first, since some providers name their claims with URLs.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    let nested = || {
        let mut splits = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
        splits.find_map(|(outer, inner)| claim(claims.get(outer)?.as_object()?, inner))
    };
    claims.get(name).filter(|value| !value.is_null()).or_else(nested)
}

fn text<'a>(claims: &'a Claims, name: &str) -> Option<&'a str> {
    claim(claims, name)?.as_str()
}

fn is_fit(text: &str, max_chars: usize) -> bool {
    !text.trim().is_empty() && text.chars().count() <= max_chars && !text.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(keys: &Value, claims: &Value) -> String {
        let grants = ["ops", "dev", "ops"].map(|group| json!({ "group": group, "role": "viewer" }));
        let mut settings = json!({ "issuer": "https://login.test", "client_id": "t", "grants": grants });
        settings.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let mut all = Claims::from_iter([("sub".into(), json!("7")), ("groups".into(), json!(["ops"]))]);
        all.extend(claims.as_object().unwrap().clone());
        match Person::of(&all, &serde_json::from_value(settings).unwrap()) {
            Ok(person) => format!("{} in {}.", person.name, person.groups.join(" ")),
            Err(problem) => problem.detail,
        }
    }

    #[test]
    fn names_and_groups_are_read_in_the_forms_that_providers_give_them() {
        let usual = json!({});
        for (keys, claims, expected) in [
            (&usual, json!({ "email": "a@x", "preferred_username": "ada" }), "a@x in ops."),
            (&usual, json!({ "email": "a@x", "email_verified": false, "preferred_username": "ada" }), "ada in ops."),
            (&usual, json!({ "email": "a@x", "email_verified": "false" }), "7 in ops."),
            (&usual, json!({ "email": "a\nb", "preferred_username": "x".repeat(201) }), "7 in ops."),
            (&json!({ "name_claim": "upn" }), json!({ "email": "a@x", "upn": "阿达" }), "阿达 in ops."),
            (&json!({ "name_claim": "upn" }), json!({ "email": "a@x" }), "in upn; check name_claim"),
            (&usual, json!({ "groups": "dev" }), "7 in dev."),
            (&usual, json!({ "groups": ["x", "ops", 3, "dev", "ops"] }), "7 in dev ops."),
            (&json!({ "groups_claim": "https://x.test/g" }), json!({ "https://x.test/g": ["dev"] }), "7 in dev."),
            (&json!({ "groups_claim": "of.a.b.roles" }), json!({ "of": { "a.b": { "roles": ["dev"] } } }), "7 in dev."),
            (&usual, json!({ "groups": ["Ops", "/ops"] }), "Their groups: Ops, /ops"),
            (&usual, json!({ "groups": [] }), "Their groups: none"),
            (&usual, json!({ "groups": null }), "`groups` is missing"),
            (&usual, json!({ "groups": { "ops": true } }), "is no list"),
            (&usual, json!({ "groups": null, "_claim_names": { "groups": "src1" } }), "too many groups"),
            (&usual, json!({ "sub": "" }), "`sub` must have"),
        ] {
            let read = read(keys, &claims);
            assert!(read.contains(expected), "{claims}: {read}");
        }
    }
}

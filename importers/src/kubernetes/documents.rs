//! Finds the CronJobs among the objects of a YAML or JSON file.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};
use tickline_jobfile::input::Input;

use crate::draft::MAX_ENTRIES;

/// Keys and values of YAML, with aliases expanded. That is more than 32 MiB of what kubectl prints has.
const MAX_NODES: usize = 4_000_000;

#[derive(Default)]
pub(super) struct Objects {
    pub(super) cron_jobs: Vec<Value>,
    /// How many there are of each other kind.
    pub(super) others: BTreeMap<String, usize>,
}

pub(super) fn read(input: &Input) -> Result<Objects> {
    let mut objects = Objects::default();
    for document in documents(input)? {
        objects.add(document, "");
    }
    ensure!(objects.cron_jobs.len() <= MAX_ENTRIES, "{} has over {MAX_ENTRIES} CronJobs; split it", input.name);
    Ok(objects)
}

impl Objects {
    /// The API leaves the kind out of a list's items, so `implied` is the one that their list names.
    fn add(&mut self, mut value: Value, implied: &str) {
        let kind = value["kind"].as_str().unwrap_or(implied).to_owned();
        if let Some(items) = value.as_array_mut() {
            items.drain(..).for_each(|item| self.add(item, implied));
        } else if let (Some(kind), Some(items)) = (kind.strip_suffix("List"), value.get_mut("items")) {
            self.add(items.take(), kind);
        } else if kind == "CronJob" || is_mislabelled(&value) {
            normalize(&mut value);
            self.cron_jobs.push(value);
        } else if !value.is_null() {
            *self.others.entry(if kind.is_empty() { "of no kind".into() } else { kind }).or_default() += 1;
        }
    }
}

/// Whether it is a CronJob but for its kind, and so deserves more than to be counted.
fn is_mislabelled(value: &Value) -> bool {
    value["spec"]["jobTemplate"].is_object() && value["apiVersion"].as_str().is_none_or(|api| api.starts_with("batch/"))
}

/// Kubernetes takes a field that is null for absent, and the `1e+06` that Helm prints for a whole number.
fn normalize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(normalize);
        }
        Value::Number(number) => {
            if let Some(whole) = number.as_f64().and_then(|real| real.to_string().parse::<u32>().ok()) {
                *number = whole.into();
            }
        }
        _ => {}
    }
}

/// As kubectl does, it takes JSON values one after another, which is no YAML.
fn documents(input: &Input) -> Result<Vec<Value>> {
    let Input { name, text, .. } = input;
    if let Ok(values) = serde_json::Deserializer::from_str(text).into_iter().collect() {
        return Ok(values);
    }
    let options = serde_saphyr::options! {
        // The lines around a fault may be a Secret's.
        with_snippet: false,
        emit_comments: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Charts often repeat a label, and Helm installs them.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let error = match serde_saphyr::from_multiple_with_options::<Document>(text, options) {
        Ok(documents) => return Ok(documents.into_iter().map(|document| document.0).collect()),
        Err(error) => error,
    };
    let cause = error.render_with_formatter(&UserMessageFormatter);
    let line = error.location().and_then(|at| text.lines().nth(usize::try_from(at.line()).ok()?.checked_sub(1)?));
    if error.budget_breach().is_some() {
        bail!("{name} is too large or too deeply nested, with its aliases expanded ({cause}); split it");
    } else if line.is_some_and(|line| line.contains("{{")) {
        bail!("{name}: {cause}; if this is a chart's template, import the output of `helm template`");
    }
    Err(anyhow!("{name} cannot be read as YAML or JSON: {cause}"))
}

/// A document's value. Files that were joined with no `---` are refused, since all but the last would be lost.
struct Document(Value);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Root).map(Self)
    }
}

struct Root;

impl<'de> Visitor<'de> for Root {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if key == "kind" && fields.contains_key(&key) {
                let line = map.next_value::<Spanned<Value>>()?.referenced.line();
                return Err(de::Error::custom(format!(
                    "`---` is missing before the object whose kind is on line {line}"
                )));
            }
            fields.insert(key, map.next_value()?);
        }
        Ok(fields.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Value::deserialize(de::value::SeqAccessDeserializer::new(items))
    }

    /// Serde's own error would quote the text, which may be a whole file of another kind.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Value, E> {
        Err(E::custom("there is plain text in place of an object, such as `kubectl get cronjobs -o yaml` prints"))
    }
}

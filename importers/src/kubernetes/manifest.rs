//! The fields of a CronJob that an import reads. They are the same in `batch/v1` and `batch/v1beta1`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tickline_core::Time;

/// The fields that have no place of their own here.
pub(super) type Rest = BTreeMap<String, Value>;

#[derive(Deserialize)]
pub(super) struct CronJob {
    pub(super) metadata: Metadata,
    pub(super) spec: CronJobSpec,
    #[serde(default)]
    pub(super) status: Status,
}

impl CronJob {
    /// The error names the field, and never its value, which may be a secret.
    pub(super) fn read(object: &Value) -> Result<Self, String> {
        if object.get("kind").is_some_and(|kind| kind != "CronJob") {
            return Err("its kind must be spelled CronJob".into());
        }
        if let Some(version) = object["apiVersion"].as_str().filter(|version| !version.starts_with("batch/")) {
            return Err(format!("its apiVersion is {version}, and that of Kubernetes' own CronJobs is batch/v1"));
        }
        serde_path_to_error::deserialize(object).map_err(|error| {
            let (path, cause) = (error.path(), error.inner().to_string());
            match cause.rsplit_once(", expected ").map(|(_, wanted)| wanted) {
                Some("a string") => format!("{path} must be a string; put it in quotes"),
                Some("u32") => format!("{path} must be a whole number from 0 to {}, with no quotes", u32::MAX),
                Some("a sequence") => format!("{path} must be a list"),
                Some(wanted) if wanted.starts_with("struct ") => format!("{path} must be a map"),
                Some(wanted) => format!("{path} must be {wanted}"),
                None => format!("{path}: {cause}").trim_start_matches(".: ").to_owned(),
            }
        })
    }

    pub(super) fn job(&self) -> &JobSpec {
        &self.spec.job_template.spec
    }

    pub(super) fn pod(&self) -> &Pod {
        &self.job().template.spec
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) name: String,
    pub(super) creation_timestamp: Option<Time>,
    #[serde(default)]
    pub(super) labels: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) annotations: Rest,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) last_schedule_time: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CronJobSpec {
    pub(super) schedule: String,
    pub(super) time_zone: Option<String>,
    pub(super) concurrency_policy: Option<ConcurrencyPolicy>,
    pub(super) starting_deadline_seconds: Option<u32>,
    #[serde(default)]
    pub(super) suspend: bool,
    job_template: Template<JobSpec>,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum ConcurrencyPolicy {
    Allow,
    Forbid,
    Replace,
}

#[derive(Deserialize)]
struct Template<Spec> {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JobSpec {
    pub(super) active_deadline_seconds: Option<u32>,
    pub(super) backoff_limit: Option<u32>,
    pub(super) backoff_limit_per_index: Option<u32>,
    pub(super) completions: Option<u32>,
    pub(super) completion_mode: Option<CompletionMode>,
    pub(super) parallelism: Option<u32>,
    template: Template<Pod>,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum CompletionMode {
    NonIndexed,
    Indexed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pod {
    pub(super) containers: Vec<Container>,
    #[serde(default)]
    pub(super) init_containers: Vec<Container>,
    pub(super) active_deadline_seconds: Option<u32>,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

impl Pod {
    /// In the order in which they start.
    pub(super) fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    pub(super) name: String,
    pub(super) image: String,
    pub(super) command: Vec<String>,
    pub(super) args: Vec<String>,
    pub(super) working_dir: String,
    pub(super) env: Vec<Variable>,
    pub(super) env_from: Vec<Variables>,
    /// `Always` makes an init container a sidecar.
    pub(super) restart_policy: String,
    #[serde(flatten)]
    pub(super) rest: Rest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Variable {
    pub(super) name: String,
    #[serde(default)]
    pub(super) value: String,
    pub(super) value_from: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    pub(super) secret_key_ref: Option<Reference>,
    pub(super) config_map_key_ref: Option<Reference>,
    pub(super) field_ref: Option<FieldReference>,
}

/// All keys of a Secret or a ConfigMap.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Variables {
    #[serde(default)]
    pub(super) prefix: String,
    pub(super) secret_ref: Option<Reference>,
    pub(super) config_map_ref: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reference {
    pub(super) name: String,
    pub(super) key: String,
    pub(super) optional: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FieldReference {
    pub(super) field_path: String,
}

//! Turns a pod into a script that runs its containers' commands on the worker.

use std::collections::HashMap;

use super::manifest::{CompletionMode, Container, CronJob, Origin, Pod, Variable};
use crate::shell::{is_shell_name, looks_secret, shell_word};

const INDEX: &str = "JOB_COMPLETION_INDEX";

/// Why no script can do what the pod does.
pub(super) fn obstacle(pod: &Pod) -> Option<&'static str> {
    if pod.containers.len() > 1 || pod.init_containers.iter().any(|init| init.restart_policy == "Always") {
        Some("its pod has containers that run side by side")
    } else if pod.all_containers().any(|container| container.command.is_empty()) {
        Some("a container has no `command`, so only its image knows what it runs")
    } else {
        None
    }
}

/// Why a script would probably not do what the pod does.
pub(super) fn doubt(pod: &Pod) -> Option<&'static str> {
    let account = ["serviceAccountName", "serviceAccount"].into_iter().find_map(|key| pod.rest.get(key)?.as_str());
    let mounts = |container: &Container| container.rest.get("volumeMounts").is_some_and(super::is_set);
    if pod.all_containers().any(mounts) {
        Some("its pod mounts volumes")
    } else if account.is_some_and(|name| !["", "default"].contains(&name)) {
        Some("its pod has a service account")
    } else {
        (!pod.init_containers.is_empty()).then_some("its pod has init containers")
    }
}

#[derive(Default)]
pub(super) struct Script {
    pub(super) text: String,
    pub(super) notes: Vec<String>,
    /// The variables that the worker must have, each with where the pod took it from.
    pub(super) needs: Vec<(String, String)>,
}

pub(super) fn script(cron_job: &CronJob, namespace: &str) -> Script {
    let mut script = Script { text: "#!/bin/sh\nset -e\n".into(), ..Script::default() };
    if cron_job.job().completion_mode == Some(CompletionMode::Indexed) {
        script.text += &format!("export {INDEX}=\"$TICKLINE_RUN_SHARD\"\n");
    }
    let pod = cron_job.pod();
    for (index, container) in pod.all_containers().enumerate() {
        let (open, close) = if index < pod.init_containers.len() { ("(\n", ")\n") } else { ("", "") };
        script.text += open;
        Writer { script: &mut script, cron_job, namespace, container, holders: HashMap::new() }.write();
        script.text += close;
    }
    script
}

struct Writer<'a> {
    script: &'a mut Script,
    cron_job: &'a CronJob,
    namespace: &'a str,
    container: &'a Container,
    /// For each variable that is set so far, the shell's variable that holds it. An optional one has none.
    holders: HashMap<&'a str, Option<String>>,
}

impl Writer<'_> {
    fn write(mut self) {
        let Container { image, command, args, working_dir, env, env_from, .. } = self.container;
        self.script.notes.push(format!(
            "its command runs on the worker, which needs the programs and files of the image {image}; \
             to keep it in the cluster, pass --run kubectl"
        ));
        for all in env_from {
            let sources = [("Secret", &all.secret_ref), ("ConfigMap", &all.config_map_ref)];
            let prefix = if all.prefix.is_empty() { String::new() } else { format!(", after {}", all.prefix) };
            self.script.notes.extend(sources.into_iter().filter_map(|(kind, source)| {
                let name = format!("{}/{}", self.namespace, source.as_ref()?.name);
                Some(format!("give the worker each key of the {kind} {name} as a variable{prefix}"))
            }));
        }
        // A shell cannot hold a name such as `log.level`, so `env` sets it.
        let mut passed = Vec::new();
        for (index, variable @ Variable { name, value, value_from }) in env.iter().enumerate() {
            let holder = if is_shell_name(name) { name.clone() } else { format!("variable_{index}") };
            let export = if is_shell_name(name) { "export " } else { "" };
            let word = match value_from {
                Some(origin) => self.taken(variable, origin),
                None => Some(self.expanded(value)),
            };
            if value_from.is_none() && !value.is_empty() && (looks_secret(name) || has_password(value)) {
                let note = format!("{name} is copied into scripts; if it is a secret, set it on the worker instead");
                self.script.notes.push(note);
            }
            self.script.text.extend(word.as_ref().map(|word| format!("{export}{holder}={word}\n")));
            if !is_shell_name(name) {
                passed.push(format!("{}\"${holder}\"", shell_word(&format!("{name}="))));
            }
            self.holders.insert(name, word.map(|_| holder));
        }
        if !working_dir.is_empty() {
            self.script.text += &format!("cd -- {}\n", shell_word(working_dir));
        }
        if command.iter().chain(args).any(|word| looks_secret(word) || has_password(word)) {
            let note = "its command is copied into the script, and may hold a secret; set that on the worker instead";
            self.script.notes.push(note.into());
        }
        if !passed.is_empty() {
            passed.insert(0, "env --".into());
        }
        passed.extend(command.iter().chain(args).map(|word| self.expanded(word)));
        self.script.text += &format!("exec {}\n", passed.join(" "));
    }

    /// The shell's word for a variable with `valueFrom`, or `None` if it is left as the worker has it.
    fn taken(&mut self, variable: &Variable, origin: &Origin) -> Option<String> {
        let keys = [("Secret", &origin.secret_key_ref), ("ConfigMap", &origin.config_map_key_ref)];
        let key = keys.into_iter().find_map(|(kind, key)| Some((kind, key.as_ref()?)));
        let source = match (key, origin.field_ref.as_ref().map(|field| field.field_path.as_str())) {
            (Some((kind, key)), _) => format!("the key {} of the {kind} {}/{}", key.key, self.namespace, key.name),
            (_, Some("metadata.namespace")) => return Some(shell_word(self.namespace)),
            (_, Some(path)) if path.contains("batch.kubernetes.io/job-completion-index") => {
                return Some("\"$TICKLINE_RUN_SHARD\"".into());
            }
            (_, Some(path)) => format!("the pod's {path}"),
            (None, None) => "the container's resources or files".into(),
        };
        let plain = variable.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let plain = if is_shell_name(&plain) { plain } else { format!("_{plain}") };
        self.script.notes.push(format!("give the worker the variable {plain}, which was {source}"));
        self.script.needs.push((plain.clone(), source));
        match key.is_some_and(|(_, key)| key.optional) {
            true => (plain != variable.name).then(|| format!("\"${plain}\"")),
            false => Some(format!("\"${{{plain}?is not set on this worker}}\"")),
        }
    }

    /// `text` as one word of the shell. Kubernetes puts a known variable's value for `$(NAME)`, and `$` for `$$`.
    fn expanded(&self, text: &str) -> String {
        let (mut word, mut plain, mut rest) = (String::new(), String::new(), text);
        let last_bracket = text.rfind(')').map_or(usize::MAX, |at| text.len() - at);
        while let Some((before, after)) = rest.split_once('$') {
            plain += before;
            let reference = after.strip_prefix('(').filter(|inner| inner.len() >= last_bracket);
            let Some((name, after)) = reference.and_then(|inner| inner.split_once(')')) else {
                plain.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            match self.reference(name) {
                Some(value) if plain.is_empty() => word += &value,
                Some(value) => word += &(shell_word(&std::mem::take(&mut plain)) + &value),
                None => plain += &format!("$({name})"),
            }
            rest = after;
        }
        plain += rest;
        if plain.is_empty() && !word.is_empty() { word } else { word + &shell_word(&plain) }
    }

    fn reference(&self, name: &str) -> Option<String> {
        let is_index = name == INDEX && self.cron_job.job().completion_mode == Some(CompletionMode::Indexed);
        // Only the worker can tell whether the variable is one of `envFrom`'s, or an optional one that is absent.
        let if_set = || format!("\"${{{name}-\\$({name})}}\"");
        let may_be_listed = || self.container.env_from.iter().any(|all| name.starts_with(&all.prefix));
        match self.holders.get(name) {
            Some(Some(holder)) => Some(format!("\"${holder}\"")),
            Some(None) => Some(if_set()),
            None if is_index => Some(format!("\"${INDEX}\"")),
            None => (is_shell_name(name) && may_be_listed()).then(if_set),
        }
    }
}

/// Whether it has a URL with a password, or what looks like a header or a flag that carries one.
fn has_password(text: &str) -> bool {
    let hosts = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    let lower = text.to_ascii_lowercase();
    hosts.filter_map(|host| host.split_once('@')).any(|(user, _)| user.contains(':'))
        || ["password=", "token=", "secret=", "authorization:", "bearer "].iter().any(|sign| lower.contains(sign))
}

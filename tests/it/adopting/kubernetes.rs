//! `tickline import kubernetes`.

mod cluster;
mod schedules;

use serde_json::{Value, json};

use super::{Outcome, assert_has, offline, run_script};
use crate::rig::Rig;

const CHART: &str = include_str!("kubernetes/chart.yaml");

fn import(manifests: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    offline(&[&["import", "kubernetes", "-"], flags].concat(), manifests)
}

/// An hourly CronJob in the namespace `orders`, with these fields in its Job's spec and its one container.
fn cron_job(name: &str, mut job: Value, mut container: Value) -> Value {
    (container["name"], container["image"]) = ("main".into(), "busybox".into());
    job["template"] = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    let spec = json!({"schedule": "@hourly", "jobTemplate": {"spec": job}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name, "namespace": "orders"}, "spec": spec})
}

fn plain(name: &str) -> Value {
    cron_job(name, json!({}), json!({"command": ["true"]}))
}

fn pod(cron_job: &mut Value) -> &mut Value {
    &mut cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
}

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}).to_string()
}

/// These keys' values, with `|` between them and `-` for none.
fn summary(job: &toml::Value, keys: &str) -> String {
    let text = |key| job.get(key).map_or("-".into(), |value| value.as_str().map_or(value.to_string(), str::to_owned));
    keys.split(' ').map(text).collect::<Vec<_>>().join("|")
}

/// Applies an import, and gives the installation a worker for its scripts.
fn adopt(rig: &Rig, imported: &Outcome, variables: &[(&str, &str)]) -> crate::rig::Process {
    Outcome::of(rig.command(&["apply", "-"]), imported.out.as_bytes()).ok();
    let mut worker = rig.command(&["worker", "--line", "orders", "--allow-scripts"]);
    worker.envs(variables.iter().copied());
    rig.spawn(worker)
}

async fn run_now(rig: &Rig, name: &str) {
    rig.sql(&format!("INSERT INTO tickline_requests (line, action, name) VALUES ('orders', 'run', '{name}')")).await;
}

#[test]
fn cron_jobs_become_paused_jobs_with_their_zone_policy_and_deadlines() {
    let outcome = import(CHART, &[]).ok();
    let keys = "line name schedule timezone overlap expires_after timeout max_attempts backoff paused tags";
    let expected = [
        r#"shop|report|30 4 1-31/2 * 1|Europe/Berlin|skip|5m|1h30m|3|10s|true|["namespace=shop", "app=shop", "tier=2"]"#,
        r#"ops|backup|0 1 * * 1-6/2|Asia/Shanghai|replace|-|10m|-|-|true|["namespace=ops", "suspended"]"#,
    ];
    assert_eq!(outcome.jobs().iter().map(|job| summary(job, keys)).collect::<Vec<_>>(), expected);
    assert_eq!(summary(&outcome.jobs()[0], "description"), "每日报表, für Zürich");
    assert_eq!(run_script(&outcome.jobs()[0], &[("DB_PASSWORD", "given")]), "north given\n");
    assert_has(&outcome.err, &["suspended, so leave it paused", "resources is not carried over", "not: 1 Secret"]);
    assert_has(&outcome.err, &["DB_PASSWORD, which was the key password of the Secret shop/db", "has no `command`"]);
    offline(&["apply", "--check", "-"], &outcome.out).ok();
}

#[test]
fn a_secret_is_not_copied_or_the_copy_has_a_note() {
    let broken = CHART.replace("password: hunter2", "password: hunter2\n bad: [");
    let unquoted = CHART.replace("swordfish", "4711471147");
    for (manifests, flags) in [(CHART, &[][..]), (CHART, &["--run", "command"]), (&broken, &[]), (&unquoted, &[])] {
        let Outcome { out, err, .. } = import(manifests, flags);
        assert!(["hunter2", "swordfish", "4711471147"].iter().all(|secret| !format!("{out}{err}").contains(secret)));
    }
    assert!(!import("hunter2 is all that this file says", &[]).refused().contains("hunter2"));
    let env = json!([{"name": "API_KEY", "value": "a"}, {"name": "DB", "value": "mysql://app:b@db/shop"}]);
    let copying = cron_job("a", json!({}), json!({"command": ["load", "--password", "c"], "env": env}));
    let notes = ["API_KEY is copied", "DB is copied", "may hold a secret"];
    assert_has(&import(copying.to_string(), &[]).ok().err, &notes);
}

#[test]
fn a_variable_that_stands_for_two_secrets_on_one_line_has_a_note() {
    let reading = |name: &str| {
        let env = json!([{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": "k"}}}]);
        cron_job(name, json!({}), json!({"command": ["true"], "env": env}))
    };
    let notes = import(list([reading("a"), reading("b")]), &[]).ok().err;
    assert_has(&notes, &["PASSWORD already stands for the key k of the Secret orders/a"]);
}

#[test]
fn a_script_gives_its_command_the_words_the_variables_and_the_folder_that_the_container_had() {
    let secret = |optional| json!({"secretKeyRef": {"name": "s", "key": "k", "optional": optional}});
    let env = json!([
        {"name": "A", "value": "it's $HOME `a`\n"},
        {"name": "B", "value": "<$(A)|$(LATER)|$$(A)|$$$(A)>"},
        {"name": "LATER"},
        {"name": "log.level", "value": "info"},
        {"name": "SPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        {"name": "NEEDED", "valueFrom": secret(false)},
        {"name": "MAYBE", "valueFrom": secret(true)},
    ]);
    let args = ["$(B)", "", "$(log.level)$(SPACE)", "$(NEEDED) $(MAYBE)", "$(date) * $ $(", "$(X_A) $(X_B)"];
    let all = json!([{"prefix": "X_", "configMapRef": {"name": "c"}}]);
    let words = json!({"command": ["printf", "[%s]"], "args": args, "env": env, "envFrom": all});
    let mut steps = cron_job("steps", json!({}), json!({"command": ["printenv", "log.level"], "env": env}));
    pod(&mut steps)["initContainers"] = json!([{"command": ["pwd"], "workingDir": "/usr"}]);
    let jobs = import(list([cron_job("words", json!({}), words), steps]), &["--run", "command"]).ok().jobs();

    let given = [("NEEDED", "a  b"), ("X_A", "'c'")];
    let expected = "[<it's $HOME `a`\n|$(LATER)|$(A)|$it's $HOME `a`\n>][][infoorders][a  b $(MAYBE)]\
                    [$(date) * $ $(]['c' $(X_B)]";
    assert_eq!(run_script(&jobs[0], &given), expected);
    assert_eq!(run_script(&jobs[1], &given), "/usr\ninfo\n");
    let lacking = Outcome::of(std::process::Command::new("sh"), jobs[0]["script"].as_str().unwrap().as_bytes());
    assert_has(&lacking.refused(), &["NEEDED: is not set on this worker"]);
}

#[test]
fn a_pod_that_is_more_than_a_command_stays_in_the_cluster_unless_the_flag_says_otherwise() {
    let with = |name, field: &str, value| {
        let mut cron_job = plain(name);
        pod(&mut cron_job)[field] = value;
        cron_job
    };
    let manifests = list([
        plain("plain"),
        cron_job("volume", json!({}), json!({"command": ["true"], "volumeMounts": [{"name": "v", "mountPath": "/v"}]})),
        with("account", "serviceAccountName", json!("pruner")),
        with("init", "initContainers", json!([{"command": ["true"]}])),
        with("sidecar", "initContainers", json!([{"command": ["proxy"], "restartPolicy": "Always"}])),
        with("pair", "containers", json!([{"command": ["a"]}, {"command": ["b"]}])),
        cron_job("entry-point", json!({}), json!({"args": ["a"]})),
    ]);
    let in_cluster = |flags| {
        let jobs = import(&manifests, flags).ok().jobs();
        jobs.iter().map(|job| summary(job, "script").contains("kubectl")).collect::<Vec<_>>()
    };
    assert_eq!(in_cluster(&[]), [false, true, true, true, true, true, true]);
    assert_eq!(in_cluster(&["--run", "kubectl"]), [true; 7]);
    assert_eq!(in_cluster(&["--run", "command"]), [false; 4]);
    assert_has(&import(&manifests, &["--run", "command"]).err, &["volumeMounts is not carried", "3 left out"]);
}

#[test]
fn cron_jobs_give_the_same_file_in_every_form_that_kubectl_takes_or_prints() {
    let (a, b) = (plain("a"), plain("b"));
    let clean = import(list([a.clone(), b.clone()]), &[]).ok().out;
    let bare = |object: &Value| json!({"metadata": object["metadata"], "spec": object["spec"]});
    for saved in [
        format!("{a:#}\n{b:#}\n"),
        format!("[{a}, {b}]"),
        format!("---\n{a}\n...\n---\n# nothing\n---\n{b}\n---\nkind: ConfigMap\ndata: {{8080: x, n: .inf, n: ~}}\n"),
        format!("kind: List\nitems:\n- &a {a}\n- <<: *a\n  metadata: {}", b["metadata"]),
        json!({"kind": "CronJobList", "items": [bare(&a), bare(&b)]}).to_string(),
    ] {
        assert_eq!(import(&saved, &[]).ok().out, clean, "{saved}");
    }
    let clean = import(CHART, &[]).ok().out;
    let utf_16: Vec<u8> = format!("\u{feff}{CHART}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let repeated = CHART.replace("    app: shop\n", "    app: old\n    app: shop\n").replace("5400", "5.4e+03");
    for saved in [utf_16, format!("\u{feff}{}", CHART.replace('\n', "\r\n")).into(), repeated.into()] {
        assert_eq!(import(saved, &[]).ok().out, clean);
    }
}

#[test]
fn lines_names_and_zones_follow_the_flags() {
    let (mut nowhere, mut elsewhere) = (plain("a"), plain("a"));
    (nowhere["metadata"]["namespace"], elsewhere["metadata"]["namespace"]) = (Value::Null, "crm".into());
    (elsewhere["spec"]["timeZone"], elsewhere["spec"]["schedule"]) = ("Asia/Tokyo".into(), "TZ=Iceland @daily".into());
    let manifests = list([nowhere, elsewhere]);
    let places =
        |outcome: &Outcome| Vec::from_iter(outcome.jobs().iter().map(|job| summary(job, "line name timezone")));

    let outcome = import(&manifests, &[]).ok();
    assert_eq!(places(&outcome), ["default|a|UTC", "crm|a|Iceland"]);
    assert_has(&outcome.err, &["pass --namespace", "pass --timezone", "wins over its timeZone"]);
    let outcome = import(&manifests, &["--line", "ops", "--namespace", "web", "--timezone", "Asia/Dubai"]).ok();
    assert_eq!(places(&outcome), ["ops|web.a|Asia/Dubai", "ops|crm.a|Iceland"]);
    assert_has(&outcome.out, &[r#"managed_by = "kubernetes:ops""#]);
}

#[test]
fn an_interval_keeps_its_phase_and_a_day_that_never_comes_leaves_a_job_to_run_on_request() {
    let (mut every, mut never) = (plain("every"), plain("never"));
    (every["spec"]["schedule"], never["spec"]["schedule"]) = ("@every 1.5h".into(), "0 0 31 2 *".into());
    every["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
    every["status"] = json!({"lastScheduleTime": "2026-03-04T05:06:07Z"});
    let jobs = import(list([every, never]), &[]).ok().jobs();
    assert_eq!(summary(&jobs[0], "schedule"), "@every 1h30m");
    assert_eq!(jobs[0]["starts_at"].as_datetime().unwrap().to_string(), "2026-03-04T05:06:07Z");
    assert_eq!(summary(&jobs[1], "name schedule"), "never|-");
}

#[test]
fn a_faulty_cron_job_is_left_out_with_its_cause_and_costs_no_other() {
    let cases = [
        ("/spec/schedule", json!("0 0 * * 7"), "the day-of-week field takes values from 0 to 6"),
        ("/spec/schedule", json!("0 0 0 * * *"), "it has 6 fields"),
        ("/spec/schedule", json!("TZ=UTC"), "it has 1 fields"),
        ("/spec/schedule", json!("TZ=Berlin @daily"), "did you mean `Europe/Berlin`"),
        ("/spec/schedule", Value::Null, "spec: missing field `schedule`"),
        ("/spec/jobTemplate/spec/template/spec/containers", json!([]), "has no container"),
        ("/spec/jobTemplate/spec/template/spec/containers/0/command", json!("ls"), "command must be a list"),
        ("/spec/jobTemplate/spec/template/spec/containers/0/command/0", json!(1), "put it in quotes"),
        ("/spec/jobTemplate/spec/template/spec/containers/0/command/0", json!("x".repeat(70_000)), "script"),
        ("/metadata/name", json!("it's"), "Kubernetes refuses its name"),
        ("/metadata/name", json!("good"), "again further down"),
        ("/apiVersion", json!("apps.example.com/v1"), "its apiVersion is"),
        ("/kind", json!("Cronjob"), "must be spelled CronJob"),
    ];
    for (pointer, value, cause) in cases {
        let mut faulty = plain("faulty");
        *faulty.pointer_mut(pointer).unwrap() = value;
        assert_has(&import(list([faulty, plain("good")]), &[]).ok().err, &[cause, "1 imported", "1 left out"]);
    }
    assert_has(&import(CHART.replace("Forbid", "forbid"), &[]).ok().err, &["concurrencyPolicy must be one of `Allow`"]);
    assert_has(&import(CHART.replace("timeZone", "timezone"), &[]).ok().err, &["spec.timezone is no field"]);
}

#[test]
fn a_file_that_is_no_manifest_or_past_a_limit_is_refused_with_a_remedy() {
    let doubling: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for (text, parts) in [
        (CHART.replace("---\n", ""), &["`---` is missing", "line 11"][..]),
        (CHART.replace("  name: report\n", "{{- if .Values.on }}\n"), &["helm template"]),
        ("spec:\n  schedule: */5 * * * *\n".into(), &["<stdin>", "line 2"]),
        ("kind: Service\n".into(), &["1 Service", "has no jobs"]),
        (String::new(), &["has no jobs"]),
        (format!("a0: &a0 x\n{doubling}"), &["aliases expanded"]),
        (r#"{"kind": "CronJob"}"#.repeat(100_001), &["over 100000 CronJobs"]),
        (" ".repeat((32 << 20) + 1), &["larger than 32 MiB"]),
    ] {
        assert_has(&import(text, &[]).refused(), parts);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn imported_commands_run_with_their_indexes_their_parallelism_and_their_deadline() {
    let rig = Rig::new().await;
    let alone = "mkdir turn && echo $(JOB_COMPLETION_INDEX)$JOB_COMPLETION_INDEX >>indexes && sleep 0.2 && rmdir turn";
    let indexed = json!({"completions": 3, "completionMode": "Indexed", "backoffLimit": 0});
    let manifests = list([
        cron_job("indexed", indexed, json!({"command": ["sh", "-c", alone]})),
        cron_job("slow", json!({"activeDeadlineSeconds": 1, "backoffLimit": 0}), json!({"command": ["sleep", "600"]})),
    ]);
    let _processes = (rig.serve(&[]), adopt(&rig, &import(manifests, &[]).ok(), &[]));
    run_now(&rig, "indexed").await;
    run_now(&rig, "slow").await;
    let ends = "SELECT name, state, reason FROM tickline_run_history WHERE parent_key IS NULL ORDER BY name";
    rig.until(ends, "indexed succeeded NULL, slow failed timed_out").await;
    let indexes = std::fs::read_to_string(rig.dir.path().join("indexes")).unwrap();
    assert_eq!(std::collections::BTreeSet::from_iter(indexes.lines()), ["00", "11", "22"].into());
}

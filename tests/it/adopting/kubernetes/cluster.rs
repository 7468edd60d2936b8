//! `--run kubectl` on a real API server and Job controller. No pod runs: the test reports their ends, as a kubelet would.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tickline_devstack::free_port;
use tickline_devstack::testing::eventually;

use super::{Outcome, adopt, assert_has, cron_job, import, list, run_now};
use crate::rig::{PATIENCE, Process, Rig};

const PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"];

/// The folder of Kubernetes' programs, which micromamba fetches once.
fn programs() -> PathBuf {
    let prefix = super::super::cache().join(PACKAGES[0].replace('=', "-"));
    let complete = prefix.join(".complete");
    if !complete.exists() {
        let mut micromamba = Command::new(std::env::var_os("MAMBA_EXE").unwrap_or("micromamba".into()));
        micromamba.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        micromamba.arg(&prefix).args(PACKAGES);
        let _half_made = std::fs::remove_dir_all(&prefix);
        Outcome::of(micromamba, b"").ok();
        std::fs::write(complete, "").unwrap();
    }
    prefix.join("bin")
}

struct Cluster {
    programs: PathBuf,
    dir: PathBuf,
    servers: Vec<Process>,
}

impl Cluster {
    /// Writes the kubeconfigs `admin` and `worker`. The second is the service account `orders/tickline-worker`.
    async fn start(dir: &Path) -> Self {
        let mut cluster = Self { programs: programs(), dir: dir.to_owned(), servers: Vec::new() };
        let [etcd, peer, api] = [(); 3].map(|()| free_port().unwrap());
        let mut tokens = String::new();
        for (name, user) in
            [("admin", "admin,1,system:masters"), ("worker", "system:serviceaccount:orders:tickline-worker,2")]
        {
            let token = format!("{:x}", rand::random::<u128>());
            tokens += &format!("{token},{user}\n");
            let server =
                json!({"server": format!("https://127.0.0.1:{api}"), "certificate-authority": "apiserver.crt"});
            let config = json!({
                "clusters": [{"name": "own", "cluster": server}],
                "users": [{"name": "own", "user": {"token": token}}],
                "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
                "current-context": "own",
            });
            std::fs::write(dir.join(name), config.to_string()).unwrap();
        }
        std::fs::write(dir.join("tokens"), tokens).unwrap();
        let mut openssl = Command::new("openssl");
        openssl.args(["genrsa", "-out"]).arg(dir.join("accounts.key"));
        Outcome::of(openssl, b"").ok();

        let (etcd, peer) = (format!("http://127.0.0.1:{etcd}"), format!("http://127.0.0.1:{peer}"));
        cluster.serve(&format!(
            "etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer} \
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        ));
        cluster.serve(&format!(
            "kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={api} --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC \
             --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount \
             --service-account-issuer=own --service-account-key-file=accounts.key \
             --service-account-signing-key-file=accounts.key"
        ));
        let is_ready = async || cluster.kubectl("get --raw /readyz", "").is_ok.then_some(());
        eventually("the API server", PATIENCE, is_ready).await;
        cluster.serve(
            "kube-controller-manager --kubeconfig=admin --secure-port=0 --leader-elect=false \
             --controllers=job,cronjob,garbagecollector",
        );
        cluster
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(self.programs.join(words.next().unwrap()));
        command.args(words).current_dir(&self.dir);
        command
    }

    fn serve(&mut self, line: &str) {
        self.servers.push(Process::spawn(self.command(line), self.dir.join(format!("server-{}", self.servers.len()))));
    }

    fn kubectl(&self, args: &str, input: &str) -> Outcome {
        let command = self.command(&format!("kubectl --kubeconfig=admin --cache-dir=cache --namespace=orders {args}"));
        Outcome::of(command, input.as_bytes())
    }

    /// Waits for a pod of this CronJob that has not ended, and gives its name.
    async fn pod(&self, name: &str) -> String {
        let pending = || self.kubectl("get pods --field-selector=status.phase=Pending --output=name", "").ok().out;
        let own = async || pending().lines().find(|pod| pod.starts_with(&format!("pod/{name}-"))).map(str::to_owned);
        eventually(&format!("a pod of {name}"), PATIENCE, own).await
    }

    fn end(&self, pod: &str, phase: &str) {
        let status = json!({"status": {"phase": phase}});
        self.kubectl(&format!("patch {pod} --subresource=status --type=merge --patch={status}"), "").ok();
    }

    fn jobs(&self, name: &str) -> usize {
        self.kubectl("get jobs --output=name", "").ok().out.matches(&format!("/{name}-")).count()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_in_the_cluster_ends_its_run_and_is_deleted_by_a_cancel_and_found_again_by_another_delivery() {
    let rig = Rig::new().await;
    let cluster = Cluster::start(rig.dir.path()).await;
    cluster.kubectl("create namespace orders", "").ok();
    let manual = include_str!("../../../../docs/cronjobs.md");
    let rights = manual.split("```").find(|block| block.contains("kind: RoleBinding")).unwrap();
    cluster.kubectl("apply --filename=-", rights.strip_prefix("yaml").unwrap()).ok();
    let manifests = ["good", "bad", "long"].map(|name| {
        let mut cron_job = cron_job(name, json!({"backoffLimit": 0, "ttlSecondsAfterFinished": 0}), json!({}));
        cron_job["spec"]["suspend"] = true.into();
        (cron_job["spec"]["successfulJobsHistoryLimit"], cron_job["spec"]["failedJobsHistoryLimit"]) =
            (0.into(), 0.into());
        cron_job
    });
    cluster.kubectl("apply --filename=-", &list(manifests)).ok();

    let printed = |form| cluster.kubectl(&format!("get cronjobs --show-managed-fields --output={form}"), "").ok().out;
    let imported = import(printed("yaml"), &[]).ok();
    assert_eq!(import(printed("json"), &[]).ok().out, imported.out);
    let path = format!("{}:{}", cluster.programs.display(), std::env::var("PATH").unwrap());
    let variables = [("PATH", path.as_str()), ("KUBECONFIG", "worker"), ("KUBECACHEDIR", "cache")];
    let _processes = (rig.serve(&[]), adopt(&rig, &imported, &variables));
    let of = |columns: &str, name: &str| format!("SELECT {columns} FROM tickline_run_history WHERE name = '{name}'");
    let request = async |action: &str, name: &str| {
        let key = rig.value(&of("run_key", name)).await;
        Outcome::of(rig.command(&["run", action, &key]), b"").ok();
    };
    for name in ["good", "bad", "long"] {
        run_now(&rig, name).await;
    }

    cluster.end(&cluster.pod("good").await, "Succeeded");
    cluster.end(&cluster.pod("bad").await, "Failed");
    cluster.pod("long").await;
    request("cancel", "long").await;
    rig.until(&of("state", "good"), "succeeded").await;
    rig.until(&of("state", "bad"), "failed").await;
    assert_has(&rig.value(&of("error", "bad")).await, &["failed: Job has reached the specified backoff limit"]);
    request("retry", "bad").await;
    cluster.end(&cluster.pod("bad").await, "Succeeded");
    rig.until(&of("state", "bad"), "succeeded").await;
    rig.until(&of("state", "long"), "cancelled").await;
    eventually("the Job to go", PATIENCE, async || (cluster.jobs("long") == 0).then_some(())).await;

    // As when the worker's machine died before it could report.
    let good = imported.jobs().into_iter().find(|job| job["name"].as_str() == Some("good")).unwrap();
    let mut again = Command::new("sh");
    again.args(["-c", good["script"].as_str().unwrap()]).current_dir(rig.dir.path()).envs(variables);
    again.env("TICKLINE_RUN_KEY", rig.value(&of("run_key", "good")).await);
    assert!(!Outcome::of(again, b"").ok().out.contains("created"));
    assert_eq!(cluster.jobs("good"), 1);
}

//! An admin role with sign-on, and its provider. One is at `127.0.0.1` and the other at `localhost`, so that a browser
//! takes them for two sites.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use reqwest::{Certificate, Client, Url, redirect};
use tickline_devstack::free_port;

use crate::operate::address;
use crate::rig::{Process, Rig};

pub(super) const SECRET: &str = "only for+this/test";
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oidc");
const GRANTS: &str = r#"grants = [
    { group = "platform", role = "admin" },
    { group = "key-keepers", role = "admin", create_tokens = true },
    { group = "billing-team", role = "operator", lines = ["billing"] },
    { group = "billing-admins", role = "admin", lines = ["billing"] },
    { group = "reports-team", role = "operator", lines = ["reports"] },
    { group = "support", role = "viewer", payloads = false },
]"#;

static LIBRARIES: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(format!("{FOLDER}/dependencies")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

pub(super) struct Site {
    pub(super) server: Option<Process>,
    pub(super) provider: Option<Process>,
    pub(super) home: Url,
    pub(super) issuer: String,
    provider_port: u16,
    pub(super) rig: Rig,
}

impl Site {
    /// With nothing running. If `scheme` is `https`, both servers have a certificate of a private authority.
    pub(super) async fn new(scheme: &str) -> Self {
        let (rig, provider_port) = (Rig::new().await, free_port().unwrap());
        if scheme == "https" {
            make_certificate(rig.dir.path());
        }
        let home = Url::parse(&format!("{scheme}://127.0.0.1:{}", free_port().unwrap())).unwrap();
        let issuer = format!("{scheme}://localhost:{provider_port}");
        Self { server: None, provider: None, home, issuer, provider_port, rig }
    }

    pub(super) async fn start(scheme: &str) -> Self {
        let mut site = Self::new(scheme).await;
        site.start_provider().await;
        site.start_server(|settings| settings).await;
        site
    }

    pub(super) async fn start_provider(&mut self) {
        self.provider = None;
        let mut command = Command::new("node");
        command.arg(format!("{FOLDER}/provider.js")).env("NODE_PATH", &*LIBRARIES).current_dir(self.rig.dir.path());
        command.args([self.provider_port.to_string(), format!("{}auth/callback", self.home)]);
        command.args(if self.is_secure() { &["cert.pem", "key.pem"][..] } else { &[] });
        self.provider.insert(self.rig.spawn(command)).says("providing at").await;
    }

    /// Replaces the server, by one with the usual settings as `change` leaves them.
    pub(super) async fn start_server(&mut self, change: impl FnOnce(String) -> String) {
        self.server = None;
        self.server = Some(self.serve(self.home.authority(), change).await.0);
    }

    /// A server at any address, and that address.
    pub(super) async fn serve(&self, listen: &str, change: impl FnOnce(String) -> String) -> (Process, Url) {
        let (tls, ca) = if self.is_secure() {
            ("tls_cert = 'cert.pem'\ntls_key = 'key.pem'", "ca_file = 'ca.pem'")
        } else {
            ("", "")
        };
        let (home, issuer) = (&self.home, &self.issuer);
        let settings = format!(
            "public_url = '{home}'\n{tls}\n[oidc]\nissuer = '{issuer}'\nclient_id = 'tickline'\n{ca}\n{GRANTS}\n"
        );
        std::fs::write(self.rig.dir.path().join("t.toml"), change(settings)).unwrap();
        std::fs::write(self.rig.dir.path().join("secret"), format!("{SECRET}\n")).unwrap();
        let mut command = self.rig.command(&["serve", "--role", "admin", "--config", "t.toml", "--listen", listen]);
        command.env("TICKLINE_OIDC_CLIENT_SECRET_FILE", "secret").env("TICKLINE_LOG", "debug");
        let server = self.rig.spawn(command);
        let url = Url::parse(&format!("{}://{}", home.scheme(), address(&server).await)).unwrap();
        (server, url)
    }

    pub(super) fn server(&self) -> &Process {
        self.server.as_ref().unwrap()
    }

    pub(super) fn client(&self) -> Client {
        client(self.rig.dir.path())
    }

    /// `tickline ARGS` on a person's own machine, which knows no database.
    pub(super) fn laptop(&self, args: &[&str]) -> Command {
        let mut command = self.rig.command(args);
        command.env_remove("TICKLINE_DATABASE_URL").env_remove("TICKLINE_KAFKA_BROKERS");
        command.env("XDG_CONFIG_HOME", self.rig.dir.path());
        command.envs(self.is_secure().then_some(("TICKLINE_SERVER_CA", "ca.pem")));
        command
    }

    /// Starts `tickline login`, and returns the address that it prints.
    pub(super) async fn login(&self) -> (Process, String) {
        let login = self.rig.spawn(self.laptop(&["login", "--server", self.home.as_str()]));
        let address = login.says(&self.issuer).await.trim().to_owned();
        (login, address)
    }

    /// Gives the lines `billing` and `reports` a job each, called `nightly`.
    pub(super) async fn add_jobs(&self) {
        let jobs = r#"INSERT INTO tickline_jobs (line, name, handler, schedule, payload)
            VALUES ('billing', 'nightly', 'h', '@daily', '"of billing"'), ('reports', 'nightly', 'h', '@daily', '"of reports"')"#;
        self.rig.sql(jobs).await;
    }

    fn is_secure(&self) -> bool {
        self.home.scheme() == "https"
    }
}

/// It trusts the `ca.pem` in `dir`, follows no redirect, and makes a connection for each call.
pub(super) fn client(dir: &Path) -> Client {
    let authorities = Certificate::from_pem_bundle(&std::fs::read(dir.join("ca.pem")).unwrap_or_default()).unwrap();
    let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).pool_max_idle_per_host(0);
    client.tls_certs_merge(authorities).build().unwrap()
}

/// Writes a new authority's `ca.pem`, a `cert.pem` that needs the intermediate in it, and a `key.pem` that is not PKCS#8.
pub(super) fn make_certificate(dir: &Path) {
    let make = "set -e
        new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=root -keyout ca.key -out ca.pem
        $new -subj /CN=middle -keyout middle.key -out middle.pem -CA ca.pem -CAkey ca.key
        $new -subj /CN=own -keyout own.key -out own.pem -CA middle.pem -CAkey middle.key \
            -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=CA:FALSE
        cat own.pem middle.pem > cert.pem
        openssl pkey -traditional -in own.key -out key.pem";
    let output = Command::new("sh").args(["-c", make]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The exit code, and all that it printed.
pub(super) async fn ran(command: Command) -> (i32, String) {
    let output = tokio::process::Command::from(command).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
pub(super) fn expect((code, output): (i32, String), wanted: i32, words: &str) {
    assert!(code == wanted && output.contains(words), "exit code {code}: {output}");
}

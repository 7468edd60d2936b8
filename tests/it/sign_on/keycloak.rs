//! Both flows against Keycloak, set up as docs/sign-on.md says.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tickline_devstack::testing::eventually;

use super::site::{SECRET, Site, expect, ran};
use crate::browser::Browser;
use crate::rig::Process;

/// It compiles parts of itself at its first start.
const TIME_TO_START: Duration = Duration::from_secs(900);

/// Its start script has children.
struct Keycloak(Process);

impl Drop for Keycloak {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
    }
}

fn realm(site: &Site) -> Value {
    let user = |name: &str, groups: &[&str]| {
        json!({
            "username": name, "enabled": true, "firstName": name, "lastName": "Test", "groups": groups,
            "email": format!("{name}@example.com"), "emailVerified": true,
            "credentials": [{ "type": "password", "value": "test" }],
        })
    };
    json!({
        "realm": "staff",
        "enabled": true,
        "groups": [{ "name": "billing-team" }],
        "users": [user("bea", &["billing-team"]), user("nobody", &[])],
        "clients": [{
            "clientId": "tickline",
            "secret": SECRET,
            "redirectUris": [format!("{}auth/callback", site.home)],
            "attributes": { "oauth2.device.authorization.grant.enabled": "true", "pkce.code.challenge.method": "S256" },
            "protocolMappers": [{
                "name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper",
                "config": { "claim.name": "groups", "full.path": "false", "id.token.claim": "true" },
            }],
        }],
    })
}

async fn start(site: &Site) -> Keycloak {
    let archive = std::env::var("TICKLINE_TEST_KEYCLOAK").expect("scripts/test-on-keycloak sets it");
    let dir = site.rig.dir.path();
    std::fs::write(dir.join("staff-realm.json"), realm(site).to_string()).unwrap();
    let script = r#"mkdir -p keycloak/data/import && tar -xzf "$0" -C keycloak --strip-components 1 &&
        mv staff-realm.json keycloak/data/import &&
        exec keycloak/bin/kc.sh start-dev --import-realm --http-host 127.0.0.1 --http-port "$1""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, &archive, site.issuer.rsplit(':').next().unwrap()]).current_dir(dir).process_group(0);
    command.env("JAVA_OPTS_APPEND", "-XX:TieredStopAtLevel=1");
    let keycloak = Keycloak(site.rig.spawn(command));
    let discovery = format!("{}/realms/staff/.well-known/openid-configuration", site.issuer);
    let client = site.client();
    eventually("Keycloak", TIME_TO_START, async || client.get(&discovery).send().await.ok()?.error_for_status().ok())
        .await;
    keycloak
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Keycloak, which scripts/test-on-keycloak fetches"]
async fn people_sign_in_from_the_console_and_the_command_line() {
    let mut site = Site::new("http").await;
    let _keycloak = start(&site).await;
    site.issuer += "/realms/staff";
    site.start_server(|settings| settings).await;
    site.add_jobs().await;
    let sign_in = async |name: &str| {
        let browser = Browser::start(&site.rig).await;
        browser.open(site.home.as_str()).await;
        browser.press("Sign in").await;
        browser.type_into("//input[@id='username']", name).await;
        browser.type_into("//input[@id='password']", "test\n").await;
        browser
    };
    sign_in("nobody").await.shows("nobody@example.com is in no group").await;
    let browser = sign_in("bea").await;
    browser.has("//footer[contains(., 'bea@example.com')][contains(., 'operator of billing')]").await;

    let (mut login, address) = site.login().await;
    browser.open(&address).await;
    browser.click("//*[@name='accept']").await;
    assert!(login.exit().await.success());
    expect(ran(site.laptop(&["job", "pause", "billing/nightly"])).await, 0, "");
    expect(ran(site.laptop(&["job", "changes", "billing/nightly"])).await, 0, "user:bea@example.com");
    expect(ran(site.laptop(&["job", "pause", "reports/nightly"])).await, 8, "no role on line reports");
}

//! `tickline login`, and the commands that follow it.

use serde_json::{Value, json};

use super::agent::Agent;
use super::site::{SECRET, Site, expect, ran};

/// The exit code and the output of a `tickline login` that `name` confirms.
async fn login(site: &Site, name: &str) -> (i32, String) {
    let (mut login, address) = site.login().await;
    Agent::new(site).confirm(&address, name).await;
    (login.exit().await.code().unwrap(), login.output())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_outlasts_a_restart_gives_commands_the_persons_rights_and_ends_with_logout() {
    let mut site = Site::start("https").await;
    site.add_jobs().await;
    let (mut waiting, address) = site.login().await;
    site.provider.as_ref().unwrap().says("asked before the code was confirmed").await;
    site.server = None;
    waiting.says("still trying").await;
    site.start_server(|settings| settings).await;
    Agent::new(&site).confirm(&address, "bea").await;
    assert!(waiting.exit().await.success());
    waiting.says("viewer of all lines, without payloads; operator of billing").await;

    let run = async |line: &str| ran(site.laptop(&line.split(' ').collect::<Vec<_>>())).await;
    expect(run("job pause billing/nightly").await, 0, "");
    expect(run("job pause reports/nightly").await, 8, "the operator role on line reports, and yours is viewer");
    expect(run("job changes billing/nightly").await, 0, "user:bea@example.com");
    expect(run("session list").await, 8, "admin");
    for (line, code, words) in [("billing", 0, "billing/filed"), ("reports", 8, "yours is viewer")] {
        let file = format!("[[job]]\nline = '{line}'\nname = 'filed'\nhandler = 'h'\n");
        std::fs::write(site.rig.dir.path().join("jobs.toml"), file).unwrap();
        expect(run("apply jobs.toml").await, code, words);
    }
    let (_, exported) = run("export").await;
    assert!(exported.contains("reports") && !exported.contains("of reports"), "{exported}");

    // A second login ends the session that it replaces.
    expect(login(&site, "ada").await, 0, "admin of all lines");
    assert_eq!(site.rig.value("SELECT name, client FROM tickline_sessions").await, "ada@example.com cli");
    expect(run("session list").await, 0, "ada@example.com");
    let kept = std::fs::read_to_string(site.rig.dir.path().join("tickline/logins.toml")).unwrap();
    let token = kept.split('"').find(|part| part.starts_with("tkl_s_")).unwrap();
    let stored = site.rig.value(&format!("SELECT hash = SHA2('{token}', 256) FROM tickline_sessions")).await;
    assert_eq!(stored, "1");
    expect(run("logout").await, 0, "Signed out");
    expect(run(&format!("job list --server {} --token {token}", site.home)).await, 7, "");
    let log = site.server().output();
    assert!(![token, SECRET, "eyJ"].iter().any(|secret| log.contains(secret)), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_is_refused_as_the_console_is_and_may_have_a_public_client_of_its_own() {
    let mut site = Site::new("http").await;
    site.start_provider().await;
    site.start_server(|settings| settings + "device_client_id = 'tickline-cli'").await;
    let refused = async |name: &str, words: &str| expect(login(&site, name).await, 8, words);
    tokio::join!(
        refused("wrong-issuer", "wrong issuer"),
        refused("wrong-audience", "wrong audience"),
        refused("wrong-signature", "wrong signature"),
        refused("expired", "has expired"),
        refused("no-group", "in no group"),
        refused("declines", "access_denied"),
    );
    let mut agent = Agent::new(&site);
    let (_, mut begun) = agent.call("POST auth/device", Value::Null).await;
    begun["device_code"] = json!("never issued");
    assert_eq!(agent.call("POST auth/device/session", begun).await.1["code"], "not_granted");
    assert_eq!(site.rig.value("SELECT COUNT(*) FROM tickline_sessions").await, "0");
    assert!(!site.rig.dir.path().join("tickline/logins.toml").exists());
    expect(login(&site, "signed-again").await, 0, "Signed in");

    site.start_server(|_| String::new()).await;
    expect(ran(site.laptop(&["login"])).await, 3, "this server has no sign-on");
}

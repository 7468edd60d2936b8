//! Headless Chromium, driven through chromedriver's WebDriver protocol. Elements are named by XPath.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use base64::Engine;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::rig::{PATIENCE, Process, Rig};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --window-size=1360,1000";

pub(crate) struct Browser {
    driver: Process,
    client: reqwest::Client,
    session: String,
}

impl Browser {
    pub(crate) async fn start(rig: &Rig) -> Self {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TZ", "Asia/Shanghai").env("TMPDIR", rig.dir.path());
        // Its own group, so that the browser ends with it.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let driver = rig.spawn(command);
        let started = driver.says("started successfully on port").await;
        let session = format!("http://127.0.0.1:{}/session", started.rsplit(' ').next().unwrap().trim_end_matches('.'));
        let mut browser = Self { driver, client: reqwest::Client::builder().no_proxy().build().unwrap(), session };
        // Chromium has no sandbox for root, and will not start as root without being told so.
        let flags: Vec<&str> =
            FLAGS.split_whitespace().chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).collect();
        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
            // The tests make their own authorities.
            "acceptInsecureCerts": true,
        });
        let made = browser.send("", json!({ "capabilities": { "alwaysMatch": wanted } })).await.unwrap();
        browser.session = format!("{}/{}", browser.session, made["sessionId"].as_str().unwrap());
        browser
    }

    pub(crate) async fn open(&self, url: &str) {
        self.send("/url", json!({ "url": url })).await.unwrap();
    }

    pub(crate) async fn script(&self, script: &str) -> Value {
        self.send("/execute/sync", json!({ "script": script, "args": [] })).await.unwrap()
    }

    /// Those of the page that is open.
    pub(crate) async fn forget_cookies(&self) {
        self.client.delete(format!("{}/cookie", self.session)).send().await.unwrap().error_for_status().unwrap();
    }

    /// Waits for an element.
    pub(crate) async fn has(&self, xpath: &str) {
        self.act(xpath, None).await;
    }

    /// Waits until the page's text holds `text`, which has no apostrophe.
    pub(crate) async fn shows(&self, text: &str) {
        self.has(&format!("//*[@id='app'][contains(., '{text}')]")).await;
    }

    pub(crate) async fn click(&self, xpath: &str) {
        self.act(xpath, Some(("click", json!({})))).await;
    }

    pub(crate) async fn press(&self, label: &str) {
        self.click(&format!("(//button|//a)[normalize-space() = '{label}']")).await;
    }

    pub(crate) async fn type_into(&self, xpath: &str, text: &str) {
        self.act(xpath, Some(("value", json!({ "text": text })))).await;
    }

    /// Scripts that threw, and whatever the page's policy blocked. Refused calls are the page's own business.
    pub(crate) async fn errors(&self) -> Vec<Value> {
        let log = self.send("/se/log", json!({ "type": "browser" })).await.unwrap();
        log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }

    /// Saves `NAME.png` in the folder that `TICKLINE_TEST_SCREENSHOTS` names, if it is set.
    pub(crate) async fn picture(&self, name: &str) {
        let Some(folder) = std::env::var_os("TICKLINE_TEST_SCREENSHOTS") else { return };
        self.has("/html[not(//*[@class='loading'])]").await;
        let shot: Value =
            self.client.get(format!("{}/screenshot", self.session)).send().await.unwrap().json().await.unwrap();
        let png = base64::engine::general_purpose::STANDARD.decode(shot["value"].as_str().unwrap()).unwrap();
        std::fs::write(PathBuf::from(folder).join(format!("{name}.png")), png).unwrap();
    }

    /// Tries again while the element is missing, or is replaced between finding it and acting on it.
    async fn act(&self, xpath: &str, action: Option<(&str, Value)>) {
        let started = Instant::now();
        loop {
            let outcome = match (self.send("/element", json!({ "using": "xpath", "value": xpath })).await, &action) {
                (Ok(found), Some((verb, body))) => {
                    let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
                    self.send(&format!("/element/{id}/{verb}"), body.clone()).await
                }
                (found, _) => found,
            };
            let Err(error) = outcome else { return };
            if started.elapsed() > PATIENCE {
                panic!(
                    "{xpath}: {error}\n{:?}\n{}",
                    self.errors().await,
                    self.script("return document.body.innerText").await
                );
            }
            tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        }
    }

    async fn send(&self, path: &str, body: Value) -> Result<Value, String> {
        let response = self.client.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (is_success, mut answer) = (response.status().is_success(), response.json::<Value>().await.unwrap());
        if is_success { Ok(answer["value"].take()) } else { Err(answer["value"]["message"].to_string()) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
    }
}

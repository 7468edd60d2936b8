//! The XXL-JOB bridge's routes, over HTTP. One mock on loopback is both its executor and the admin that it forwards to.

use std::net::SocketAddr;

use axum::Router;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};
use tickline_devstack::testing::eventually;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::campaign::{Campaign, unless_refused};
use crate::rig::{PATIENCE, Rig};

const TOKEN: &str = "token-for-fuzzing";
const TOKENS: &str = "registry|registryRemove|callback|shop|null|[]|{}|[|\\u0000|\\ud800|4503599627370496|\
                      9007199254740991|CancelledError|executeResult|/..|?|#|@|%00";
/// Stands for the mock's address, so that the inputs of a seed do not depend on its port.
const MOCK: &str = "MOCK";

/// Each is a route, a line end and a body.
fn corpus() -> [String; 6] {
    let registration = json!({"registryGroup": "EXECUTOR", "registryKey": "shop", "registryValue": "http://MOCK/app/"});
    let (own, foreign) = (1_i64 << 52, 7);
    [
        ("registry", registration.clone()),
        ("registryRemove", registration),
        ("callback", json!([{"logId": own, "logDateTim": 1, "handleCode": 200, "handleMsg": "done 订单"}])),
        ("callback", json!([{"logId": own, "logDateTim": 1, "executeResult": {"code": 500, "msg": "failed"}}])),
        (
            "callback",
            json!([{"logId": own, "handleCode": 500, "handleMsg": [1]}, {"logId": foreign, "handleCode": 200}]),
        ),
        ("callback", json!([{"logId": own + 1, "handleCode": 500, "handleMsg": "web container destroy"}])),
    ]
    .map(|(route, body)| format!("{route}\n{body}"))
}

/// `--allow-network` does not keep the bridge from looking a name up, or from another port, so such a body is not sent.
fn names_a_stranger(body: &str, mock: SocketAddr) -> bool {
    #[derive(Deserialize)]
    struct Registration {
        #[serde(rename = "registryKey")]
        _app: String,
        #[serde(rename = "registryValue")]
        address: String,
    }
    let Ok(Registration { address, .. }) = serde_json::from_str(body) else { return false };
    Url::parse(&format!("{}/", address.trim().trim_end_matches('/')))
        .is_ok_and(|url| url.host_str() != Some(&mock.ip().to_string()) || url.port() != Some(mock.port()))
}

/// Agrees to everything, and hands over the `logId` of each run that it is given.
async fn start_mock() -> (SocketAddr, mpsc::UnboundedReceiver<Value>) {
    let (runs, given) = mpsc::unbounded_channel();
    let answer = move |body: String| {
        let call: Value = serde_json::from_str(&body).unwrap_or_default();
        if call["executorHandler"] == "after-fuzzing" {
            runs.send(call["logId"].clone()).unwrap();
        }
        async { r#"{"code": 200}"# }
    };
    let listener = TcpListener::bind("127.0.0.2:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    (address, given)
}

#[tokio::test]
#[ignore = "needs servers and time: see `make fuzz`"]
async fn any_call_to_the_bridge_is_answered_and_a_job_still_runs_afterwards() {
    let (rig, (mock, mut runs)) = tokio::join!(Rig::new(), start_mock());
    let _serve = rig.serve(&[]);
    let listen = format!("127.0.0.1:{}", tickline_devstack::free_port().unwrap());
    let mut command =
        rig.command(&["bridge", "xxl-job", "--listen", &listen, "--access-token", TOKEN, "--app", "shop"]);
    command.args(["--allow-network", &mock.ip().to_string(), "--forward-to", &format!("http://{mock}")]);
    let bridge = rig.spawn(command);
    let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
    let is_ready = async || client.get(format!("http://{listen}/readyz")).send().await.ok()?.error_for_status().ok();
    eventually("the bridge to be ready", PATIENCE, is_ready).await;
    // Whether the call was taken.
    let post = async |route: &[u8], body: Vec<u8>| {
        let route = String::from_iter(route.iter().take(100).map(|byte| format!("%{byte:02X}")));
        let request = client.post(format!("http://{listen}/xxl-job-admin/api/{route}")).body(body);
        let response = request.header("XXL-JOB-ACCESS-TOKEN", TOKEN).send().await.unwrap();
        // A route that is empty or no text does not reach the bridge's own code.
        if [400, 404].contains(&response.status().as_u16()) {
            return false;
        }
        let answer: Value = response.error_for_status().unwrap().json().await.unwrap();
        assert!(!answer.to_string().contains(TOKEN));
        unless_refused(if answer["code"] == 200 { Ok(()) } else { Err(answer["msg"].as_str().unwrap()) }).is_some()
    };

    let (mut campaign, mut withheld) = (Campaign::new("bridge", 1_000, corpus(), TOKENS), 0);
    while let Some(input) = campaign.input() {
        let (route, body) = input.split_at(input.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        let body = str::from_utf8(body).map_or(body.to_vec(), |text| text.replace(MOCK, &mock.to_string()).into());
        if names_a_stranger(&String::from_utf8_lossy(&body), mock) {
            withheld += 1;
        } else if post(route, body).await {
            campaign.keep(input);
        }
    }

    let registration = json!({"registryKey": "shop", "registryValue": format!("http://{mock}/")});
    assert!(post(b"registry", registration.to_string().into()).await);
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('shop', 'a', 'after-fuzzing', NOW(3))")
        .await;
    let log_id = tokio::time::timeout(PATIENCE, runs.recv()).await.unwrap().unwrap();
    assert!(post(b"callback", json!([{"logId": log_id, "handleCode": 200}]).to_string().into()).await);
    rig.until("SELECT state FROM tickline_run_history WHERE line = 'shop'", "succeeded").await;
    assert_eq!(bridge.output().lines().find(|line| line.contains("panicked at")), None);
    bridge.stop().await;
    campaign.finish(&format!("; {withheld} not sent"));
}

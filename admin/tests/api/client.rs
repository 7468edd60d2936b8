//! The client, over a network.

use tickline_admin::client::{Client, Remote, calls};
use tickline_admin::{NamedJob, Search};
use tickline_core::definition::JobId;

use crate::support::Api;

fn remote(api: &Api) -> Client {
    let (url, http) = (format!("http://{}/", api.address), reqwest::Client::builder().no_proxy().build().unwrap());
    Client::remote(Remote::new(http, url.parse().unwrap(), Some(api.token.clone())))
}

#[tokio::test]
async fn names_and_payloads_cross_the_network_unchanged() {
    let api = Api::start().await;
    let client = remote(&api);
    let names = ["a b+c/d?", "e&f=%", "g"];
    for name in names {
        let fields = serde_json::from_str(r#"{"handler": "h", "payload": {"z": 1, "a": 1e2}}"#).unwrap();
        client.send(calls::create_job(NamedJob { line: "shop".into(), name: name.into(), fields })).await.unwrap();
        let job = client.send(calls::job(&JobId::new("shop", name))).await.unwrap();
        assert_eq!(job.value.named.name, name);
        assert!(job.json.contains(r#"{"z": 1, "a": 1e2}"#), "{}", job.json);
    }
    let list = async |prefix: Option<&str>, limit| {
        let matching = calls::Matching { prefix: prefix.map(str::to_owned), ..Default::default() };
        let (jobs, has_more) = client.list(&calls::jobs(Search::default(), matching), limit).await.unwrap();
        (jobs.into_iter().map(|job| job.value.name).collect::<Vec<_>>().join(" "), has_more)
    };
    assert_eq!(list(None, 2).await, (names[..2].join(" "), true));
    assert_eq!(list(Some("e&f"), 2).await, (names[1].to_owned(), false));

    let gone = JobId::new("shop", "g");
    assert!(client.send(calls::delete_job(&gone)).await.unwrap().value.is_none());
    assert_eq!(client.send(calls::job(&gone)).await.err().map(|problem| problem.code).as_deref(), Some("not_found"));
}

#[tokio::test]
async fn a_name_that_a_url_would_resolve_never_becomes_a_call_about_something_else() {
    let api = Api::start().await;
    for name in [".", ".."] {
        let refusal = remote(&api).send(calls::pause_job(&JobId::new("shop", name))).await.err().unwrap();
        assert!(refusal.status == 400 && refusal.detail.contains("database's URL"), "{refusal}");
    }
}

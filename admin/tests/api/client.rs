//! The client, over a network.

use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::response::IntoResponse;
use tickline_admin::client::{Client, Transport, calls};
use tickline_admin::{NamedJob, Problem, Search};
use tickline_core::definition::JobId;

use crate::support::Api;

fn remote(api: &Api) -> Client {
    let (origin, token) = (format!("http://{}", api.address), api.token.clone());
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    Client(Transport::new(tower::service_fn(move |request: Request<Body>| {
        let (head, body) = request.into_parts();
        let pending =
            http.request(head.method, format!("{origin}{}", head.uri)).headers(head.headers).bearer_auth(&token);
        async move {
            let answer = pending.body(to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
            Ok::<_, Problem>((answer.status(), answer.bytes().await.unwrap()).into_response())
        }
    })))
}

#[tokio::test]
async fn another_transport_is_all_that_a_remote_client_needs() {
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

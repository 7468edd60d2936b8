//! Silences.

use serde_json::json;

use crate::support::{Api, send};

#[tokio::test]
async fn a_silence_shows_who_set_it_and_who_ended_it_and_both_are_audited() {
    let api = Api::start().await;
    let fields = json!({"line": "a", "name": "it's 单", "event": "run_failed", "duration": "2h", "note": "a \\ move"});
    let silence = api.ok("POST silences", &fields.to_string()).await;
    assert_eq!((&silence["created_by"], &silence["name"]), (&json!("token:root"), &fields["name"]));
    assert_eq!(api.ok("GET silences", "").await["items"], json!([silence]));
    assert_eq!(api.value("SELECT TIMESTAMPDIFF(SECOND, starts_at, ends_at) FROM tickline_silences").await, "7200");

    let token = api.new_token("ann", "operator", Some("a")).await;
    let end = async || send(api.request("POST silences/1/end", "").bearer_auth(&token)).await;
    let ended = end().await.json;
    assert_eq!((&ended["ended_by"], end().await.status), (&json!("token:ann"), 409));
    assert_eq!(api.ok("GET silences", "").await["items"], json!([]));
    assert_eq!(api.ok("GET silences?all=true", "").await["items"], json!([ended]));
    let audit =
        "SELECT action, changed_by, name, detail LIKE '%move' FROM tickline_changes WHERE line = 'a' ORDER BY id";
    assert_eq!(api.value(audit).await, "silence.create token:root it's 单 1, silence.end token:ann it's 单 1");
}

#[tokio::test]
async fn a_token_silences_only_its_own_lines_and_sees_what_reaches_them() {
    let api = Api::start().await;
    for scope in
        [r#""line": "theirs""#, r#""everything": true"#, r#""line": "mine""#, r#""tag": "eu""#, r#""line": "mine""#]
    {
        api.ok("POST silences", &format!(r#"{{{scope}, "duration": "1h"}}"#)).await;
    }
    assert_eq!(api.all("silences", "id").await, ["5", "4", "3", "2", "1"]);
    assert_eq!(api.all("silences?line=mine", "id").await, ["5", "4", "3", "2"]);
    let (operator, viewer) =
        (api.new_token("op", "operator", Some("mine")).await, api.new_token("v", "viewer", None).await);
    for (token, route, body, status) in [
        (&operator, "POST silences", r#"{"line": "theirs", "duration": "1h"}"#, 403),
        (&operator, "POST silences", r#"{"owner": "ann", "duration": "1h"}"#, 403),
        (&operator, "POST silences", r#"{"line": "mine", "owner": "ann", "duration": "1h"}"#, 201),
        (&operator, "POST silences/1/end", "", 403),
        (&operator, "POST silences/2/end", "", 403),
        (&operator, "POST silences/99/end", "", 404),
        (&operator, "GET silences", "", 200),
        (&viewer, "POST silences", r#"{"line": "mine", "duration": "1h"}"#, 403),
        (&viewer, "POST silences/3/end", "", 403),
    ] {
        let answer = send(api.request(route, body).bearer_auth(token)).await;
        assert_eq!(answer.status, status, "{route} {body}: {}", answer.text);
        assert!(body.contains("theirs") || !answer.text.contains("theirs"), "{}", answer.text);
    }
    assert_eq!(api.value("SELECT COUNT(*), COUNT(ended_by) FROM tickline_silences").await, "6 0");
}

#[tokio::test]
async fn a_silence_that_is_unclear_or_endless_is_refused_by_its_field() {
    let api = Api::start().await;
    for (fields, field) in [
        (json!({"duration": "1h"}), "everything"),
        (json!({"everything": true, "line": "a", "duration": "1h"}), "everything"),
        (json!({"name": "j", "duration": "1h"}), "line"),
        (json!({"tag": "", "duration": "1h"}), "tag"),
        (json!({"owner": "x".repeat(256), "duration": "1h"}), "owner"),
        (json!({"tag": "x", "event": "no_worker", "duration": "1h"}), "event"),
        (json!({"event": "failed", "duration": "1h"}), "event"),
        (json!({"line": "a", "duration": "1h", "note": "x".repeat(1_025)}), "note"),
        (json!({"line": "a"}), "duration"),
        (json!({"line": "a", "duration": "soon"}), "duration"),
        (json!({"line": "a", "duration": "91d"}), "duration"),
        (json!({"line": "a", "ends_at": "2020-01-01T00:00:00Z"}), "ends_at"),
        (json!({"line": "a", "starts_at": "9999-01-01T00:00:00Z", "duration": "1h"}), "starts_at"),
    ] {
        let answer = api.call("POST silences", &fields.to_string()).await;
        assert_eq!((answer.status, &answer.json["field"]), (422, &json!(field)), "{fields}: {}", answer.text);
    }
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_silences").await, "0");
}

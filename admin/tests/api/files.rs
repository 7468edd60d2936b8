//! Applying and exporting job files with a token's rights.

use serde_json::{Value, json};
use sqlx::Executor;
use tickline_devstack::testing::eventually;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Answer, Api, send};

const TABLES: &str = "CHECKSUM TABLE tickline_jobs, tickline_lines, tickline_limits, tickline_calendars, \
                      tickline_calendar_days, tickline_changes";
const JOBS: &str = "SELECT line, name FROM tickline_jobs ORDER BY line, name";

fn job(line: &str, name: &str, keys: &str) -> String {
    format!("[[job]]\nline = '{line}'\nname = '{name}'\nhandler = 'h'\n{keys}\n")
}

fn managed(sections: &[String]) -> String {
    format!("managed_by = 'git'\n{}", sections.concat())
}

/// Each as `LINE_NUMBER TEXT`.
fn remarks(remarks: &Value) -> Vec<String> {
    let shown = |remark: &Value| format!("{} {}", remark["line_number"], remark["text"].as_str().unwrap());
    remarks["first"].as_array().unwrap().iter().map(shown).collect()
}

#[track_caller]
fn succeeded(answer: Answer) -> Value {
    assert_eq!(answer.status, 200, "{}", answer.text);
    answer.json
}

#[tokio::test]
async fn each_change_in_a_file_needs_the_role_that_its_own_route_needs() {
    let api = Api::start().await;
    let tokens = [
        api.new_token("viewer", "viewer", Some("a")).await,
        api.new_token("operator", "operator", Some("a")).await,
        api.new_token("admin", "admin", Some("a")).await,
        api.token.clone(),
    ];
    api.ok("PATCH lines/a", "{}").await;
    for (least, file) in [
        (1, job("a", "plain", "")),
        (2, job("a", "scripted", "script = 'true'")),
        (1, job("a", "scripted", "script = 'true'\nowner = 'ada'")),
        (2, job("a", "scripted", "")),
        (1, "[[line]]\nline = 'a'\npaused = true".to_owned()),
        (2, "[[line]]\nline = 'a'\nretention = '1d'".to_owned()),
        (2, "[[limit]]\nline = 'a'\nrate = 1".to_owned()),
        (3, "[[calendar]]\nname = 'c'\nholidays = [2037-01-01]".to_owned()),
        (3, "[[calendar]]\nname = 'c'".to_owned()),
    ] {
        let before = api.value(TABLES).await;
        for (rank, token) in tokens.iter().enumerate() {
            let dry = succeeded(api.call_as(token, "POST apply?dry_run=true", &file).await);
            assert_eq!(dry["warnings"]["count"] != 0, rank < least, "{rank}: {file}\n{dry}");
            if rank < least {
                // Beside a change that an operator may make, which must not be made either.
                let answer = api.call_as(token, "POST apply", &(job("a", "beside", "") + &file)).await;
                assert_eq!(answer.status, 403, "{rank}: {file}\n{}", answer.text);
            }
        }
        assert_eq!(api.value(TABLES).await, before);
        succeeded(api.call_as(&tokens[least], "POST apply", &file).await);
        assert_ne!(api.value(TABLES).await, before);
        let again = succeeded(api.call_as(&tokens[1], "POST apply", &file).await);
        assert_eq!(again["changes"], json!([]), "what is unchanged needs no more than an operator");
    }
}

#[tokio::test]
async fn a_file_tells_a_token_nothing_of_another_line() {
    let (api, empty) = (Api::start().await, Api::start().await);
    let theirs = [job("theirs", "secret", "owner = 'hidden'"), "[[limit]]\nline = 'theirs'\nrate = 7\n".to_owned()];
    api.ok("POST apply", &managed(&theirs)).await;
    let tokens = (api.new_token("t", "admin", Some("mine")).await, empty.new_token("t", "admin", Some("mine")).await);
    let before = api.value(TABLES).await;
    for (status, file) in [
        (403, job("theirs", "secret", "")),
        (403, "[[line]]\nline = 'theirs'".to_owned()),
        (403, "[[limit]]\nline = 'theirs'\nrate = 7".to_owned()),
        (403, job("mine", "child", "depends_on = ['theirs/secret']")),
        (422, job("theirs ", "secret", "")),
        (200, managed(&[])),
        (200, managed(&[]) + "[defaults]\nline = 'theirs'"),
    ] {
        let prune = if status == 200 { "&prune=true" } else { "" };
        for route in ["POST apply?dry_run=true", "POST apply?take_over=true"].map(|route| format!("{route}{prune}")) {
            let answer = api.call_as(&tokens.0, &route, &file).await;
            assert_eq!(answer.status, status, "{file}\n{}", answer.text);
            assert_eq!(answer.text, empty.call_as(&tokens.1, &route, &file).await.text, "as if the line were empty");
        }
    }
    assert_eq!(api.value(TABLES).await, before);
    for query in ["", "?managed_by=git", "?line=mine,theirs"] {
        let route = format!("GET export{query}");
        assert_eq!(api.call_as(&tokens.0, &route, "").await.text, empty.call_as(&tokens.1, &route, "").await.text);
    }
}

#[tokio::test]
async fn prune_keeps_to_the_tokens_lines_and_stops_no_job_of_another() {
    let api = Api::start().await;
    let (kept, parent) = (job("mine", "kept", ""), job("mine", "parent", ""));
    let child = job("theirs", "child", "depends_on = ['mine/parent']");
    api.ok("POST apply", &managed(&[kept.clone(), parent.clone(), job("mine", "gone", ""), child])).await;
    let token = api.new_token("t", "operator", Some("mine")).await;
    let smaller = managed(&[kept.clone(), parent]);
    assert_eq!(succeeded(api.call_as(&token, "POST apply", &smaller).await)["strays"], 1);
    assert_eq!(succeeded(api.call_as(&token, "POST apply?prune=true", &smaller).await)["deleted"], 1);
    assert_eq!(api.value(JOBS).await, "mine kept, mine parent, theirs child");

    let orphaning = managed(&[kept]);
    let refusal = api.call_as(&token, "POST apply?prune=true", &orphaning).await;
    let dry = api.call_as(&token, "POST apply?prune=true&dry_run=true", &orphaning).await;
    assert_eq!((refusal.status, dry.status), (403, 200));
    assert_eq!(remarks(&refusal.json["problems"]), remarks(&dry.json["warnings"]));
    assert!(dry.text.contains("would become invalid") && !dry.text.contains("child"), "{}", dry.text);
    assert_eq!(api.value(JOBS).await, "mine kept, mine parent, theirs child");

    let exported = api.call_as(&token, "GET export?managed_by=git", "").await.json["text"].take();
    let by_a_wider_token = api.call("POST apply?prune=true", exported.as_str().unwrap()).await;
    assert_eq!(by_a_wider_token.status, 422, "a part of a manager's jobs must not prune the rest");
}

#[tokio::test]
async fn a_workflows_fault_names_no_job_beyond_the_tokens_lines() {
    let api = Api::start().await;
    let last = job("mine", "last", "depends_on = ['theirs/known']");
    let between =
        job("theirs", "known", "depends_on = ['secret']") + &job("theirs", "secret", "depends_on = ['mine/first']");
    api.ok("POST apply", &[job("mine", "first", ""), between, last.clone()].concat()).await;
    let token = api.new_token("t", "admin", Some("mine")).await;
    succeeded(api.call_as(&token, "POST apply", &(last + "owner = 'ada'")).await);
    let cycle = job("mine", "first", "depends_on = ['last']");
    assert!(api.call("POST apply", &cycle).await.text.contains("theirs/secret"));
    for (route, body) in
        [("POST apply?dry_run=true", &*cycle), ("PATCH jobs/mine/first", r#"{"depends_on": ["last"]}"#)]
    {
        let answer = api.call_as(&token, route, body).await;
        assert!(answer.status == 422 && answer.text.contains("cycle: mine/first -> mine/last -> "), "{}", answer.text);
        assert!(!answer.text.contains("theirs/"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_token_that_is_denied_payloads_can_neither_see_guess_nor_lose_them_through_a_file() {
    let api = Api::start().await;
    let (token, stored) = (api.denied_token().await, "SELECT payload, script, owner FROM tickline_jobs");
    let whole = job("a", "j", "payload = '\"hunter2\"'\nscript = 'login hunter2'");
    succeeded(api.call_as(&token, "POST apply", &whole).await);
    for route in ["POST apply", "POST apply?dry_run=true"] {
        let right = api.call_as(&token, route, &whole).await;
        assert_eq!(right.text, api.call_as(&token, route, &whole.replace("hunter2", "wrong")).await.text);
        assert!(right.text.contains("cannot change payload") && !right.text.contains("hunter2"), "{}", right.text);
        assert_eq!(right.status, if route.contains("dry_run") { 200 } else { 403 });
    }
    let edited = api.call_as(&token, "POST apply", &job("a", "j", "owner = 'ada'")).await;
    assert_eq!(succeeded(edited)["changes"][0]["difference"], "    owner: (not set) -> \"ada\"\n");
    assert_eq!(api.value(stored).await, "\"hunter2\" login hunter2 ada");

    let exported = api.call_as(&token, "GET export", "").await.json["text"].as_str().unwrap().to_owned();
    assert!(
        exported.ends_with("withheld = [\"payload\", \"script\"]\n") && !exported.contains("hunter2"),
        "{exported}"
    );
    api.ok("POST apply", &exported.replace("ada", "bob")).await;
    assert_eq!(api.value(stored).await, "\"hunter2\" login hunter2 bob", "nor does another token wipe them with it");
    for (file, words) in [
        (exported.replace("\"j\"", "\"copy\""), "its payload was withheld"),
        (exported.clone() + "script = 'true'", "remove one"),
        (exported.replace("\"script\"", "\"owner\""), "must be a list of"),
    ] {
        let answer = api.call("POST apply", &file).await;
        assert!(answer.status == 422 && answer.text.contains(words), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_repeated_apply_is_answered_from_a_reply_that_holds_no_payload() {
    let api = Api::start().await;
    let file = job("a", "j", "payload = { password = 'hunter2' }");
    let apply = || send(api.request("POST apply", &file).bearer_auth(&api.token).header("idempotency-key", "k"));
    assert!(apply().await.text.contains("hunter2"));
    let again = succeeded(apply().await);
    assert_eq!((&again["created"], &again["changes"]), (&json!(1), &Value::Null));
    assert!(!api.value("SELECT body FROM tickline_replies").await.contains("hunter2"));
}

#[tokio::test]
async fn a_mistaken_call_changes_nothing_and_says_where_the_mistake_is() {
    let api = Api::start().await;
    let file = job("a", "j", "");
    assert_eq!(api.call("POST apply?dryrun=true", &file).await.status, 400);
    let as_a_form = api.request("POST apply", "").header("content-type", "text/plain").body(file.clone());
    assert_eq!(send(as_a_form.bearer_auth(&api.token)).await.json["code"], "not_toml");
    let typos: String = (0..60).map(|number| job("a", &number.to_string(), "scedule = '@daily'")).collect();
    let problems = api.call("POST apply", &typos).await.json["problems"].take();
    assert_eq!((&problems["count"], remarks(&problems).len()), (&json!(60), 50));
    assert_eq!(remarks(&problems)[1], "10 unknown key `scedule`; did you mean `schedule`?");
    assert_eq!(api.value(JOBS).await, "");
}

#[tokio::test]
async fn a_file_of_four_mebibytes_is_taken_and_a_larger_one_is_refused_before_it_has_been_sent() {
    let api = Api::start().await;
    let file = job("a", "j", "#");
    assert_eq!(api.ok("POST apply", &(file.clone() + &" ".repeat((4 << 20) - file.len()))).await["created"], 1);
    let head = format!("POST /api/v1/apply HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n", api.token);
    let endless = format!("Transfer-Encoding: chunked\r\n\r\n1000000\r\n{}", " ".repeat((4 << 20) + 1));
    for rest in ["Content-Length: 4194305\r\n\r\n", &endless] {
        let (mut stream, mut answer) = (tokio::net::TcpStream::connect(api.address).await.unwrap(), [0; 12]);
        stream.write_all(format!("{head}{rest}").as_bytes()).await.unwrap();
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, b"HTTP/1.1 413");
    }
}

#[tokio::test]
async fn applies_that_wait_for_a_locked_row_hold_up_no_other_tokens_file() {
    let api = Api::start().await;
    api.ok("POST apply", &job("shop", "j", "")).await;
    let other = api.new_token("other", "operator", Some("bank")).await;
    let mut application = api.pool.begin_with("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await.unwrap();
    application.execute("UPDATE tickline_jobs SET handler = 'g' WHERE line = 'shop' AND name = 'j'").await.unwrap();
    let waiting = |_| send(api.request("POST apply", &job("shop", "j", "owner = 'x'")).bearer_auth(&api.token));
    let mut blocked: tokio::task::JoinSet<_> = (0..4).map(waiting).collect();
    let at_the_lock = "SELECT COUNT(*) FROM information_schema.processlist \
                       WHERE db = DATABASE() AND info LIKE 'SELECT%tickline_jobs%FOR UPDATE'";
    let has_begun = async || (api.value(at_the_lock).await == "1").then_some(());
    eventually("an apply to wait", std::time::Duration::from_secs(60), has_begun).await;
    succeeded(api.call_as(&other, "POST apply", &job("bank", "j", "")).await);
    application.rollback().await.unwrap();
    while blocked.join_next().await.is_some() {}
    assert_eq!(api.value("SELECT owner FROM tickline_jobs WHERE line = 'shop'").await, "x");
}

//! Importing calendars, the warning of their end, and working days in jobs and in the preview.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::Api;

const DAYS: &str = "SELECT day, working, description FROM tickline_calendar_days ORDER BY day";
const AUDIT: &str = "SELECT action, detail FROM tickline_changes WHERE action LIKE 'calendar%' ORDER BY id";

async fn import(api: &Api, body: Value) -> [u64; 3] {
    let answer = api.ok("POST calendars/cn/import", &body.to_string()).await;
    ["added", "changed", "removed"].map(|count| answer[count].as_u64().unwrap())
}

#[tokio::test]
async fn an_import_merges_or_replaces_and_leaves_one_record_each_time() {
    let api = Api::start().await;
    let first = "date,name\n2037-01-01,元旦\n2037-01-04,补班";
    assert_eq!(
        import(&api, json!({ "text": first, "valid_until": "2037-12-31", "weekdays": ["sun"] })).await,
        [2, 0, 0]
    );
    assert_eq!(import(&api, json!({ "text": first })).await, [0, 0, 0]);
    let second = "2037-01-04,it's off; really\n2037-05-01,May Day";
    assert_eq!(import(&api, json!({ "text": second })).await, [1, 1, 0]);
    assert_eq!(api.value(DAYS).await, "2037-01-01 0 元旦, 2037-01-04 0 it's off; really, 2037-05-01 0 May Day");
    assert_eq!(import(&api, json!({ "text": second, "replace": true })).await, [0, 0, 1]);
    assert_eq!(api.value("SELECT name, weekdays, valid_until FROM tickline_calendars").await, "cn sun 2037-12-31");
    let audit = api.value(AUDIT).await;
    assert_eq!(audit.matches("calendar.").count(), 4, "{audit}");
    assert!(audit.ends_with("calendar.import cn: 0 added, 0 changed, 1 removed"), "{audit}");
}

#[tokio::test]
async fn a_dry_run_and_a_refused_file_change_nothing() {
    let api = Api::start().await;
    assert_eq!(import(&api, json!({ "text": "2037-01-01", "dry_run": true })).await, [1, 0, 0]);
    assert_eq!(api.call("GET calendars/cn", "").await.status, 404);
    import(&api, json!({ "text": "2037-01-01" })).await;
    api.ok("PUT jobs/a/b", r#"{"handler": "h", "schedule": "@daily", "calendar": "cn"}"#).await;
    let (days, audit) = (api.value(DAYS).await, api.value(AUDIT).await);

    let mut cut = json!({ "text": "2020-01-01", "valid_until": "2020-12-31", "replace": true, "dry_run": true });
    let answer = api.ok("POST calendars/cn/import", &cut.to_string()).await;
    assert_eq!((&answer["removed"], &answer["invalidated"]["count"]), (&json!(1), &json!(1)));
    for text in ["", "2037-02-02\n03/04/2037"] {
        let refused = api.call("POST calendars/cn/import", &json!({ "text": text, "replace": true }).to_string()).await;
        assert_eq!((refused.status, &refused.json["field"]), (422, &json!("text")));
    }
    assert_eq!((api.value(DAYS).await, api.value(AUDIT).await), (days, audit));

    cut["dry_run"] = false.into();
    import(&api, cut).await;
    assert_eq!(api.value("SELECT name FROM tickline_changes WHERE action = 'job.invalidate'").await, "b");
}

#[tokio::test]
async fn only_a_calendar_that_is_in_use_and_near_its_end_warns() {
    let api = Api::start().await;
    let end = |days| (Utc::now() + TimeDelta::days(days)).date_naive().to_string();
    let soon = end(20);
    for (name, valid_until) in [("far", &end(40)), ("near", &soon), ("unused", &soon)] {
        api.ok(&format!("PUT calendars/{name}"), &json!({ "valid_until": valid_until }).to_string()).await;
    }
    for name in ["far", "near"] {
        let job = json!({ "handler": "h", "schedule": "@daily", "calendar": name });
        api.ok(&format!("PUT jobs/a/{name}"), &job.to_string()).await;
    }
    let warning = format!("runs out on {soon}");
    assert_eq!(api.all("calendars", "warning").await, ["null", &warning, "null"]);
    assert_eq!(api.ok("GET calendars/near", "").await["warning"], warning);
    assert_eq!(api.ok("PUT calendars/near", &json!({ "valid_until": soon }).to_string()).await["warning"], warning);
}

#[tokio::test]
async fn the_preview_knows_moves_working_days_and_rules() {
    let api = Api::start().await;
    import(&api, json!({ "text": "2026-12-31 to 2027-01-01" })).await;
    for (query, first) in [
        ("schedule=0+2+LW+*+*&calendar=cn&day_off=previous", "2026-12-30T02:00:00Z"),
        ("schedule=0+2+*+*+*&calendar=cn&working_day=3", "2027-01-06T02:00:00Z"),
        (
            "schedule=RRULE:FREQ%3DWEEKLY;INTERVAL%3D2&starts_at=2026-12-11T09:00:00Z&day_off=skip",
            "2026-12-25T09:00:00Z",
        ),
    ] {
        let preview = api.ok(&format!("GET schedule-preview?{query}&after=2026-12-15T00:00:00Z"), "").await;
        assert_eq!(preview["times"][0], first, "{query}");
    }
    for (query, field) in [("working_day=3", "working_day"), ("calendar=cn&day_off=later", "day_off")] {
        assert_eq!(api.call(&format!("GET schedule-preview?schedule=@daily&{query}"), "").await.json["field"], field);
    }
}

#[tokio::test]
async fn a_job_that_cannot_fire_is_refused_with_its_field() {
    let api = Api::start().await;
    api.ok("PUT calendars/cn", "{}").await;
    for (mut job, field) in [
        (json!({ "schedule": "@daily", "day_off": "next" }), "day_off"),
        (json!({ "schedule": "@daily", "calendar": "cn", "working_day": 25 }), "working_day"),
        (json!({ "schedule": "RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30" }), "schedule"),
    ] {
        job["handler"] = "h".into();
        let answer = api.call("PUT jobs/a/b", &job.to_string()).await;
        assert_eq!((answer.status, &answer.json["field"]), (422, &json!(field)), "{}", answer.text);
    }
}

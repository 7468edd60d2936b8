//! The console in a real browser, on all the services and a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::IgnoredAny;
use tickline_core::definition::Definition;
use tickline_worker::Context;

use crate::browser::Browser;
use crate::operate::{address, tickline};
use crate::rig::{Notes, Rig, Running};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[tokio::test(flavor = "multi_thread")]
async fn a_job_is_created_fails_is_replayed_and_succeeds_and_its_markup_stays_text() {
    let rig = Rig::new().await;
    let server = rig.serve(&["--trace-url", "http://viewer.test/trace/{trace_id}"]);
    let (notes, is_mended) = (Notes::default(), Arc::new(AtomicBool::new(false)));
    let (seen, mended) = (notes.clone(), is_mended.clone());
    let _worker =
        Running::start(notes.on(rig.worker("billing")).handler("charge", move |run: Context, _: IgnoredAny| {
            seen.note(&run);
            run.log(format!("charging {MARKUP}"));
            run.progress(9, 25, MARKUP);
            let is_mended = mended.load(Ordering::SeqCst);
            async move { if is_mended { Ok(()) } else { Err(anyhow::anyhow!("the gateway said {MARKUP}")) } }
        }));
    let (browser, ()) = tokio::join!(Browser::start(&rig), rig.warm_up("billing", 1));
    let token = tickline(&rig, &["token", "create", "ada", "--role", "operator"]).await.success();
    let home = format!("http://{}/", address(&server).await);
    let field = |name: &str| format!("//*[@id='field-{name}']");
    let stays_text = async || browser.has(&format!("//main[contains(., '{MARKUP}')][not(.//img)]")).await;

    browser.open(&home).await;
    browser.type_into("//input[@id='token']", "wrong\n").await;
    browser.shows("unknown, revoked or expired").await;
    browser.picture("sign-in").await;
    browser.type_into("//input[@id='token']", &format!("{}\n", token.trim())).await;
    browser.shows("Times in Asia/Shanghai").await;

    browser.type_into("//body", "n").await;
    let (name, payload) =
        (format!("invoice/{MARKUP}"), format!(r#"{{"order": 12345678901234567890123, "note": "{MARKUP}"}}"#));
    for (id, text) in [
        ("line", "billing"),
        ("name", name.as_str()),
        ("handler", "charge"),
        ("payload", payload.as_str()),
        ("timeout", "5"),
        ("schedule", "0 9 29 2 *"),
    ] {
        browser.type_into(&field(id), text).await;
    }
    browser.has("//*[@class='preview']//li[5][contains(., '09:00:00')]").await;
    browser.press("Create job").await;
    browser.has("//*[@id='field-timeout'][@aria-invalid='true']").await;
    browser.picture("job-form").await;
    browser.type_into(&field("timeout"), "m\n").await;
    browser.shows("It has not been due yet").await;

    browser.press("Run now").await;
    browser.has("//header[contains(., 'failed')]").await;
    browser.has(&format!("//*[@role='log'][contains(., 'charging {MARKUP}')]")).await;
    rig.sql("UPDATE tickline_logs SET log = CONCAT(log, 'and more'), end_offset = end_offset + 8").await;
    browser.has("//*[@role='log'][contains(., 'charging')][contains(., 'and more')]").await;
    browser.has("//a[starts-with(@href, 'http://viewer.test/trace/')]").await;
    browser.shows("12345678901234567890123").await;
    stays_text().await;
    browser.click("//*[@class='trail']/a[2]").await;
    browser.shows("failed for good").await;
    browser.press("Edit").await;
    browser.type_into(&field("description"), "Charges the card\n").await;
    browser.has("//ins[contains(., 'description: Charges the card')]").await;
    stays_text().await;
    browser.picture("job").await;

    browser.press("Dead letters").await;
    browser.shows("Replay all of billing").await;
    stays_text().await;
    browser.picture("dead-letters").await;
    is_mended.store(true, Ordering::SeqCst);
    browser.press("Replay").await;
    browser.shows("No dead letters").await;
    browser.press("Runs").await;
    browser.has("//tr[contains(., 'invoice')][contains(., 'succeeded')]").await;
    browser.picture("runs").await;
    browser.click("//tr[contains(., 'invoice')]/td[1]/a").await;
    browser.shows("Attempt 2: succeeded").await;
    browser.has(&format!("//dd[meter][contains(., '9 of 25')][contains(., '{MARKUP}')][not(.//img)]")).await;
    browser.picture("run").await;
    let starts = notes.of(&name);
    assert_eq!((starts.len(), &starts[0].key, &starts[1].payload), (2, &starts[1].key, &payload));
    assert_eq!(rig.value("SELECT DISTINCT requested_by FROM tickline_requests").await, "token:ada");

    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, run_at, depends_on) VALUES ('billing', 'extract', 'note', NOW(3), NULL),
           ('billing', 'clean', 'note', NULL, '["extract"]'), ('billing', 'enrich', 'absent', NULL, '["extract"]'),
           ('billing', 'publish', 'note', NULL, '["clean", "enrich"]')"#,
    )
    .await;
    browser.type_into("//body", "gf").await;
    browser.has("//*[contains(@class, 'node good')][contains(., 'clean')]").await;
    browser.has("//*[contains(@class, 'node')][not(contains(@class, 'good'))][contains(., 'publish')]").await;
    browser.picture("workflows").await;

    browser.type_into("//body", "/").await;
    browser.has("//tbody/tr[5]").await;
    browser.picture("jobs").await;
    browser.type_into("//input[@type='search']", "billing/e").await;
    browser.has("//tbody[count(tr) = 2][contains(., 'enrich')][contains(., 'extract')]").await;

    browser.press("Overview").await;
    browser.has("//*[@aria-label='Failures per minute']").await;
    browser.picture("overview").await;

    browser.press("Workers").await;
    browser.press("Theme").await;
    browser.has("//meter").await;
    browser.picture("workers").await;
    browser.press("Drain").await;
    browser.click("//dialog//button[. = 'Drain']").await;
    browser.shows("No worker is online").await;
    assert_eq!(browser.errors().await, Vec::<serde_json::Value>::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_form_has_every_column_and_a_deletion_names_the_jobs_that_it_makes_invalid() {
    let rig = Rig::new().await;
    let server = rig.serve(&["--role", "admin"]);
    let browser = Browser::start(&rig).await;
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, run_at_ms, depends_on)
           VALUES ('a', 'far', 'h', 4102444800000, NULL), ('a', 'after', 'h', NULL, '["far"]')"#,
    )
    .await;
    let token = tickline(&rig, &["token", "create", "ada", "--role", "operator"]).await.success();
    browser.open(&format!("http://{}/#/jobs/a/far/edit", address(&server).await)).await;
    browser.type_into("//input[@id='token']", &format!("{}\n", token.trim())).await;
    let names = Definition::COLUMNS.iter().map(|column| column.name);
    for name in names.filter(|name| !["script", "paused", "managed_by"].contains(name)) {
        browser.has(&format!("//*[@id='field-{name}']")).await;
    }
    // The browser is in Shanghai.
    let field = "document.getElementById('field-run_at_ms')";
    assert_eq!(browser.script(&format!("return {field}.value")).await, "2100-01-01T08:00");
    browser.script(&format!("{field}.value = '2200-01-01T08:00:01'")).await;
    browser.press("Save").await;
    rig.until("SELECT run_at_ms FROM tickline_jobs WHERE name = 'far'", "7258118401000").await;
    browser.press("Delete").await;
    browser.click("//dialog//button[. = 'Delete']").await;
    browser.has("//*[@id='toasts'][contains(., 'Now invalid: a/after')]").await;
}

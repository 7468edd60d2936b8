//! In Chromium, over HTTPS.

use serde_json::Value;

use super::site::Site;
use crate::browser::Browser;

const LOGIN: &str = "//input[@id='login']";

#[tokio::test(flavor = "multi_thread")]
async fn a_person_signs_in_returns_to_their_page_is_named_in_the_audit_and_signs_out() {
    let site = Site::start("https").await;
    site.add_jobs().await;
    let browser = Browser::start(&site.rig).await;
    let job = format!("{}#/jobs/billing/nightly", site.home);
    let leave_the_provider = async || {
        browser.open(&format!("{}/jwks", site.issuer)).await;
        browser.forget_cookies().await;
    };

    browser.open(&job).await;
    browser.press("Sign in").await;
    browser.type_into(LOGIN, "other-group\n").await;
    browser.shows("other-group@example.com is in no group that may use Tickline").await;
    browser.shows("<b>canteen</b>").await;
    browser.picture("sign-on-refused").await;
    leave_the_provider().await;

    browser.open(&job).await;
    browser.press("Sign in").await;
    browser.type_into(LOGIN, "bea\n").await;
    browser.has("//footer[contains(., 'bea@example.com')][contains(., 'operator of billing')]").await;
    browser.shows("viewer of all lines, without payloads").await;
    browser.has("//main[contains(., 'of billing')]").await;
    browser.picture("signed-in").await;
    browser.press("Pause").await;
    browser.has("//main[contains(., 'user:bea@example.com')]").await;
    let within_reach = "return [location.href, document.cookie, sessionStorage.length]";
    assert_eq!(browser.script(within_reach).await, serde_json::json!([job, "", 0]));
    browser.press("Edit").await;
    browser.has("//*[@id='field-payload'][not(@disabled)]").await;

    browser.press("Sign out").await;
    browser.has("//input[@id='token']").await;
    assert_eq!(site.rig.value("SELECT COUNT(*) FROM tickline_sessions").await, "0");

    // The provider still knows her.
    browser.press("Sign in").await;
    browser.has("//footer[contains(., 'bea@example.com')]").await;
    site.rig.sql("DELETE FROM tickline_sessions").await;
    browser.script("location.hash = '#/workers'").await;
    browser.shows("Your session has ended").await;
    assert_eq!(browser.errors().await, Vec::<Value>::new());

    leave_the_provider().await;
    let (mut login, address) = site.login().await;
    browser.open(&address).await;
    browser.press("Confirm").await;
    browser.type_into(LOGIN, "ada\n").await;
    assert!(login.exit().await.success());
    login.says("as ada@example.com until").await;
}

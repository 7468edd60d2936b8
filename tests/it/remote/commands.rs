//! Every command, with each kind of token.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::IgnoredAny;
use tickline_worker::Context;
use tokio::sync::Notify;

use super::Site;
use crate::rig::{Notes, Running};

const ALL_ROLES: &str = "scanner,dispatcher,tracker,admin";
const SECRET: &str = "hunter2";

/// The least token for each command: `v`iewer, `o`perator or `a`dmin of line `a`, or admin of `*` all lines.
/// `!` marks a command that names no line, and so works for a token of another line too.
const COMMANDS: &str = "
    v! job list
    v  job list a
    v  job show a/j
    v  job versions a/j
    v  job changes a/j
    v  job trend a/j
    v  why a/j
    v! upcoming
    v! run list
    v! run dead-letters
    v  run show FAILED
    v  run attempts FAILED
    v  run children FAILED
    v  run logs FAILED --follow
    v  run wait SUCCEEDED
    v! line list
    v  line show a
    v! line limits
    v! workers list
    v! export
    v  apply jobs.toml --dry-run
    v! doctor
    o  apply jobs.toml --prune
    o  job create a/new --handler note --schedule @yearly
    o  job update a/new --owner ada
    o  job skip a/new
    o  job pause a/new
    o  job resume a/new
    o  job run a/new --wait
    o  job backfill a/new --from 2020-01-01 --to 2020-01-02
    a  job update a/new --script true
    o  job delete a/new
    o  job cancel a/stuck
    o  run cancel HELD
    o  run discard FAILED
    o  run retry FAILED
    o  run succeed OTHER
    o  run replay a/applied
    o  bulk pause a
    o  bulk resume a
    o  bulk run a --dry-run
    o  bulk cancel a/applied
    o  bulk replay a/applied
    o  bulk discard a/applied
    v! bulk list
    v  bulk show 1
    v  bulk continue 1
    o  bulk stop 1
    o  line pause a
    o  line resume a
    a  line update a --retention 30d
    a  line limit a --concurrency 9
    a  line limit a --remove
    o  silence add a --for 1h
    v! silence list
    o  silence end 1
    a  job erase a/fine --yes
    *  calendar import office days.csv
    v! calendar list
    v! calendar show office
    *  token create spare
    *  token list
    *  token revoke spare
    o  workers drain a/WORKER";

/// A site whose line `a` has a worker, and a job `j` that logs its payload and fails with it.
async fn working_site() -> (Site, Running) {
    let site = Site::new(ALL_ROLES).await;
    let fail = async |run: Context, _: IgnoredAny| {
        run.log(run.raw_payload());
        Err::<(), _>(anyhow::anyhow!("refused {}", run.raw_payload()))
    };
    let worker = Running::start(Notes::default().on(site.rig.worker("a")).handler("fail", fail));
    site.rig.warm_up("a", 1).await;
    site.local(&format!("job create a/j --handler fail --payload \"{SECRET}\" --run-at now")).await.success();
    site.rig.until("SELECT state FROM tickline_run_history WHERE name = 'j'", "failed").await;
    (site, worker)
}

async fn key_of(site: &Site, name: &str) -> String {
    site.rig.value(&format!("SELECT run_key FROM tickline_run_history WHERE name = '{name}'")).await
}

/// The subcommands that `tickline WORDS --help` lists.
async fn subcommands(site: &Site, words: &str) -> Vec<String> {
    let help = site.with(&[], format!("{words} --help").trim()).await.success();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").map(str::to_owned).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_command_has_exactly_the_tokens_rights_and_is_recorded_under_its_name() {
    let (site, _worker) = working_site().await;
    site.rig
        .sql(
            "INSERT INTO tickline_jobs (line, name, handler, run_at) \
             VALUES ('a', 'fine', 'note', NOW()), ('a', 'other', 'fail', NOW()), \
             ('a', 'held', 'nobodys', NOW()), ('a', 'stuck', 'nobodys', NOW())",
        )
        .await;
    let states = "SELECT state FROM tickline_run_history WHERE name IN ('fine', 'other') ORDER BY name";
    site.rig.until(states, "succeeded, failed").await;
    site.rig.until("SELECT COUNT(*) FROM tickline_run_history WHERE name IN ('held', 'stuck')", "2").await;
    site.write("jobs.toml", "managed_by = 'git'\n[[job]]\nline = 'a'\nname = 'applied'\nhandler = 'note'");
    site.write("days.csv", "2037-01-01");
    let mut commands = COMMANDS.replace("WORKER", &site.rig.value("SELECT worker FROM tickline_heartbeats").await);
    for (word, name) in [("FAILED", "j"), ("SUCCEEDED", "fine"), ("OTHER", "other"), ("HELD", "held")] {
        commands = commands.replace(word, &key_of(&site, name).await);
    }
    let names = ["viewer", "operator", "admin", "root"];
    let mut tokens = Vec::new();
    for role in &names[..3] {
        tokens.push(site.token(&format!("{role} --role {role} --line a")).await);
    }
    tokens.push(site.token("root").await);
    let stranger = site.token("stranger --line b").await;

    let last_change = "SELECT MAX(id) FROM tickline_changes";
    for row in commands.lines().skip(1) {
        let (marks, words) = row.trim_start().split_at(3);
        let (least, before) = ("voa*".find(&marks[..1]).unwrap(), site.rig.value(last_change).await);
        for weaker in &tokens[..least] {
            let ran = site.run(weaker, words).await;
            assert_eq!(ran.code, Some(8), "{words}: {}{}", ran.out, ran.err);
        }
        let ran = site.run(&stranger, words).await;
        // A bulk action does not exist for another line's token.
        let expected = if marks.contains('!') {
            0
        } else if words.starts_with("bulk") && words.ends_with(" 1") {
            3
        } else {
            8
        };
        assert_eq!(ran.code, Some(expected), "{words}: {}{}", ran.out, ran.err);
        assert!(!ran.out.contains("a/") && !ran.out.contains("fail"), "{words}: {}", ran.out);
        assert_eq!(site.rig.value(last_change).await, before, "{words}");

        let ran = site.run(&tokens[least], words).await;
        // That action has ended by now, so to continue it is only to read it.
        assert_eq!(ran.code, Some(if words == "bulk stop 1" { 4 } else { 0 }), "{words}: {}{}", ran.out, ran.err);
        let by = site.rig.value(&format!("SELECT DISTINCT changed_by FROM tickline_changes WHERE id > {before}")).await;
        let changes_nothing = least == 0 || ["--dry-run", "stop 1", "list"].iter().any(|end| words.ends_with(end));
        assert_eq!(by, if changes_nothing { String::new() } else { format!("token:{}", names[least]) }, "{words}");
    }

    // A new verb fails here until it has a row.
    let mut untried = BTreeSet::new();
    for noun in ["job", "run", "line", "calendar", "bulk", "silence", "workers", "token"] {
        let verbs = subcommands(&site, noun).await;
        assert!(!verbs.is_empty(), "{noun}");
        untried.extend(verbs.iter().map(|verb| format!(" {noun} {verb}")).filter(|words| !COMMANDS.contains(words)));
    }
    assert_eq!(untried, BTreeSet::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_is_denied_payloads_gets_an_answer_from_every_read_and_no_payload() {
    let (site, _worker) = working_site().await;
    let (denied, key) = (site.token("blind --no-payloads").await, key_of(&site, "j").await);
    let full = site.token("full --role viewer").await;
    let reads = "job show a/j, why a/j, run list, run dead-letters, run show KEY, run attempts KEY";
    let reads = reads.replace("KEY", &key);
    for words in reads
        .split(", ")
        .flat_map(|words| [words.to_owned(), format!("{words} --json")])
        .chain(["export", "job versions a/j --json"].map(str::to_owned))
    {
        assert!(site.run(&full, &words).await.success().contains(SECRET), "{words} has nothing to hide");
        let ran = site.run(&denied, &words).await;
        let all = ran.err.clone() + &ran.success();
        assert!(!all.contains(SECRET) && (all.contains("withheld") || all.contains("denied")), "{words}: {all}");
    }
    site.run(&denied, &format!("run logs {key}")).await.fails(8, "denied payloads");
    site.run(&denied, "job update a/j --payload 1").await.fails(8, "denied payloads");
    let ran = site.run(&denied, "job run a/j --wait").await;
    assert!(ran.code == Some(6) && !ran.err.contains(SECRET), "{}", ran.err);
    site.run(&denied, "job update a/j --owner ada").await.success();
    site.run(&denied, "doctor").await.success();
}

#[tokio::test(flavor = "multi_thread")]
async fn following_a_log_goes_on_through_a_restart_of_the_server() {
    let mut site = Site::new("admin").await;
    let _services = site.rig.serve(&["--role", "scanner,dispatcher,tracker"]);
    let may_end = Arc::new(Notify::new());
    let told = Arc::clone(&may_end);
    let slow = move |run: Context, _: IgnoredAny| {
        let told = Arc::clone(&told);
        async move {
            run.log("first half");
            told.notified().await;
            run.log("second half");
            anyhow::Ok(())
        }
    };
    let _worker = Running::start(site.rig.worker("a").handler("slow", slow));
    let token = site.token("t --role operator --line a").await;
    site.run(&token, "job create a/j --handler slow --run-at now").await.success();
    site.rig.until("SELECT state FROM tickline_run_history", "running").await;
    let words = format!("run logs {} --follow --server {} --token {token}", key_of(&site, "j").await, site.url);
    let mut follower = site.rig.spawn(site.command(&[], &words));
    follower.says("first half").await;

    site.server.signal(nix::sys::signal::Signal::SIGKILL);
    site.server.exit().await;
    may_end.notify_one();
    site.rig.until("SELECT state FROM tickline_run_history", "succeeded").await;
    let listen = site.url.trim_start_matches("http://");
    let _again = site.rig.spawn(site.rig.command(&["serve", "--role", "admin", "--listen", listen]));
    assert!(follower.exit().await.success());
    assert_eq!(follower.output(), "first half\nsecond half\n");
}

//! `apply` and `export` through a server.

use super::Site;

fn file(jobs: &[(&str, &str)]) -> String {
    let jobs = jobs.iter().map(|(name, keys)| format!("[[job]]\nname = '{name}'\n{keys}\n"));
    format!("managed_by = 'git'\n[defaults]\nline = 'a'\nhandler = 'h'\n{}", jobs.collect::<String>())
}

#[tokio::test]
async fn a_server_prints_what_the_database_would_for_a_file_however_it_was_saved() {
    let site = Site::new("admin").await;
    let token = site.token("ci").await;
    site.write("old.toml", file(&[("对账", "script = \"x\\ny\\n\""), ("gone", "")]));
    assert!(
        site.run(&token, "apply old.toml").await.success().ends_with("2 created, 0 changed, 0 deleted, 0 unchanged.\n")
    );
    let new = file(&[("对账", "script = \"\"\"\nx\nz\n\"\"\""), ("late", "run_at = 2020-01-01T00:00:00Z")]);
    let for_windows = format!("\u{feff}{}", new.replace('\n', "\r\n"));
    site.write("new.toml", for_windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    site.write("typo.toml", file(&[("j", "scedule = '@daily'"), ("k", ""), ("k", "")]));
    site.write("gbk.toml", b"managed_by = 'git'\n# \xb6\xd4\n");
    for (words, code, part) in [
        ("apply new.toml --dry-run --prune", 0, "      -y\n      +z\n"),
        ("apply new.toml --dry-run", 0, "new.toml:13: warning: job a/late: run_at has passed"),
        ("apply typo.toml", 1, "is also defined at typo.toml:8"),
        ("apply gbk.toml", 1, "gbk.toml:2: this is not UTF-8"),
        ("export", 0, "name = \"对账\""),
        ("export --line a --line b", 0, "managed_by = \"git\""),
        ("export --managed-by nobody", 1, "nothing matches"),
    ] {
        let (remote, local) = (site.run(&token, words).await, site.local(words).await);
        assert_eq!((remote.code, &remote.out, &remote.err), (local.code, &local.out, &local.err), "{words}");
        remote.fails(code, part);
    }
}

#[tokio::test]
async fn a_file_that_is_refused_in_any_part_changes_nothing() {
    let site = Site::new("admin").await;
    let token = site.token("ci --role operator --line a").await;
    site.write("jobs.toml", file(&[("old", "")]));
    site.run(&token, "apply jobs.toml").await.success();
    site.rig.sql("ALTER TABLE tickline_jobs ADD CONSTRAINT house_rule CHECK (name <> 'last')").await;
    for (keys, code, words) in [
        ("script = 'true'", 8, "jobs.toml:10: job a/last: a script is code"),
        ("line = 'b'", 8, "job b/last: the token is not for line b"),
        ("", 1, "house_rule"),
    ] {
        site.write("jobs.toml", file(&[("first", ""), ("last", keys)]));
        site.run(&token, "apply jobs.toml --prune").await.fails(code, words);
        assert_eq!(site.rig.value("SELECT name FROM tickline_jobs").await, "old");
    }
}

#[tokio::test]
async fn a_file_that_is_too_large_for_a_server_still_goes_to_the_database() {
    let site = Site::new("admin").await;
    let token = site.token("ci").await;
    let jobs = file(&[("first", ""), ("last", "")]);
    let (head, tail) = jobs.split_at(jobs.rfind("[[job]]").unwrap());
    site.write("large.toml", [head, &" ".repeat((32 << 20) - jobs.len()), tail].concat());
    site.run(&token, "apply large.toml").await.fails(1, "at most 4 MiB");
    assert!(site.local("apply large.toml").await.success().contains("Applied: 2 created"));

    let rows: Vec<String> = (0..40)
        .map(|name| format!("('b', '{name}', 'h', REPEAT('1 ', 30000), JSON_QUOTE(REPEAT('x', 190000)))"))
        .collect();
    site.rig
        .sql(&format!("INSERT INTO tickline_jobs (line, name, handler, script, payload) VALUES {}", rows.join(",")))
        .await;
    site.run(&token, "export").await.fails(1, "over 4 MiB");
    assert!(site.run(&token, "export --line a").await.success().contains("last"));
    assert!(site.local("export").await.success().len() > 10_000_000);
}

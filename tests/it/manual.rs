//! What the README and the manual show.

mod reference;
mod schema;

use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::{AssertSqlSafe, Executor};
use tickline_core::vocabulary::{Action, Kind, Reason, Source, Word};

use crate::rig::Rig;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Each page's path and text.
fn pages() -> Vec<(String, String)> {
    let names = std::fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut paths: Vec<_> =
        names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md")).collect();
    paths.sort();
    paths.insert(0, "README.md".to_owned());
    paths.into_iter().map(|path| (path.clone(), read(&path))).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// A statement ends with a semicolon at the end of a line, or before a comment.
fn statements(page: &str) -> Vec<String> {
    let (mut statements, mut open) = (Vec::new(), String::new());
    for line in blocks(page, "sql").into_iter().flat_map(str::lines) {
        let code = line.split_once(" -- ").map_or(line, |(code, _)| code).trim_end();
        open.extend([code, "\n"]);
        if code.ends_with(';') {
            statements.push(std::mem::take(&mut open).trim().to_owned());
        }
    }
    assert_eq!(open.trim(), "", "a statement lacks its semicolon");
    statements
}

/// Runs each page's SQL from empty tables, and says how many statements there were. A page is its name and its text.
pub(crate) async fn assert_sql_runs(pages: impl Iterator<Item = (&str, &str)>) -> usize {
    let rig = Rig::new().await;
    let _scanner = rig.serve(&["--role", "scanner"]);
    let mut session = rig.pool.acquire().await.unwrap();
    session.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await.unwrap();
    let mut ran = 0;
    for (page, statements) in pages.map(|(page, text)| (page, statements(text))) {
        // One transaction, so that the scanner sees only what the whole page leaves.
        session.execute("BEGIN").await.unwrap();
        for table in ["jobs", "lines", "calendars", "calendar_days", "limits"] {
            session.execute(AssertSqlSafe(format!("DELETE FROM tickline_{table}"))).await.unwrap();
        }
        for statement in statements {
            let done = session.execute(AssertSqlSafe(statement.as_str())).await;
            let done = done.unwrap_or_else(|error| panic!("{page}: {statement}\n{error}"));
            let writes = ["INSERT", "UPDATE", "DELETE", "REPLACE"].iter().any(|verb| statement.starts_with(verb));
            assert!(!writes || done.rows_affected() > 0, "{page}: {statement}\nchanges no row");
            ran += 1;
        }
        session.execute("COMMIT").await.unwrap();
        rig.until("SELECT line, name, state, error FROM tickline_jobs WHERE state IN ('new', 'invalid')", "").await;
        rig.until("SELECT state, outcome FROM tickline_requests WHERE state <> 'done'", "").await;
    }
    ran
}

#[tokio::test]
async fn each_pages_sql_runs_from_empty_tables_and_makes_valid_jobs() {
    let ran = assert_sql_runs(pages().iter().map(|(page, text)| (page.as_str(), text.as_str()))).await;
    assert!(ran >= 10, "only {ran} statements were found");
}

#[test]
fn the_first_worker_is_everywhere_the_one_that_the_sdks_doc_test_compiles() {
    let sdk = include_str!("../../worker-sdk/src/lib.rs").replace("//! ", "").replace("//!", "");
    let mut shown_in = Vec::new();
    for (page, text) in pages() {
        for program in blocks(&text, "rust").into_iter().filter(|block| block.contains("fn main")) {
            assert_eq!(program, blocks(&sdk, "no_run")[0], "{page}");
            shown_in.push(page.clone());
        }
    }
    assert_eq!(shown_in, ["README.md", "docs/rust.md"]);
}

/// The Java SDK's `InstalledTest` compiles the manual's, and runs the README's job with it.
#[test]
fn the_readmes_java_worker_is_the_manuals() {
    assert_eq!(blocks(&read("README.md"), "java"), blocks(&read("docs/java.md"), "java")[..1]);
}

#[tokio::test]
async fn the_readmes_shell_worker_runs_the_readmes_job() {
    let (rig, readme) = (Rig::new().await, read("README.md"));
    let args = readme.lines().find_map(|line| line.strip_prefix("target/debug/tickline ")).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec \"$0\" {args}"), env!("CARGO_BIN_EXE_tickline")]);
    shell.envs(rig.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    let _processes = (rig.serve(&[]), rig.spawn(shell));
    rig.sql(&statements(&readme)[0]).await;
    let log = "SELECT log FROM tickline_attempt_history WHERE outcome = 'succeeded' LIMIT 1";
    rig.until(log, "closing {\"order\": 42}\n").await;
}

/// Maven itself holds the Java modules to their parent's version, and Cargo the crates to the workspace's.
#[test]
fn every_package_has_the_programs_version() {
    for (path, text) in [
        ("CHANGELOG.md", "\n## VERSION\n"),
        ("deploy/helm/tickline/Chart.yaml", "\nversion: VERSION\nappVersion: VERSION\n"),
        ("docs/java.md", "<version>VERSION</version>"),
        ("docs/kubernetes.md", "/tickline:VERSION "),
        ("sdks/go/internal/wire/limits.go", "const Version = \"VERSION\""),
        ("sdks/java/pom.xml", "\n  <version>VERSION</version>"),
        ("sdks/python/pyproject.toml", "\nversion = \"VERSION\""),
    ] {
        let text = text.replace("VERSION", env!("CARGO_PKG_VERSION"));
        assert!(read(path).contains(&text), "{path} lacks {text:?}");
    }
}

/// mdBook leaves out a page that the summary lacks, and says nothing.
#[test]
fn the_book_has_every_page() {
    let summary = read("docs/SUMMARY.md");
    for (page, _) in pages() {
        if let Some(name) = page.strip_prefix("docs/").filter(|name| *name != "SUMMARY.md") {
            assert!(summary.contains(&format!("]({name})")), "docs/SUMMARY.md lacks {name}");
        }
    }
}

#[test]
fn every_command_and_flag_that_a_page_shows_exists() {
    let help = read("tests/it/snapshots/help.txt");
    let commands = reference::commands_in(&help);
    let mut seen = 0;
    for (page, text) in pages().into_iter().filter(|(_, text)| !reference::is_generated(text)) {
        let prose = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let shell = [blocks(&text, "sh"), blocks(&text, "console")].concat().concat().replace("\\\n", " ");
        for call in prose.chain(shell.lines()).flat_map(|line| line.split(['|', '(', ')', '>', '#'])) {
            let mut words = call.split_whitespace().skip_while(|word| *word == "$").peekable();
            let Some(mut path) = words.next().filter(|word| *word == "tickline").map(str::to_owned) else { continue };
            let find = |path: &str| commands.iter().find(|command| command.path == path);
            while find(&path).is_some_and(reference::Command::has_subcommands)
                && let Some(word) = words.next_if(|word| !word.starts_with('-'))
            {
                path = format!("{path} {word}");
            }
            let command = find(&path).unwrap_or_else(|| panic!("{page}: there is no `{path}`"));
            for flag in words.filter(|word| word.starts_with("--")).filter_map(|word| word.split('=').next()) {
                assert!(command.takes(flag), "{page}: `{path}` has no {flag}");
            }
            seen += 1;
        }
    }
    assert!(seen >= 50, "only {seen} commands were found");
}

/// The page of table definitions does not count: it names them all, and explains none.
#[test]
fn the_reference_names_every_table_column_and_stored_word() {
    fn words<W: Word>() -> Vec<&'static str> {
        W::ALL.iter().map(|word| word.as_str()).collect()
    }
    let reference = read("docs/sql.md") + &read("docs/job-columns.md");
    let named: Vec<&str> =
        reference.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2)).collect();
    let tables = read("tests/it/snapshots/tables.txt");
    let tables = tables.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        match words.next()? {
            "TABLE" | "VIEW" => words.next(),
            "CHECK" | "KEY" => None,
            column => Some(column),
        }
    });
    let stored = [words::<Reason>(), words::<Source>(), words::<Kind>(), words::<Action>()].concat();
    let missing: Vec<&str> = tables.chain(stored).filter(|word| !named.contains(word)).collect();
    assert!(missing.is_empty(), "the reference lacks {missing:?}");
}

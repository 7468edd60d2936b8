//! Job files and importers: the real command, on a real MySQL.

mod apply;
mod check;
mod crontab;
mod dialects;
mod kubernetes;
mod quartz;
mod xxl_job;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use sqlx::{AssertSqlSafe, MySqlPool, Row};
use tickline_devstack::testing::{self, TestDatabase};

struct Outcome {
    is_ok: bool,
    out: String,
    err: String,
}

impl Outcome {
    fn of(mut command: Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _may_have_left_early = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { is_ok: output.status.success(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    fn ok(self) -> Self {
        assert!(self.is_ok, "{}", self.err);
        self
    }

    /// Standard error.
    #[track_caller]
    fn refused(self) -> String {
        assert!(!self.is_ok, "{}", self.out);
        self.err
    }

    /// The jobs of the file that was printed.
    fn jobs(&self) -> Vec<toml::Value> {
        let file: toml::Table = self.out.parse().unwrap();
        file["job"].as_array().unwrap().clone()
    }
}

fn command(args: &[&str]) -> Command {
    let mut command = crate::rig::program();
    command.args(args).env_remove("TICKLINE_DATABASE_URL").env_remove("TICKLINE_CONFIG");
    command
}

/// Runs the command with no database.
fn offline(args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    Outcome::of(command(args), input.as_ref())
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Runs a printed job's script by its `#!` line, with its payload on standard input, and gives its output.
fn run_script(job: &toml::Value, variables: &[(&str, &str)]) -> String {
    let script = job["script"].as_str().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let mut interpreter = script.lines().next().unwrap().strip_prefix("#!").unwrap().split(' ');
    let mut command = Command::new(interpreter.next().unwrap());
    command.args(interpreter).arg(file.path()).envs(variables.iter().copied());
    let payload = job.get("payload").map(|json| serde_json::from_str::<String>(json.as_str().unwrap()).unwrap());
    Outcome::of(command, payload.unwrap_or_default().as_bytes()).ok().out
}

/// Where Tickline keeps what it downloads.
fn cache() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let users = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("TICKLINE_CACHE_DIR").unwrap_or_else(|| users().join("tickline"))
}

/// Quartz, Spring and the JDBC driver, which Maven fetches once for each content of the POM.
fn jars() -> PathBuf {
    let cache = cache();
    let pom = include_str!("../../quartz/pom.xml");
    let jars = cache.join(format!("quartz-{:016x}", xxhash_rust::xxh3::xxh3_64(pom.as_bytes())));
    if !jars.exists() {
        std::fs::create_dir_all(&cache).unwrap();
        let scratch = tempfile::tempdir_in(&cache).unwrap();
        std::fs::write(scratch.path().join("pom.xml"), pom).unwrap();
        let mut maven = Command::new("mvn");
        maven.current_dir(&scratch).args(["--batch-mode", "--quiet", "-DoutputDirectory=jars"]);
        maven.arg("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies");
        let outcome = Outcome::of(maven, b"");
        assert!(outcome.is_ok, "Maven cannot fetch Quartz: {}", outcome.out);
        let _another_run_may_be_first = std::fs::rename(scratch.path().join("jars"), &jars);
    }
    jars
}

/// Runs a program of `tests/quartz` from its source.
fn java(file: &str) -> Command {
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(jars().join("*"));
    java.arg(format!("{}/tests/quartz/{file}", env!("CARGO_MANIFEST_DIR")));
    java
}

/// A schema with Tickline's tables.
struct Database {
    schema: TestDatabase,
    pool: MySqlPool,
}

impl Database {
    async fn new() -> Self {
        let schema = testing::database().await;
        tickline_store::migrate(schema.url()).await.unwrap();
        Self { pool: MySqlPool::connect(schema.url()).await.unwrap(), schema }
    }

    fn run(&self, args: &[&str], input: &str) -> Outcome {
        let mut command = command(args);
        command.env("TICKLINE_DATABASE_URL", self.schema.url());
        Outcome::of(command, input.as_bytes())
    }

    fn apply(&self, file: &str, flags: &[&str]) -> Outcome {
        self.run(&[&["apply", "-"], flags].concat(), file)
    }

    async fn sql(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements.to_owned())).execute(&self.pool).await.unwrap();
    }

    /// Each row's values, with `|` between them and `-` for NULL.
    async fn rows(&self, query: &str) -> Vec<String> {
        let rows = sqlx::raw_sql(AssertSqlSafe(query.to_owned())).fetch_all(&self.pool).await.unwrap();
        let text = |row: &sqlx::mysql::MySqlRow| {
            let values = (0..row.len()).map(|index| row.get_unchecked::<Option<&str>, _>(index).unwrap_or("-"));
            values.collect::<Vec<_>>().join("|")
        };
        rows.iter().map(text).collect()
    }
}

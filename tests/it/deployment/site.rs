//! A private MySQL, used through its own command-line client.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sqlx::MySqlPool;
use tickline_devstack::{Mysql, MysqlOptions};

pub(super) const PASSWORD: &str = "only-for-this-test";

/// Runs a command to its end. Gives its output, or else its error output.
pub(super) fn run(command: &mut Command, input: &str) -> Result<String, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let output = command.stdin(Stdio::from(file.reopen().unwrap())).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// `tickline ARGS`, with no server set.
pub(super) fn tickline(args: &str) -> Command {
    let mut command = crate::rig::program();
    command.args(args.split(' ')).env_remove("TICKLINE_DATABASE_URL").env_remove("TICKLINE_KAFKA_BROKERS");
    command
}

pub(super) fn printed(args: &str) -> String {
    run(&mut tickline(args), "").unwrap()
}

pub(super) struct Site {
    pub(super) mysql: Mysql,
}

impl Site {
    pub(super) async fn start(dir: &Path, options: MysqlOptions) -> Self {
        Self { mysql: Mysql::start(dir.join("mysql"), options).await.unwrap() }
    }

    /// A client program, signed in as root.
    pub(super) fn tool(&self, program: PathBuf) -> Command {
        let url = self.mysql.root_url();
        let password = url.trim_start_matches("mysql://root:").split('@').next().unwrap();
        let mut command = Command::new(program);
        command.args(["--no-defaults", "-h127.0.0.1", "-uroot", &format!("-P{}", self.mysql.port())]);
        command.env("MYSQL_PWD", password);
        command
    }

    /// Pipes `script` to the client, as root in the schema `tickline`.
    pub(super) fn dba(&self, script: &str) -> String {
        run(self.tool(self.mysql.client().unwrap()).args(["-N", "tickline"]), script).unwrap()
    }

    pub(super) async fn root_pool(&self) -> MySqlPool {
        MySqlPool::connect(&format!("{}/tickline", self.mysql.root_url())).await.unwrap()
    }

    /// Gives a printed account its password, and returns its URL.
    pub(super) fn unlock(&self, user: &str) -> String {
        self.dba(&format!("ALTER USER `{user}`@`%` IDENTIFIED BY '{PASSWORD}' ACCOUNT UNLOCK"));
        format!("mysql://{user}:{PASSWORD}@127.0.0.1:{}/tickline", self.mysql.port())
    }
}

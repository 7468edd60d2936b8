//! One MySQL or MariaDB server.

mod program;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};

use self::program::{Flavor, Program};
use crate::data_dir::{DataDir, recreate};
use crate::host::{Host, shell_word};
use crate::ports::{self, PortTaken};
use crate::process::{POLL, Process};

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

/// How to run a [`Mysql`].
#[derive(Debug, Clone, Default)]
pub struct MysqlOptions {
    /// Takes the place of `TICKLINE_MYSQLD`.
    pub program: Option<PathBuf>,
    /// More server arguments, such as `--require-secure-transport=ON`. They come last, so they win.
    pub args: Vec<String>,
}

/// A durable MySQL or MariaDB on loopback, with a schema `tickline` and generated passwords. Dropping it kills it.
pub struct Mysql {
    process: Option<Process>,
    dir: DataDir,
    program: Program,
    args: Vec<String>,
    preload: Option<String>,
    is_root: bool,
    port: u16,
    root_password: String,
    password: String,
}

impl Mysql {
    /// Returns once the server takes connections. Data in `dir` is kept, and so is the port if it is still free.
    pub async fn start(dir: impl AsRef<Path>, options: MysqlOptions) -> Result<Self> {
        Self::start_preloaded(dir.as_ref(), options, None).await
    }

    /// As [`start`](Self::start), with an `LD_PRELOAD` for the server, which runs in `dir`.
    pub async fn start_preloaded(dir: &Path, options: MysqlOptions, preload: Option<String>) -> Result<Self> {
        let dir = DataDir::open(dir).await?;
        let mut host = Host::from_env();
        host.mysqld = options.program.or(host.mysqld);
        let previous = dir.read("program")?.map(PathBuf::from);
        let program = Program::locate(&host, previous.as_deref()).await?;
        initialize(&dir, &program, &host).await?;

        let mut mysql = Self {
            process: None,
            root_password: dir.remember("root-password", password())?,
            password: dir.remember("password", password())?,
            dir,
            program,
            args: options.args,
            preload,
            is_root: host.is_root,
            port: 0,
        };
        let mut attempt = 1;
        loop {
            mysql.port = ports::assign(&mysql.dir, &["mysql".to_owned()])?[0];
            match mysql.launch().await {
                Err(error) if error.is::<PortTaken>() && attempt < ports::ATTEMPTS => attempt += 1,
                outcome => return outcome.map(|()| mysql),
            }
        }
    }

    /// The schema `tickline`, as a user with every privilege on it and none elsewhere.
    pub fn url(&self) -> String {
        self.url_at(self.port)
    }

    /// As [`url`](Self::url), through a proxy on another loopback port.
    pub fn url_at(&self, port: u16) -> String {
        format!("mysql://tickline:{}@127.0.0.1:{port}/tickline", self.password)
    }

    /// The server as `root`, with no schema chosen.
    pub fn root_url(&self) -> String {
        format!("mysql://root:{}@127.0.0.1:{}", self.root_password, self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `None` after [`stop`](Self::stop) or [`kill`](Self::kill).
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Process::pid)
    }

    /// Such as `MySQL 8.4.2` or `MariaDB 10.11.6`.
    pub fn version(&self) -> String {
        format!("{} {}", self.program.flavor, self.program.version)
    }

    /// The command-line client that came with this server, if any did.
    pub fn client(&self) -> Option<PathBuf> {
        let bin = self.program.path.ancestors().nth(2)?.join("bin");
        ["mariadb", "mysql"].into_iter().map(|name| bin.join(name)).find(|path| path.exists())
    }

    /// A shell command that opens the schema `tickline`. The password goes into a private file, not into the command.
    pub fn client_command(&self) -> Result<String> {
        let (port, password) = (self.port, &self.password);
        let options = format!("[client]\nhost=127.0.0.1\nport={port}\nuser=tickline\npassword={password}\n");
        self.dir.write("client.cnf", &(options + "default-character-set=utf8mb4\n"))?;
        let client = self.client().unwrap_or_else(|| "mysql".into());
        Ok(format!("{} --defaults-file={} tickline", shell_word(&client), shell_word(self.dir.join("client.cnf"))))
    }

    /// Shuts the server down cleanly, and waits until it is gone.
    pub async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.terminate();
            process.end_by(Instant::now() + STOP_TIMEOUT).await;
        }
    }

    /// Ends the server with SIGKILL, and waits until it is gone.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Stops the server if it runs, and starts it again on the same port.
    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await;
        self.launch().await
    }

    async fn launch(&mut self) -> Result<()> {
        self.dir.write("accounts.sql", &self.accounts())?;
        recreate(&self.dir.join("tmp"))?;
        let name = self.program.flavor.to_string();
        let mut process = Process::spawn(&name, self.command(), &self.dir.join("server.log"), self.dir.lock())?;
        let since = Instant::now();
        while !process.is_ready("ready for connections", since)? {
            tokio::time::sleep(POLL).await;
        }
        tracing::debug!(server = self.version(), port = self.port, "started");
        self.process = Some(process);
        Ok(())
    }

    /// The server runs this before it takes a connection, so it is never reachable without a password.
    fn accounts(&self) -> String {
        let (root, user) = (&self.root_password, &self.password);
        format!(
            "SET sql_log_bin = 0;\n\
             CREATE USER IF NOT EXISTS 'root'@'127.0.0.1' IDENTIFIED BY '{root}';\n\
             GRANT ALL ON *.* TO 'root'@'127.0.0.1' WITH GRANT OPTION;\n\
             ALTER USER 'root'@'localhost' IDENTIFIED BY '{root}';\n\
             CREATE DATABASE IF NOT EXISTS tickline;\n\
             CREATE USER IF NOT EXISTS 'tickline'@'127.0.0.1' IDENTIFIED BY '{user}';\n\
             GRANT ALL ON tickline.* TO 'tickline'@'127.0.0.1';\n"
        )
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program.path);
        command.current_dir(self.dir.path()).arg("--no-defaults").args(self.is_root.then_some("--user=root"));
        let paths = [
            ("--datadir", "data"),
            ("--tmpdir", "tmp"),
            ("--secure-file-priv", "tmp"),
            ("--pid-file", "server.pid"),
            ("--init-file", "accounts.sql"),
        ];
        command.args(paths.map(|(name, file)| flag(name, &self.dir.join(file))));
        // No Unix socket: its path may be only about 100 bytes long.
        command.arg(format!("--port={}", self.port)).args(["--bind-address=127.0.0.1", "--socket="]);
        command.args(["--skip-name-resolve", "--character-set-server=utf8mb4", "--max-connections=500"]);
        command.args(["--performance-schema=OFF", "--innodb-buffer-pool-size=512M"]);
        // MySQL 8.4's defaults, spelled out so that MariaDB is as durable.
        command.args(["--log-bin=binlog", "--server-id=1", "--sync-binlog=1", "--max-allowed-packet=64M"]);
        command.args(["--max-binlog-size=128M", "--binlog-expire-logs-seconds=86400"]);
        command.args(match self.program.flavor {
            Flavor::Mysql => ["--loose-mysqlx=OFF"],
            Flavor::Mariadb => ["--binlog-format=ROW"],
        });
        command.args(&self.args).envs(self.preload.iter().map(|library| ("LD_PRELOAD", library)));
        command
    }
}

/// Creates the system tables beside their place and renames them into it, so an interrupted first start does no harm.
async fn initialize(dir: &DataDir, program: &Program, host: &Host) -> Result<()> {
    let (data, flavor) = (dir.join("data"), program.flavor.to_string());
    if data.exists() {
        let made_by = dir.remember("flavor", flavor.clone())?;
        ensure!(
            made_by == flavor,
            "{} holds {made_by} data, which {flavor} cannot open: set TICKLINE_MYSQLD to a {made_by} server, or \
             choose another directory",
            dir.path().display()
        );
    } else {
        let staging = dir.join("data.new");
        recreate(&staging)?;
        let mut command = program.initializer(host, &staging)?;
        command.current_dir(dir.path());
        Process::spawn(&format!("setting up {flavor}"), command, &dir.join("setup.log"), dir.lock())?.finish().await?;
        dir.write("flavor", &flavor)?;
        fs::rename(&staging, &data).with_context(|| format!("cannot create {}", data.display()))?;
    }
    dir.write("program", &program.path.to_string_lossy())
}

fn flag(name: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(path);
    flag
}

/// Letters and digits only, so it needs no quoting in SQL, a URL or a shell.
pub(crate) fn password() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}

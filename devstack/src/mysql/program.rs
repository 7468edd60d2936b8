//! Finding, or fetching, the database server's program.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::cache::Download;
use crate::host::{Host, Package, chosen_version, is_executable, version_text};

/// The value of `TICKLINE_MYSQLD` that asks for the download, whatever is installed.
const MICROMAMBA: &str = "micromamba";
const MYSQL_VERSION: &str = "8.4";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    Mysql,
    Mariadb,
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Mysql { "MySQL" } else { "MariaDB" })
    }
}

#[derive(Debug)]
pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) flavor: Flavor,
    pub(super) version: String,
}

impl Program {
    /// In order: the program named, the version asked for, the program that made the data, an earlier download, one
    /// installed, a new download.
    pub(super) async fn locate(host: &Host, previous: Option<&Path>) -> Result<Self> {
        match &host.mysqld {
            Some(named) if named.as_os_str() == MICROMAMBA => return Self::download(host).await,
            Some(named) => return Self::named(host, named).await,
            None if host.mysql_version.is_some() => return Self::download(host).await,
            None => {}
        }
        let downloaded = download(host).ok().filter(Download::is_complete).map(|it| it.path().join("bin/mysqld"));
        let installed = host.find_all("mysqld").chain(host.find_all("mariadbd"));
        let candidates: Vec<_> = previous.map(Path::to_owned).into_iter().chain(downloaded).chain(installed).collect();
        for candidate in candidates {
            match Self::inspect(&candidate).await {
                Ok(program) => return Ok(program),
                Err(error) => tracing::warn!("skipping a database server: {error:#}"),
            }
        }
        if host.find(MICROMAMBA).is_none() {
            let problem = "there is no MySQL 8.0.23+ or MariaDB 10.6+ server here, and no micromamba to fetch one with";
            return Err(host.missing(problem, Package::Mariadb));
        }
        Self::download(host).await
    }

    async fn named(host: &Host, named: &Path) -> Result<Self> {
        let on_path = named.to_str().filter(|name| !name.contains('/')).and_then(|name| host.find(name));
        let path = on_path.map_or_else(|| std::path::absolute(named), Ok)?;
        ensure!(
            is_executable(&path),
            "TICKLINE_MYSQLD is {}, which is not a program: give the path of a mysqld or mariadbd, or unset it",
            named.display()
        );
        Self::inspect(&path).await
    }

    async fn download(host: &Host) -> Result<Self> {
        let (download, version) = (download(host)?, version(host)?);
        let prefix = download.ensure(|prefix| {
            let mut command = Command::new(host.find(MICROMAMBA).context(
                "TICKLINE_MYSQLD or TICKLINE_DEV_MYSQL_VERSION asks for a download, and micromamba is not on PATH: \
                 unset them to use an installed server",
            )?);
            command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            command.arg(prefix).args([format!("mysql-server={version}"), format!("mysql-client={version}")]);
            Ok(command)
        });
        Self::inspect(&prefix.await?.join("bin/mysqld")).await
    }

    async fn inspect(path: &Path) -> Result<Self> {
        let text = version_text(path, &["--no-defaults", "--version"]).await?;
        let flavor = if text.contains("-MariaDB") { Flavor::Mariadb } else { Flavor::Mysql };
        let Some((_, rest)) = text.split_once(" Ver ") else {
            bail!("{} is not a MySQL or MariaDB server: its --version says {:?}", path.display(), text.trim());
        };
        let version: String = rest.chars().take_while(|c| c.is_ascii_digit() || *c == '.').collect();
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        let oldest = if flavor == Flavor::Mysql { [8, 0, 23] } else { [10, 6, 0] };
        ensure!(
            numbers.as_slice() >= oldest.as_slice(),
            "{} is {flavor} {version}, and Tickline needs MySQL 8.0.23+ or MariaDB 10.6+",
            path.display()
        );
        Ok(Self { path: path.canonicalize()?, flavor, version })
    }

    /// The command that creates the system tables in `data`, a folder of its working directory.
    pub(super) fn initializer(&self, host: &Host, data: &Path) -> Result<Command> {
        let mut command;
        match self.flavor {
            Flavor::Mysql => {
                command = Command::new(&self.path);
                command.args(["--no-defaults", "--initialize-insecure"]).arg(super::flag("--datadir", data));
                command.args(host.is_root.then_some("--user=root"));
            }
            Flavor::Mariadb => {
                let base = self.path.ancestors().nth(2).unwrap_or(Path::new("/"));
                let script = ["bin", "scripts"].map(|folder| base.join(folder).join("mariadb-install-db"));
                let script = script.into_iter().find(|path| is_executable(path));
                let problem = "MariaDB is here without its mariadb-install-db";
                command = Command::new(script.ok_or_else(|| host.missing(problem, Package::Mariadb))?);
                command.arg("--no-defaults").arg(super::flag("--basedir", base));
                // The script splits paths at spaces, so it gets a relative one.
                command.arg(super::flag("--datadir", &Path::new(".").join(data.file_name().unwrap_or_default())));
                command.args(["--auth-root-authentication-method=socket", "--skip-test-db", "--skip-name-resolve"]);
                command.args(["--innodb-log-file-size=96M", "--tmpdir=."]);
            }
        }
        Ok(command)
    }
}

fn version(host: &Host) -> Result<&str> {
    chosen_version("TICKLINE_DEV_MYSQL_VERSION", host.mysql_version.as_deref(), MYSQL_VERSION)
}

fn download(host: &Host) -> Result<Download> {
    let version = version(host)?;
    Ok(Download::new(host.cache()?, &format!("mysql-{version}"), &format!("MySQL {version}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_MYSQL: &str = "echo 'mysqld  Ver 5.7.44 for Linux on x86_64'";
    const MYSQL: &str = "echo 'mysqld  Ver 8.0.40-0ubuntu0.22.04.1 for Linux on x86_64'";
    const MARIADB: &str = "echo 'mariadbd  Ver 10.11.6-MariaDB-0+deb12u1 for debian-linux-gnu on x86_64'";

    #[tokio::test]
    async fn a_machine_with_no_server_is_given_the_install_command() {
        let dir = tempfile::tempdir().unwrap();
        let host = Host::with_programs(dir.path(), &[("apt-get", "")]);
        let error = Program::locate(&host, None).await.unwrap_err().to_string();
        assert!(error.ends_with("sudo apt-get install -y mariadb-server-core mariadb-client-core"), "{error}");
    }

    #[tokio::test]
    async fn a_server_that_is_too_old_is_passed_over_unless_it_was_named() {
        let dir = tempfile::tempdir().unwrap();
        let mut host = Host::with_programs(dir.path(), &[("mysqld", OLD_MYSQL), ("mariadbd", MARIADB)]);
        let found = Program::locate(&host, None).await.unwrap();
        assert_eq!((found.flavor, found.version.as_str()), (Flavor::Mariadb, "10.11.6"));

        host.mysqld = Some("mysqld".into());
        let error = Program::locate(&host, None).await.unwrap_err().to_string();
        assert!(error.contains("is MySQL 5.7.44, and Tickline needs"), "{error}");
    }

    #[tokio::test]
    async fn the_server_that_made_the_data_comes_before_any_other() {
        let dir = tempfile::tempdir().unwrap();
        let host = Host::with_programs(dir.path(), &[("mysqld", MYSQL), ("mariadbd", MARIADB)]);
        assert_eq!(Program::locate(&host, None).await.unwrap().flavor, Flavor::Mysql);
        let previous = dir.path().join("mariadbd");
        assert_eq!(Program::locate(&host, Some(&previous)).await.unwrap().flavor, Flavor::Mariadb);
    }

    #[tokio::test]
    async fn a_version_that_is_asked_for_is_fetched_whatever_is_installed() {
        let dir = tempfile::tempdir().unwrap();
        let mut host = Host::with_programs(dir.path(), &[("mysqld", MYSQL), ("micromamba", r#"echo "$@"; exit 1"#)]);
        host.mysql_version = Some("9.6".into());
        let error = Program::locate(&host, None).await.unwrap_err().to_string();
        assert!(error.contains("mysql-9.6 mysql-server=9.6 mysql-client=9.6"), "{error}");
    }

    #[tokio::test]
    async fn a_wrong_path_is_refused_by_the_name_of_its_variable() {
        let host = Host { mysqld: Some("/no/such/mysqld".into()), ..Host::default() };
        let error = Program::locate(&host, None).await.unwrap_err().to_string();
        assert!(error.starts_with("TICKLINE_MYSQLD is /no/such/mysqld, which is not a program"), "{error}");
    }
}

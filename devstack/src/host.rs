//! What this machine has, and how to install what it lacks.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

/// Where packages put database servers, often off a plain user's `PATH`.
const SERVER_FOLDERS: [&str; 4] = ["/usr/sbin", "/usr/libexec", "/usr/local/sbin", "/usr/local/mysql/bin"];

/// The environment, read once, so that tests can describe another machine.
#[derive(Debug, Default)]
pub(crate) struct Host {
    pub(crate) path: Vec<PathBuf>,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) mysqld: Option<PathBuf>,
    pub(crate) mysql_version: Option<String>,
    pub(crate) kafka_home: Option<PathBuf>,
    pub(crate) kafka_version: Option<String>,
    pub(crate) java_home: Option<PathBuf>,
    pub(crate) is_root: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Package {
    Java,
    Maven,
    Mariadb,
}

impl Host {
    pub(crate) fn from_env() -> Self {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let text = |name| var(name).map(|value| value.to_string_lossy().into_owned());
        // Servers run in their own folders, where a relative path would mean something else.
        let folder = |name| var(name).and_then(|path| std::path::absolute(path).ok());
        let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(in_home)));
        let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        path.extend(SERVER_FOLDERS.map(PathBuf::from));
        // micromamba's shell hook defines a function, and leaves the program off PATH.
        path.extend(folder("MAMBA_EXE").and_then(|exe| exe.parent().map(Path::to_owned)));
        Self {
            path,
            cache: folder("TICKLINE_CACHE_DIR").or_else(|| Some(user_cache?.join("tickline"))),
            mysqld: var("TICKLINE_MYSQLD"),
            mysql_version: text("TICKLINE_DEV_MYSQL_VERSION"),
            kafka_home: folder("KAFKA_HOME"),
            kafka_version: text("TICKLINE_DEV_KAFKA_VERSION"),
            java_home: folder("JAVA_HOME"),
            is_root: nix::unistd::geteuid().is_root(),
        }
    }

    pub(crate) fn cache(&self) -> Result<&Path> {
        self.cache.as_deref().context("there is no home folder to keep downloads in: set TICKLINE_CACHE_DIR")
    }

    pub(crate) fn find(&self, program: &str) -> Option<PathBuf> {
        self.find_all(program).next()
    }

    pub(crate) fn find_all(&self, program: &str) -> impl Iterator<Item = PathBuf> {
        let candidates = self.path.iter().filter_map(move |folder| std::path::absolute(folder.join(program)).ok());
        candidates.filter(|path| is_executable(path))
    }

    /// An error that states `problem` and ends with the command that installs `package` here.
    pub(crate) fn missing(&self, problem: &str, package: Package) -> anyhow::Error {
        let sudo = if self.is_root { "" } else { "sudo " };
        let pick = |java, maven, mariadb| match package {
            Package::Java => java,
            Package::Maven => maven,
            Package::Mariadb => mariadb,
        };
        let has = |manager| self.find(manager).is_some();
        let command = if has("apt-get") {
            let names = pick("default-jre-headless", "maven", "mariadb-server-core mariadb-client-core");
            format!("{sudo}apt-get update && {sudo}apt-get install -y {names}")
        } else if has("dnf") {
            format!("{sudo}dnf install -y {}", pick("java-21-openjdk-headless", "maven", "mariadb-server"))
        } else if has("pacman") {
            format!("{sudo}pacman -S --needed {}", pick("jre-openjdk-headless", "maven", "mariadb"))
        } else if has("brew") {
            format!("brew install {}", pick("--cask temurin", "maven", "mariadb"))
        } else {
            let name = pick("Java 17 or later", "Maven", "MySQL or MariaDB");
            return anyhow!("{problem}. Install {name} with this system's package manager");
        };
        anyhow!("{problem}. To install it, run:\n    {command}")
    }
}

/// The version that `variable` asks for, or else `default`. It becomes a part of a folder's name.
pub(crate) fn chosen_version<'a>(variable: &str, asked: Option<&'a str>, default: &'a str) -> Result<&'a str> {
    let version = asked.unwrap_or(default);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    ensure!(
        version.split('.').all(is_number),
        "{variable} is {version:?}: give a version such as {default}, or unset it"
    );
    Ok(version)
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// All that `program flag` prints, on either stream.
pub(crate) async fn version_text(program: &Path, flags: &[&str]) -> Result<String> {
    let output = tokio::process::Command::new(program).args(flags).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[cfg(test)]
impl Host {
    /// A machine whose only programs are these shell scripts, kept in `dir`.
    pub(crate) fn with_programs(dir: &Path, programs: &[(&str, &str)]) -> Self {
        for (name, script) in programs {
            // Written by a child: a file that this process has open for writing while another thread forks is "busy".
            let written = std::process::Command::new("/bin/sh")
                .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod +x "$1""#, "sh"])
                .arg(dir.join(name))
                .arg(script)
                .status();
            assert!(written.unwrap().success());
        }
        Self { path: vec![dir.to_owned()], cache: Some(dir.join("cache")), ..Self::default() }
    }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: impl AsRef<std::ffi::OsStr>) -> String {
    let text = text.as_ref().to_string_lossy().into_owned();
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

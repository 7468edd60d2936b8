//! Finding Java, and finding or fetching Kafka's jars.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cache::Download;
use crate::data_dir::recreate;
use crate::host::{Host, Package, chosen_version, is_executable, version_text};

const KAFKA_VERSION: &str = "4.1.1";
const COPY_JARS: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";
const OLDEST_JAVA: u32 = 17;

#[derive(Debug)]
pub(super) struct Program {
    pub(super) java: PathBuf,
    pub(super) libs: PathBuf,
}

impl Program {
    pub(super) async fn locate(host: &Host) -> Result<Self> {
        let java = find_java(host).await?;
        let libs = match &host.kafka_home {
            Some(home) if host.kafka_version.is_none() => installed_libs(home)?,
            _ => download(host).await?,
        };
        Ok(Self { java, libs })
    }
}

/// Java decodes paths by the locale, and under the plain C locale fails in a folder whose name is not ASCII.
pub(super) fn jvm_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("LC_ALL", "C.UTF-8");
    command
}

async fn find_java(host: &Host) -> Result<PathBuf> {
    let named = host.java_home.as_ref().map(|home| home.join("bin/java")).filter(|java| is_executable(java));
    let candidates: Vec<_> = named.into_iter().chain(host.find_all("java")).collect();
    let mut found = "there is none here".to_owned();
    for java in candidates {
        match major_version(&version_text(&java, &["-version"]).await?) {
            Some(major) if major >= OLDEST_JAVA => return Ok(java),
            Some(major) => found = format!("{} is Java {major}", java.display()),
            None => found = format!("{} does not work", java.display()),
        }
    }
    Err(host.missing(&format!("Kafka needs Java {OLDEST_JAVA} or later, and {found}"), Package::Java))
}

/// Java 8 calls itself `1.8`.
fn major_version(text: &str) -> Option<u32> {
    let (_, version) = text.split_once("version \"")?;
    version.strip_prefix("1.").unwrap_or(version).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn installed_libs(home: &Path) -> Result<PathBuf> {
    let libs = home.join("libs");
    let mut jars = fs::read_dir(&libs).into_iter().flatten().flatten();
    ensure!(
        jars.any(|jar| jar.file_name().to_string_lossy().starts_with("kafka_2.13-4.")),
        "KAFKA_HOME is {}, which has no libs/kafka_2.13-4.*.jar: point it at an unpacked Apache Kafka 4.x, or unset it \
         to have one fetched",
        home.display()
    );
    Ok(libs)
}

async fn download(host: &Host) -> Result<PathBuf> {
    let version = chosen_version("TICKLINE_DEV_KAFKA_VERSION", host.kafka_version.as_deref(), KAFKA_VERSION)?;
    let (name, title) = (format!("kafka-{version}"), format!("Apache Kafka {version}"));
    let download = Download::new(host.cache()?, &name, &title);
    let home = download.ensure(|home| {
        let problem = "KAFKA_HOME is not set, and there is no Maven to fetch Kafka with";
        let mut command = jvm_command(&host.find("mvn").ok_or_else(|| host.missing(problem, Package::Maven))?);
        recreate(home)?;
        fs::write(home.join("pom.xml"), include_str!("pom.xml").replace("KAFKA_VERSION", version))?;
        command.current_dir(home).args(["--batch-mode", "--strict-checksums", "--update-snapshots", COPY_JARS]);
        command.args(["-DincludeScope=runtime", "-DoutputDirectory=libs"]);
        Ok(command)
    });
    Ok(home.await?.join("libs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JAVA_8: &str = r#"echo 'openjdk version "1.8.0_402"' >&2"#;
    const JAVA_21: &str = r#"echo 'openjdk version "21" 2023-09-19' >&2"#;

    async fn refusal(programs: &[(&str, &str)], change: impl FnOnce(&mut Host)) -> String {
        let dir = tempfile::tempdir().unwrap();
        let mut host = Host::with_programs(dir.path(), programs);
        change(&mut host);
        Program::locate(&host).await.unwrap_err().to_string()
    }

    #[tokio::test]
    async fn a_missing_or_old_java_gets_the_install_command() {
        let error = refusal(&[("apt-get", "")], |_| {}).await;
        assert!(error.ends_with("sudo apt-get update && sudo apt-get install -y default-jre-headless"), "{error}");

        let error = refusal(&[("dnf", ""), ("java", JAVA_8)], |_| {}).await;
        assert!(error.contains("is Java 8"), "{error}");
        assert!(error.ends_with("sudo dnf install -y java-21-openjdk-headless"), "{error}");
    }

    #[tokio::test]
    async fn a_missing_maven_gets_the_install_command_without_sudo_for_root() {
        let error = refusal(&[("apt-get", ""), ("java", JAVA_21)], |host| host.is_root = true).await;
        assert!(error.ends_with("    apt-get update && apt-get install -y maven"), "{error}");
    }

    #[tokio::test]
    async fn a_version_that_is_asked_for_is_fetched_whatever_is_installed() {
        let dir = tempfile::tempdir().unwrap();
        let mut host = Host::with_programs(dir.path(), &[("java", JAVA_21), ("mvn", "")]);
        (host.kafka_home, host.kafka_version) = (Some("/no/such/kafka".into()), Some("3.9.2".into()));
        let libs = Program::locate(&host).await.unwrap().libs;
        assert!(libs.ends_with("kafka-3.9.2/libs"), "{libs:?}");
        assert!(fs::read_to_string(libs.with_file_name("pom.xml")).unwrap().contains("<version>3.9.2</version>"));

        let error = refusal(&[("java", JAVA_21)], |host| host.kafka_version = Some("latest".into())).await;
        assert!(error.starts_with(r#"TICKLINE_DEV_KAFKA_VERSION is "latest": give a version"#), "{error}");
    }

    #[tokio::test]
    async fn a_kafka_home_without_kafka_is_refused_by_name() {
        let error = refusal(&[("java", JAVA_21)], |host| host.kafka_home = Some("/no/such/kafka".into())).await;
        assert!(error.starts_with("KAFKA_HOME is /no/such/kafka, which has no"), "{error}");
    }
}

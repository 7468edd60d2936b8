//! `--zone-files`, and the record of which zone data each service goes by.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZoneDatabase;
use tickline_core::schedule::ZoneData;
use tickline_store::{Store, ZoneDataUser};
use tokio_util::sync::CancellationToken;

/// How many machines `doctor` names for each release.
const HOSTS_SHOWN: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Time zones")]
#[group(id = "zones")]
pub(crate) struct Args {
    /// A folder of compiled zone files, such as /usr/share/zoneinfo, to use in place of the built-in data
    #[arg(long, global = true, env = "TICKLINE_ZONE_FILES", value_name = "DIR")]
    zone_files: Option<std::ffi::OsString>,
}

impl Args {
    /// Must come before any zone is looked up. An empty variable counts as unset.
    pub(crate) fn install(&self) -> Result<()> {
        let Some(folder) = self.zone_files.as_ref().filter(|name| !name.is_empty()).map(PathBuf::from) else {
            return Ok(());
        };
        let data = read(&folder).with_context(|| format!("--zone-files {} cannot be used", folder.display()))?;
        let (release, built_in) = (data.release(), ZoneData::built_in_release());
        if release < built_in {
            tracing::warn!(release, built_in, "the zone files are older than the built-in data; unset --zone-files");
        }
        ensure!(data.install(), "a zone was looked up before --zone-files was read");
        Ok(())
    }
}

fn read(folder: &Path) -> Result<ZoneData> {
    let files =
        TimeZoneDatabase::from_dir(folder).context("give the folder that holds America/, Asia/ and the rest")?;
    let first_line = |file| Some(read_to_string(folder.join(file)).ok()?.lines().next()?.trim().to_owned());
    let release = first_line("+VERSION").or_else(|| Some(first_line("tzdata.zi")?.strip_prefix("# version ")?.into()));
    let release = release.filter(|release| (1..=40).contains(&release.len()));
    let release = release.context("it does not name its release; write that, as in 2026c, to a file +VERSION in it")?;
    ensure!(
        files.available().any(|name| name.as_str().contains('/') && files.get(name.as_str()).is_ok()),
        "it has no compiled zone such as America/New_York; compile IANA's files with `zic -d`"
    );
    let data = ZoneData::from_files(&release, &files);
    if let Some(name) = data.names().find(|name| folder.join(name).exists() && files.get(name).is_err()) {
        bail!("its file {name} is damaged, or cannot be read");
    }
    Ok(data)
}

/// Keeps this machine's release on record until `stop`. Scheduling does not depend on it, so a failure ends nothing.
pub(crate) async fn announce(store: Store, stop: CancellationToken) -> Result<()> {
    let host = nix::unistd::gethostname()?.to_string_lossy().into_owned();
    let user = ZoneDataUser { host, version: ZoneData::in_use().release().to_owned() };
    let mut has_failed = false;
    loop {
        let outcome = store.note_zone_data(&user).await;
        if let (Err(error), false) = (&outcome, has_failed) {
            tracing::warn!(%error, "cannot record the release of the zone data, which `doctor` compares");
        }
        has_failed = outcome.is_err();
        if stop.run_until_cancelled(tokio::time::sleep(ZoneDataUser::RENEW_EVERY)).await.is_none() {
            return Ok(());
        }
    }
}

/// For `doctor`: whether the running services agree, and what to say of them.
pub(crate) async fn check(store: &Store) -> Result<(bool, String)> {
    let mut hosts = BTreeMap::<String, Vec<String>>::new();
    for ZoneDataUser { host, version } in store.zone_data_users().await? {
        hosts.entry(version).or_default().push(host);
    }
    let (own, built_in) = (ZoneData::in_use().release(), ZoneData::built_in_release());
    let on = |(release, hosts): (&String, &Vec<String>)| {
        let more = if hosts.len() > HOSTS_SHOWN { " and others" } else { "" };
        format!("{release} on {}{more}", hosts[..hosts.len().min(HOSTS_SHOWN)].join(", "))
    };
    let remedy = "give all of them the same build or the same --zone-files";
    Ok(match hosts.keys().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => (true, format!("no service is running; this command has {own}")),
        [all] if all < built_in => (false, format!("the services have {all}, older than this build's {built_in}")),
        [all] if all != own => (true, format!("every service has {all}; this command has {own}")),
        [all] => (true, format!("every service has {all}")),
        _ => {
            let each = hosts.iter().map(on).collect::<Vec<_>>().join("; ");
            (false, format!("services disagree, so a job may fire at either's time: {each}; {remedy}"))
        }
    })
}

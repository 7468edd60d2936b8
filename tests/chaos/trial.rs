//! One trial from start to verdict.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use futures_util::stream::{self, StreamExt, TryStreamExt};

use crate::evidence::Evidence;
use crate::faults::Faults;
use crate::fleet::Fleet;
use crate::job::{Millis, now, sleep};
use crate::ledger::Ledger;
use crate::load::{LEAD, Load};
use crate::priority::{self, Foreground};
use crate::probes::{AHEAD, Probes};
use crate::schedule::{Kind, Mode, Schedule};
use crate::sdk::Sdk;
use crate::servers::{self, Servers};
use crate::{check, database_time, editor, journal, report, timed, timings, waves, worker};

/// How long the system gets to catch up. What is still open after that is the checker's to report.
const PATIENCE: Millis = 120_000;
/// So many looks in a row must find no open run, as one run's end may create another.
const QUIET_LOOKS: u32 = 14;
/// So many faults strike together, however far the load has come.
const STORM: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) mode: Mode,
    pub(crate) seed: u64,
    pub(crate) faults: usize,
    /// The load goes on until it has made so many runs.
    pub(crate) runs: usize,
    /// If there are any, these strike alone, in place of the seed's faults.
    pub(crate) only: &'static [Kind],
    /// Only the probes and the timed jobs run, and only on Rust workers.
    pub(crate) is_light: bool,
}

impl Settings {
    pub(crate) fn dir(&self) -> PathBuf {
        let what = self.only.first().map_or(format!("{:?}", self.mode), |kind| kind.name());
        let name = format!("{what}-{}-seed-{}", self.faults, self.seed).to_lowercase();
        let profile_dir = Path::new(env!("CARGO_BIN_EXE_tickline")).parent().unwrap();
        profile_dir.with_file_name("chaos").join(name)
    }
}

/// Prints the report, and returns the number of findings. The servers' data is kept only if there are any.
pub(crate) async fn run(settings: Settings) -> Result<usize> {
    let (dir, began) = (settings.dir(), now());
    if dir.exists() {
        fs::remove_dir_all(&dir)?;
    }
    fs::create_dir_all(dir.join(worker::ABORTS))?;
    for sdk in Sdk::ALL {
        fs::create_dir_all(dir.join(worker::JOURNALS).join(sdk.folder()))?;
    }
    let schedule = match settings.only {
        [] => Schedule::new(settings.mode, settings.seed, settings.faults),
        kinds => Schedule::only(kinds, settings.seed),
    };
    let mut evidence = gather(settings, &schedule, &dir).await?;
    let timings = timings::tables(&evidence);
    database_time::restate(&mut evidence);
    let verdict = check::check(&evidence);
    let summary = report::summary(settings, &evidence, &verdict, now() - began) + &timings;
    fs::write(dir.join("report.md"), &summary)?;
    fs::write(dir.join("findings.txt"), report::findings(&verdict, usize::MAX))?;
    println!("\n{summary}\n{}", report::findings(&verdict, 5));
    if verdict.findings.is_empty() {
        ensure!(verdict.runs >= settings.runs, "only {} of {} runs were made", verdict.runs, settings.runs);
        servers::remove_data(&dir)?;
    }
    Ok(verdict.findings.len())
}

async fn gather(settings: Settings, schedule: &Schedule, dir: &Path) -> Result<Evidence> {
    let foreground = Foreground::claim();
    // With no JVM among the workers nothing steps back, as other programs on the machine would go first too.
    if settings.mode == Mode::Faults && !settings.is_light {
        priority::step_back();
    }
    // A broker that is starved for 4 s is a fault, and the graceful mode must have none.
    let after_kafka = || (settings.mode == Mode::Graceful).then(priority::step_back).unwrap_or_default();
    let servers = Servers::start(dir, schedule, after_kafka).await?;
    let fleet = Fleet::new(dir, servers.proxied_url.clone(), servers.brokers.clone(), foreground, settings.is_light)?;
    fleet.migrate()?;
    let load = Load::new(Ledger::new(&servers.direct_url)?);
    load.prepare().await?;
    let (faults, probes) = (Faults::new(dir, &servers, &fleet, &load)?, Probes::default());
    let trial = Trial { settings, schedule, fleet: &fleet, load: &load, faults: &faults, probes: &probes };
    tokio::select! {
        outcome = trial.conduct() => outcome?,
        outcome = fleet.supervise() => outcome?,
        outcome = probes.watch(&load) => outcome?,
    }
    Ok(Evidence {
        jobs: load.jobs.take(),
        requests: load.requests.take(),
        faults: faults.struck.take(),
        probes: probes.all.take(),
        executions: journal::read(&dir.join(worker::JOURNALS))?,
        effects: load.ledger.effects().await?,
        history: load.ledger.history().await?,
        deaths: load.ledger.deaths().await?,
        versions: load.ledger.versions().await?,
        exits: fleet.exits.take(),
        has_only_rust: settings.is_light,
    })
}

struct Trial<'a> {
    settings: Settings,
    schedule: &'a Schedule,
    fleet: &'a Fleet,
    load: &'a Load,
    faults: &'a Faults<'a>,
    probes: &'a Probes,
}

impl Trial<'_> {
    async fn conduct(&self) -> Result<()> {
        // Fifteen processes that start at once can keep cold servers from answering one of them in time.
        self.fleet.during_start(self.workers_online()).await?;
        if !self.settings.is_light {
            self.load.begin().await?;
        }
        if !self.schedule.alone.is_empty() {
            self.load.add(timed::jobs(now() + LEAD)).await?;
        }
        let over = Cell::new(false);
        let disturb = async {
            self.recovered().await;
            self.strike_alone().await?;
            self.probes.may_pause.set(true);
            self.strike_mixed().await?;
            self.recovered().await;
            self.enough_runs(self.settings.runs).await?;
            over.set(true);
            Ok(())
        };
        let edit = async {
            if self.settings.is_light {
                return Ok(());
            }
            editor::edit(self.load, self.settings.seed, &over).await
        };
        let waves = waves::send(self.load, self.probes, self.settings.runs, self.schedule.length(), &over);
        tokio::try_join!(disturb, edit, waves, self.probes.send(self.load, &over))?;
        self.recovered().await;
        let until = self.load.end().await?;
        self.drained(until).await?;
        self.fleet.stop().await;
        Ok(())
    }

    async fn workers_online(&self) -> Result<()> {
        let deadline = now() + PATIENCE;
        while self.load.ledger.online_workers().await? < self.fleet.wanted_workers() {
            if let Some(exit) = self.fleet.exits.borrow().first() {
                bail!("before any fault, {exit}");
            }
            ensure!(now() < deadline, "the workers did not come online");
            sleep(200).await;
        }
        Ok(())
    }

    async fn strike_alone(&self) -> Result<()> {
        if !self.schedule.alone.is_empty() {
            self.at_rest().await;
        }
        for fault in &self.schedule.alone {
            println!("{} alone: {}", report::stamp(now()), fault.kind);
            self.faults.strike(*fault, true).await?;
            self.at_rest().await;
        }
        Ok(())
    }

    async fn strike_mixed(&self) -> Result<()> {
        println!("{} mixed: {} faults", report::stamp(now()), self.schedule.mixed.len());
        let (faults, runs) = (&self.schedule.mixed, self.settings.runs);
        let has_waves = waves::rate(runs, self.schedule.length()) > 0;
        let due = stream::iter(faults.iter().enumerate()).then(async |(index, fault)| {
            // So that a slow machine does not make most of its runs after the last fault.
            if has_waves && index.is_multiple_of(STORM) {
                self.enough_runs(runs * index / faults.len()).await?;
            }
            sleep(fault.gap).await;
            Ok(*fault)
        });
        due.try_for_each_concurrent(None, |fault| self.faults.strike(fault, false)).await
    }

    /// A process that comes back disturbs its group once more, which must not be put down to the next fault.
    async fn at_rest(&self) {
        self.recovered().await;
        self.recovered().await;
    }

    async fn recovered(&self) {
        self.probes.caught_up(now() + AHEAD, now() + PATIENCE).await;
    }

    /// Gives up when runs have stopped coming.
    async fn enough_runs(&self, runs: usize) -> Result<()> {
        let (mut made, mut deadline) = (0, now() + PATIENCE);
        while now() < deadline {
            match self.load.ledger.effects_made().await? + self.load.bare_runs.get() {
                count if count >= runs => break,
                count if count > made => (made, deadline) = (count, now() + PATIENCE),
                _ => {}
            }
            sleep(1_000).await;
        }
        Ok(())
    }

    async fn drained(&self, until: Millis) -> Result<()> {
        sleep(until - now()).await;
        let (mut quiet_looks, mut fewest, mut deadline) = (0, usize::MAX, now() + PATIENCE);
        while now() < deadline && quiet_looks < QUIET_LOOKS {
            sleep(500).await;
            let open = self.load.ledger.open_runs().await?;
            quiet_looks = if open > 0 { 0 } else { quiet_looks + 1 };
            if open < fewest {
                (fewest, deadline) = (open, now() + PATIENCE);
            }
        }
        Ok(())
    }
}

//! A steady load with retention at work, under which nothing may keep growing. `make soak` runs this.

mod load;
#[allow(dead_code)]
#[path = "../it/alerts/receivers.rs"]
mod receivers;
#[allow(dead_code)]
#[path = "../it/rig.rs"]
mod rig;
mod samples;
mod verdict;
mod worker;

use std::cell::Cell;
use std::env::{current_exe, var, var_os};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tokio::time::{Interval, MissedTickBehavior};

use crate::load::{LINES, Load, RUNS_A_ROUND};
use crate::receivers::Receivers;
use crate::rig::{Process, Rig};
use crate::samples::Samples;

/// Set when this executable is started again as a worker, which asks it for the test `ENTRY`.
const AS_WORKER: &str = "SOAK_AS_WORKER";
const ENTRY: &str = "memory_descriptors_threads_and_tables_level_off";
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
const BACKDATE_EVERY: Duration = Duration::from_secs(20);
const VISIT_EVERY: Duration = Duration::from_secs(30);
const VISIT: Duration = Duration::from_secs(8);

/// An installation that runs from copies of its programs, so that a build meanwhile changes nothing.
struct Site {
    rig: Rig,
    output: PathBuf,
}

impl Site {
    async fn new() -> Self {
        let path = |variable: &str, default: &str| PathBuf::from(var_os(variable).unwrap_or_else(|| default.into()));
        let (rig, output) = (Rig::new().await, path("SOAK_OUTPUT", concat!(env!("CARGO_TARGET_TMPDIR"), "/soak")));
        std::fs::create_dir_all(&output).unwrap();
        std::fs::copy(path("SOAK_PROGRAM", env!("CARGO_BIN_EXE_tickline")), rig.dir.path().join("tickline")).unwrap();
        std::fs::copy(current_exe().unwrap(), rig.dir.path().join("worker")).unwrap();
        Self { rig, output }
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let (mut command, settings) = (Command::new(self.rig.dir.path().join(program)), self.rig.command(&[]));
        command.args(args).envs(settings.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(self.rig.dir.path()).stdin(Stdio::null()).env("NO_PROXY", "*");
        command
    }

    fn serve(&self, receivers: &Receivers) -> Process {
        let all = receivers.route("all", "webhook", "every = '4s'");
        let pager = receivers.route("pager", "pagerduty", "tags = ['paged']");
        std::fs::write(self.rig.dir.path().join("soak.toml"), all + &pager).unwrap();
        let command = self.command("tickline", &["serve", "--listen", "127.0.0.1:0", "--config", "soak.toml"]);
        Process::spawn(command, self.output.join("serve.log"))
    }

    fn worker(&self, log: &str) -> Process {
        let mut command = self.command("worker", &["--exact", ENTRY, "--nocapture"]);
        command.env(AS_WORKER, "1");
        Process::spawn(command, self.output.join(log))
    }

    async fn load(&self, serve: &Process) -> Load<'_> {
        let line = serve.says("serving").await;
        let port = line.rsplit_once("127.0.0.1:").unwrap().1.chars().take_while(char::is_ascii_digit);
        let token = self.command("tickline", &["token", "create", "soak"]).output().unwrap();
        assert!(token.status.success(), "{}", String::from_utf8_lossy(&token.stderr));
        let token = String::from_utf8(token.stdout).unwrap().trim().to_owned();
        Load::new(&self.rig, format!("http://127.0.0.1:{}", String::from_iter(port)), token)
    }

    /// One more worker comes for a while. Most drain, and every fourth is killed.
    async fn visit(&self, number: usize) -> anyhow::Result<()> {
        let mut visitor = self.worker("visitor.log");
        tokio::time::sleep(VISIT).await;
        if number % 4 != 3 {
            visitor.signal(Signal::SIGTERM);
            anyhow::ensure!(visitor.exit().await.success(), "a worker did not drain: {}", visitor.output());
        }
        Ok(())
    }
}

/// It keeps its phase, so the samples fall evenly over the load's rounds however long one takes.
fn every(period: Duration) -> Interval {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    ticks
}

/// Takes a step in each `period`, for ever. A stall or a deadlock may fail one, so failures are only counted.
async fn repeat(period: Duration, failures: &Cell<u32>, step: impl AsyncFn(usize) -> anyhow::Result<()>) {
    let mut ticks = every(period);
    for number in 0..usize::MAX {
        ticks.tick().await;
        if let Err(error) = step(number).await {
            eprintln!("{error:#}");
            failures.set(failures.get() + 1);
        }
    }
}

fn setting(variable: &str, default: u32) -> u32 {
    let Ok(text) = var(variable) else { return default };
    text.parse()
        .ok()
        .filter(|number| *number > 0)
        .unwrap_or_else(|| panic!("{variable} is {text:?}; give a whole number from 1"))
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_descriptors_threads_and_tables_level_off() {
    if var_os(AS_WORKER).is_some() {
        return worker::work().await.unwrap();
    }
    let (minutes, rate) = (setting("SOAK_MINUTES", 60), f64::from(setting("SOAK_RATE", 16)));
    let (length, round) = (Duration::from_secs(60) * minutes, Duration::from_secs_f64(RUNS_A_ROUND / rate));
    let (site, receivers) = tokio::join!(Site::new(), Receivers::start());
    let (serve, worker) = (site.serve(&receivers), site.worker("worker.log"));
    for (line, _) in LINES {
        site.rig.warm_up(line, 1).await;
    }
    let load = site.load(&serve).await;
    load.install(round).await.unwrap();

    let csv = site.output.join("samples.csv");
    let (mut samples, mut ended, failures) = (Samples::new(&csv), Vec::new(), Cell::new(0));
    let sample = async {
        let (started, mut ticks) = (Instant::now(), every(SAMPLE_EVERY));
        while started.elapsed() < length {
            ticks.tick().await;
            let mut figures = Vec::from(samples::of_process("serve", &serve));
            figures.extend(samples::of_process("worker", &worker));
            figures.extend(samples::of_tables(&site.rig).await);
            let runs = load.ended_runs().await.unwrap();
            samples.add(started.elapsed().as_secs(), runs, figures);
            ended.push((started.elapsed().as_secs_f64(), runs));
        }
    };
    tokio::select! {
        () = sample => {}
        () = repeat(round, &failures, async |number| load.round(number).await) => {}
        () = repeat(BACKDATE_EVERY, &failures, async |_| load.backdate().await) => {}
        () = repeat(VISIT_EVERY, &failures, async |number| site.visit(number).await) => {}
    }

    let growing = samples.report();
    let ((then, runs_then), (now, runs)) = (ended[ended.len() * 5 / 6 - 1], ended[ended.len() - 1]);
    let (last_rate, failures) = ((runs - runs_then) / (now - then), failures.get());
    let (alerts, pages) = (receivers.alerts("all").len(), receivers.pages("pager").len());
    println!("{runs} runs in {minutes} minutes, {last_rate:.1} a second in the last sixth");
    println!("{alerts} alerts, {pages} pages, {failures} failed steps of the load. Samples: {}", csv.display());
    assert!(growing.is_empty(), "still growing: {growing:?}");
    // An installation that has stopped working is level too.
    assert!(last_rate > 0.75 * rate && alerts > 0 && pages > 0 && failures <= minutes / 4, "the load was not carried");
}

//! Processor time and memory, from Linux's `/proc`. Elsewhere these figures are left out.

use std::fs::read_to_string;

use crate::figures::{CPU, PEAK_RSS, Round};

/// The unit of `/proc/PID/stat`, which is the same on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;

/// Named processes. The first is the scheduler's.
pub(crate) type Processes = Vec<(&'static str, u32)>;

/// User and system time of all threads.
pub(crate) fn cpu_seconds(pid: u32) -> Option<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // Fields are counted from the end of the program's name, which may hold spaces.
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(fields.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

/// How many entries `/proc/PID/folder` has: `task` counts threads, and `fd` descriptors.
pub(crate) fn count(pid: u32, folder: &str) -> Option<usize> {
    Some(std::fs::read_dir(format!("/proc/{pid}/{folder}")).ok()?.count())
}

/// The machine's ticks so far: those that its host gave to others while it had work, and all.
fn stolen_ticks() -> Option<(f64, f64)> {
    let stat = read_to_string("/proc/stat").ok()?;
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).map_while(|ticks| ticks.parse().ok()).collect();
    Some((*ticks.get(7)?, ticks.iter().sum()))
}

fn memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?.trim_end_matches("kB").trim();
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// What some processes have used since it was started.
pub(crate) struct Meter {
    processes: Processes,
    before: Vec<Option<f64>>,
    stolen: Option<(f64, f64)>,
}

impl Meter {
    pub(crate) fn start(processes: Processes) -> Self {
        Self { before: processes.iter().map(|(_, pid)| cpu_seconds(*pid)).collect(), processes, stolen: stolen_ticks() }
    }

    /// A round with each process's microseconds a run, the scheduler's peak memory since it began, and Kafka's now.
    pub(crate) fn read(&self, runs: usize) -> Round {
        let mut round = Round::default();
        round.set(PEAK_RSS, self.processes.first().and_then(|(_, pid)| memory_mib(*pid, "VmHWM:")));
        let stolen = stolen_ticks().zip(self.stolen).filter(|(now, before)| now.1 > before.1);
        round.set("stolen_percent", stolen.map(|(now, before)| 100.0 * (now.0 - before.0) / (now.1 - before.1)));
        let mut all = Some(0.0);
        for ((name, pid), before) in self.processes.iter().zip(&self.before) {
            let used = cpu_seconds(*pid).zip(*before).filter(|_| runs > 0).map(|(now, before)| now - before);
            let micros = used.map(|seconds| seconds * 1e6 / runs as f64);
            round.set(&format!("{name}_us_per_run"), micros);
            all = all.zip(micros).map(|(all, micros)| all + micros);
            if *name == "kafka" {
                round.set("kafka_rss_mib", memory_mib(*pid, "VmRSS:"));
            }
        }
        round.set(CPU, all);
        round
    }
}

//! What is measured, and the table that judges it. The figures of processes come from Linux's `/proc`.

use std::fs::{File, read_dir, read_to_string};
use std::io::Write;
use std::path::Path;

use crate::rig::{Process, Rig};
use crate::verdict::{Slack, Verdict, judge};

const MEMORY: Slack = Slack { fixed: 1.0, share: 0.02 };
const HANDLES: Slack = Slack { fixed: 3.0, share: 0.0 };
const ROWS: Slack = Slack { fixed: 10.0, share: 0.05 };
/// InnoDB extends a file by up to 4 MiB at once.
const DISK: Slack = Slack { fixed: 4.0, share: 0.0 };

pub(crate) struct Figure {
    name: String,
    value: f64,
    slack: Slack,
}

/// The memory is what is resident, less the program's own pages, which the kernel drops and reads again at will.
pub(crate) fn of_process(name: &str, process: &Process) -> [Figure; 3] {
    let folder = Path::new("/proc").join(process.id().to_string());
    let status = read_to_string(folder.join("status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")?.trim().parse().ok());
    let kib: f64 = kib.unwrap_or_else(|| panic!("{name} has ended"));
    let count = |entries: &str| read_dir(folder.join(entries)).unwrap().count() as f64;
    [("MiB", kib / 1024.0, MEMORY), ("descriptors", count("fd"), HANDLES), ("threads", count("task"), HANDLES)]
        .map(|(what, value, slack)| Figure { name: format!("{name} {what}"), value, slack })
}

/// The size of the schema's files, and the rows of every table in it.
pub(crate) async fn of_tables(rig: &Rig) -> Vec<Figure> {
    let files = read_dir(rig.value("SELECT CONCAT(@@datadir, DATABASE())").await).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    let disk = Figure { name: "tables MiB".into(), value: bytes as f64 / f64::from(1 << 20), slack: DISK };
    let tables = "SELECT table_name FROM information_schema.tables \
                  WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE' ORDER BY 1";
    let tables = rig.rows(tables).await;
    let counts = Vec::from_iter(tables.iter().map(|table| format!("(SELECT COUNT(*) FROM {table})")));
    let counts = rig.value(&format!("SELECT {}", counts.join(","))).await;
    let rows = tables.into_iter().zip(counts.split(' '));
    let rows = rows.map(|(name, count)| Figure { name, value: count.parse().unwrap(), slack: ROWS });
    [disk].into_iter().chain(rows).collect()
}

pub(crate) struct Samples {
    csv: File,
    all: Vec<Vec<Figure>>,
}

impl Samples {
    pub(crate) fn new(csv: &Path) -> Self {
        Self { csv: File::create(csv).unwrap(), all: Vec::new() }
    }

    pub(crate) fn add(&mut self, second: u64, runs: f64, figures: Vec<Figure>) {
        if self.all.is_empty() {
            let names = Vec::from_iter(figures.iter().map(|figure| figure.name.as_str()));
            writeln!(self.csv, "second,ended runs,{}", names.join(",")).unwrap();
        }
        let values = Vec::from_iter(figures.iter().map(|figure| format!("{:.1}", figure.value)));
        writeln!(self.csv, "{second},{runs},{}", values.join(",")).unwrap();
        self.all.push(figures);
    }

    /// Prints the table, and returns the names of the figures that grow.
    pub(crate) fn report(&self) -> Vec<&str> {
        let (mut growing, mut small, mut empty) = (Vec::new(), Vec::new(), Vec::new());
        println!("{:<28}{:>32}{:>8}", "", "in the last four sixths", "peak");
        for (index, Figure { name, slack, .. }) in self.all[0].iter().enumerate() {
            let series = Vec::from_iter(self.all.iter().map(|figures| figures[index].value));
            let Verdict { levels, is_level } = judge(&series, *slack);
            let peak = series.into_iter().fold(0.0, f64::max);
            match name.strip_prefix("tickline_") {
                Some(table) if peak == 0.0 => empty.push(table),
                Some(table) if is_level && levels.iter().all(|rows| *rows < 20.0) => small.push(table),
                _ => {
                    let levels = levels.map(|level| format!("{level:>8.1}")).concat();
                    println!("{name:<28}{levels}{peak:>8.1}  {}", if is_level { "level" } else { "GROWS" });
                }
            }
            growing.extend((!is_level).then_some(name.as_str()));
        }
        println!("Level below 20 rows: {}\nNever seen with a row: {}", small.join(", "), empty.join(", "));
        growing
    }
}

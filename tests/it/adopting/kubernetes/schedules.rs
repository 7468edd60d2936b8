//! Imported schedules against robfig/cron, the parser of Kubernetes, on generated expressions.

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;
use std::process::Command;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tickline_core::Time;
use tickline_core::schedule::{Dialect, Schedule, Zone, parse_timezone};

use super::{Outcome, import, list, plain};

const TIMES: usize = 24;
/// The start of 2027.
const AFTER: i64 = 1_798_761_600;
const BOUNDS: [(u32, u32); 5] = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)];

struct Writer {
    random: StdRng,
    /// Whether it also makes mistakes, and writes what only this parser takes.
    is_sloppy: bool,
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        (*choices.choose(&mut self.random).unwrap()).to_owned()
    }

    fn slips(&mut self) -> bool {
        self.is_sloppy && self.random.random_ratio(1, 25)
    }

    fn value(&mut self, index: usize, number: u32) -> String {
        let names = ["", "", "", "- JAN feb Mar apr MAY jun jul AUG sep oct nov DEC", "SUN mon Tue wed THU fri SAT"];
        let name = names[index].split_whitespace().nth(number as usize).filter(|_| self.random.random_ratio(1, 3));
        if self.slips() {
            let beyond = (BOUNDS[index].1 + 1).to_string();
            return self.pick(&["0", "00", "01", "+2", "?", "*", "", "L", "june", "sun", &beyond]);
        }
        name.map_or(number.to_string(), str::to_owned)
    }

    fn item(&mut self, index: usize) -> String {
        let (min, max) = BOUNDS[index];
        let low = self.random.random_range(min..=max);
        let high = self.random.random_range(low..=max);
        let (a, b) = (self.value(index, low), self.value(index, high));
        let steps: &[&str] =
            if self.slips() { &["0", "+2", "-1", "01", "9999999999"] } else { &["1", "2", "3", "7", "20"] };
        let step = self.pick(steps);
        let item = match self.random.random_range(0..9) {
            0 => self.pick(&["*", "?"]),
            1 | 2 => self.pick(&["*/", "*/", "?/"]) + &step,
            3 | 4 => format!("{a}/{step}"),
            5 => format!("{a}-{b}"),
            6 => format!("{a}-{b}/{step}"),
            _ => a,
        };
        if self.slips() { item + &self.pick(&["/2", "-", "-3", ",", "#2", "W", " 1"]) } else { item }
    }

    fn field(&mut self, index: usize) -> String {
        let items = *[1, 1, 1, 2, 3].choose(&mut self.random).unwrap();
        (0..items).map(|_| self.item(index)).collect::<Vec<_>>().join(",")
    }

    fn period(&mut self) -> String {
        let numbers = ["0", "1", "90", "1500", "1.5", ".25", "2.", "."];
        self.pick(&numbers) + &self.pick(&["h", "h", "m", "m", "s", "s", "ms", "us", "µs", "ns", "d", "H", "", "s "])
    }

    /// Most have one time of day, so that a few fire times show how the days are chosen.
    fn expression(&mut self) -> String {
        match self.random.random_range(0..20) {
            0 => {
                self.pick(&["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "@DAILY"])
            }
            1 => self.pick(&["@every ", "@every -", "@every +", "@every 1h", "@every  "]) + &self.period(),
            2..5 => format!("{} {} * * *", self.field(0), self.field(1)),
            5..8 => (0..5).map(|index| self.field(index)).collect::<Vec<_>>().join(" "),
            8..10 => format!("0 0 1 {} *", self.field(3)),
            10..12 => format!("0 0 * * {}", self.field(4)),
            _ => format!("0 0 {} * {}", self.field(2), self.field(4)),
        }
    }
}

/// For each schedule and start, robfig/cron's fire times, or `None` if it refuses the schedule.
fn theirs(questions: &[(String, i64)]) -> Vec<Option<Vec<i64>>> {
    let asked = questions.iter().map(|(text, after)| json!({"Schedule": text, "After": after, "Count": TIMES}));
    let mut go = Command::new("go");
    go.args(["run", "."]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/robfig"));
    let answers = Outcome::of(go, json!(Vec::from_iter(asked)).to_string().as_bytes()).ok().out;
    serde_json::from_str(&answers).unwrap()
}

fn times(text: &str, zone: &Zone, after: i64) -> Option<Vec<i64>> {
    let (schedule, after) = (Schedule::parse(text, Some(Dialect::Unix)).ok()?, Time::from_timestamp(after, 0));
    let times = successors(after, |at| schedule.next_after(*at, zone, after));
    Some(times.skip(1).take(TIMES).map(|at| at.timestamp()).collect())
}

/// The same for the imported jobs, which are named by their index; and the import's notes.
fn ours(questions: &[(String, i64)]) -> (Vec<Option<Vec<i64>>>, String) {
    let manifests = questions.iter().enumerate().map(|(index, (text, _))| {
        let mut cron_job = plain(&index.to_string());
        cron_job["spec"]["schedule"] = text.as_str().into();
        cron_job
    });
    let outcome = import(list(manifests), &[]).ok();
    let jobs: HashMap<usize, toml::Value> =
        outcome.jobs().into_iter().map(|job| (job["name"].as_str().unwrap().parse().unwrap(), job)).collect();
    let answer = |(index, (_, after)): (usize, &(String, i64))| {
        let job = jobs.get(&index)?;
        let text = |key| job.get(key).and_then(toml::Value::as_str);
        let zone = parse_timezone(text("timezone").unwrap_or("UTC")).unwrap();
        Some(text("schedule").map_or(Vec::new(), |schedule| times(schedule, &zone, *after).unwrap()))
    };
    (questions.iter().enumerate().map(answer).collect(), outcome.err)
}

#[test]
fn what_kubernetes_takes_is_imported_and_fires_as_there_and_the_rest_is_left_out() {
    let mut writer = Writer { random: StdRng::seed_from_u64(1), is_sloppy: true };
    let texts: BTreeSet<String> = (0..8_000).map(|_| writer.expression()).collect();
    let questions: Vec<(String, i64)> = texts.into_iter().map(|text| (text, AFTER)).collect();
    let (theirs, (ours, _)) = (theirs(&questions), ours(&questions));
    let (mut taken, mut misread, mut differing) = (0, 0, Vec::new());
    for (((text, _), theirs), ours) in questions.iter().zip(theirs).zip(ours) {
        taken += usize::from(theirs.is_some());
        misread += usize::from(theirs.is_some() && times(text, &Zone::utc(), AFTER) != theirs);
        // A field that is only a comma gets through robfig/cron, and matches nothing.
        let is_hollow = text.split(' ').any(|field| !field.is_empty() && field.trim_matches(',').is_empty());
        if ours != theirs && !(is_hollow && ours.is_none()) {
            differing.push(format!("{text}: {theirs:?}, {ours:?}"));
        }
    }
    println!("{} expressions, {taken} taken, {misread} of them wrong or refused if copied", questions.len());
    assert!(differing.is_empty(), "{} differ:\n{}", differing.len(), differing.join("\n"));
    assert!(taken > 4_000 && questions.len() - taken > 500 && misread > 500);
}

#[test]
fn in_a_zone_a_schedule_fires_as_in_kubernetes_or_has_a_note_on_the_clocks() {
    // Noon, in UTC, before each zone's changes of 2027.
    let eves = [
        ("Europe/Berlin", ["03-27", "10-30"]),
        ("America/New_York", ["03-13", "11-06"]),
        ("Australia/Sydney", ["04-03", "10-02"]),
        ("Asia/Kolkata", ["03-27", "10-30"]),
    ];
    let mut writer = Writer { random: StdRng::seed_from_u64(2), is_sloppy: false };
    let mut questions = Vec::new();
    for (zone, days) in eves.into_iter().cycle().take(1_000) {
        // At most one time an hour, so that the fire times reach past the change.
        let (minute, prefix) = (writer.pick(&["0", "15", "59", "*/60"]), writer.pick(&["TZ", "CRON_TZ"]));
        let hours = writer.field(1) + &writer.pick(&["", "", ",1", ",2", ",2,3"]);
        let text = format!("{prefix}={zone} {minute} {hours} * * *");
        let noon = |day| format!("2027-{day}T12:00:00Z").parse::<Time>().unwrap().timestamp();
        questions.extend(days.map(|day| (text.clone(), noon(day))));
    }
    let (theirs, (ours, notes)) = (theirs(&questions), ours(&questions));
    let noted = notes.lines().skip_while(|line| !line.contains("the clocks skip or repeat")).nth(1).unwrap();
    let noted: BTreeSet<usize> =
        noted.trim().split(", ").map(|name| name["orders/".len()..].parse().unwrap()).collect();
    // Each schedule is asked about twice in a row, and is noted if it differs at either change.
    let differing: BTreeSet<usize> = (0..questions.len())
        .filter(|index| ours[*index] != theirs[*index])
        .flat_map(|index| [index, index ^ 1])
        .collect();
    println!("{} schedules, {} differ when the clocks change", questions.len() / 2, differing.len() / 2);
    let wrong: Vec<_> = noted.symmetric_difference(&differing).map(|index| &questions[*index]).collect();
    assert!(wrong.is_empty() && differing.len() > 100, "{wrong:?}");
}

//! Signalling every process below this one.

use std::collections::{HashMap, HashSet};
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

struct Process {
    id: i32,
    parent: i32,
    group: i32,
}

/// Sends `signals` to each descendant once. Without Linux's `/proc`, only the group of the child `leader` is known.
pub(crate) fn signal(leader: Pid, signals: &[Signal]) {
    let known = processes().map(|all| targets(all, getpid().as_raw(), leader.as_raw()));
    for target in known.unwrap_or_else(|| vec![-leader.as_raw()]) {
        for signal in signals {
            let _ = kill(Pid::from_raw(target), *signal);
        }
    }
}

/// Parents first, in the notation of `kill`: a negative number is a group.
///
/// A signal to a group also reaches a process that was forked a moment ago, but the group must be the command's own.
fn targets(all: Vec<Process>, root: i32, leader: i32) -> Vec<i32> {
    let mut children = HashMap::<i32, Vec<Process>>::new();
    all.into_iter().for_each(|process| children.entry(process.parent).or_default().push(process));
    let (mut below, mut next) = (children.remove(&root).unwrap_or_default(), 0);
    while let Some(process) = below.get(next) {
        below.extend(children.remove(&process.id).unwrap_or_default());
        next += 1;
    }
    let own: HashSet<i32> = below.iter().map(|process| process.id).chain([leader]).collect();
    let targets = below.iter().map(|process| if own.contains(&process.group) { -process.group } else { process.id });
    let mut seen = HashSet::new();
    targets.filter(|target| seen.insert(*target)).collect()
}

fn processes() -> Option<Vec<Process>> {
    let read = |entry: fs::DirEntry| parse(&String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?));
    let all: Vec<Process> = fs::read_dir("/proc").ok()?.flatten().filter_map(read).collect();
    (!all.is_empty()).then_some(all)
}

/// `ID (NAME) STATE PARENT GROUP …`, where the name may hold anything.
fn parse(stat: &str) -> Option<Process> {
    let mut numbers = stat.rsplit_once(')')?.1.split_whitespace().skip(1).map(|number| number.parse().ok());
    Some(Process { id: stat.split_once(' ')?.0.parse().ok()?, parent: numbers.next()??, group: numbers.next()?? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_descendant_is_reached_once_and_no_other_process() {
        let all = [
            "5 (worker) S 1 5",
            "10 (our keeper) S 5 10",
            "11 (sh) S 10 11",
            "12 (a) S 1 2) S 11 11",
            "13 (timeout) S 11 13",
            "14 (sleep) S 13 13",
            "16 (its session's leader is gone) S 10 15",
            "17 (joined a stranger's group) S 14 21",
            "20 (other keeper) S 5 20",
            "21 (sh) S 20 21",
        ];
        assert_eq!(targets(all.map(|stat| parse(stat).unwrap()).into(), 10, 11), [-11, 16, -13, 17]);
    }
}

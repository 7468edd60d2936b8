//! Tells a system crontab, which has a user before each command, from a user's own.

use std::path::Path;

use super::syntax::{LAUNCHERS, is_entry, split_entry, without_options, word};

/// Accounts that give a system crontab away.
const SYSTEM_USERS: [&str; 3] = ["root", "www-data", "nobody"];
/// Accounts that give it away if a command follows them. Some are also the names of programs.
const SERVICE_USERS: &str = "postgres mysql mongodb redis apache nginx www http tomcat oracle git jenkins munin \
                             nagios zabbix cacti daemon list amavis clamav deploy ubuntu ec2-user centos admin";
/// Programs that are often followed by a path, and that no account is named after.
const FILE_TOOLS: &str =
    "echo cat cp mv rm find rsync touch mkdir chmod chown source exec perl ruby java logrotate run-parts";

pub(super) fn is_system_path(path: &Path) -> bool {
    path.ends_with("etc/crontab") || path.parent().is_some_and(|folder| folder.ends_with("cron.d"))
}

/// Whether a user's name stands before the commands, by the accounts that are named or by the columns' heading.
pub(super) fn has_users(text: &str) -> bool {
    let entries = text.lines().map(|line| line.trim_start().trim_start_matches('-')).filter(|line| is_entry(line));
    let commands: Vec<&str> = entries.map(|line| without_options(split_entry(line).1).1).collect();
    let is_account = |command: &&str| {
        (SYSTEM_USERS.contains(&word(command).0) && !word(command).1.is_empty())
            || possible_user(command).is_some_and(|first| SERVICE_USERS.split(' ').any(|user| user == first))
    };
    let is_heading = |line: &str| {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        line.starts_with('#') && ["dow user command", "* user-name command"].iter().any(|words| line.contains(words))
    };
    // People copy that heading into their own crontabs too.
    let fits_heading =
        |command: &&str| is_user_name(word(command).0) && word(command).1.starts_with(|c: char| c != '-');
    commands.iter().any(is_account) || (text.lines().any(is_heading) && commands.iter().all(fits_heading))
}

fn is_user_name(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c));
    is_plain && !LAUNCHERS.contains(&text) && !FILE_TOOLS.split(' ').any(|tool| tool == text)
}

/// The first word, if it could be an account's name and the rest looks like a command of its own.
pub(super) fn possible_user(command: &str) -> Option<&str> {
    let (first, rest) = word(command);
    let next = word(without_options(rest).1).0;
    (is_user_name(first) && (next.starts_with('/') || next == "[" || LAUNCHERS.contains(&next))).then_some(first)
}

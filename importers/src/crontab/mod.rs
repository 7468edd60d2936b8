//! Crontabs, as Vixie cron and cronie read them.

mod syntax;
mod users;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use tickline_core::schedule::{Dialect, Schedule, Zone};
use tickline_jobfile::input::{Input, lookalike};
use tickline_jobfile::json_string;
use xxhash_rust::xxh3::xxh3_64;

use self::syntax::{is_description, is_entry, split_at_percent, split_entry, variable, word};
use crate::draft::{Draft, MAX_ENTRIES};
use crate::shell::{is_shell_name, looks_secret, shell_word};

/// A shell heeds these only as it starts, so it must be started after they are set.
const STARTUP_VARIABLES: [&str; 5] = ["BASH_ENV", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "ZDOTDIR"];
const MAX_VARIABLES: usize = 1_000;
const NOT_UTF_8: char = char::REPLACEMENT_CHARACTER;
const CONVERT: &str = "is not UTF-8 text; convert the file, as with `iconv -f GBK -t UTF-8`";

/// `zone` is that of the crontab's machine. Unless `is_system` says so, the file's name and its entries tell.
pub fn import(file: &Path, line: &str, zone: Option<Zone>, is_system: Option<bool>) -> Result<Draft> {
    let input = Input::open_lossy(file)?;
    ensure!(input.text.lines().nth(MAX_ENTRIES).is_none(), "{} has over {MAX_ENTRIES} lines; split it", input.name);
    let mut draft = Draft::new(format!("crontab:{line}"));
    let mut is_system = is_system.or(users::is_system_path(file).then_some(true));
    if is_system.is_none() && users::has_users(&input.text) {
        draft.note(&input.name, "read as a system crontab, with a user before each command; if not, pass --no-system");
        is_system = Some(true);
    }
    let zone = zone.as_ref().map(Zone::name);
    let mut reader = Reader { line, zone, draft, is_system, variables: Vec::new(), comments: Vec::new() };
    for (index, line) in input.text.lines().enumerate() {
        reader.read(&format!("{}:{}", input.name, index + 1), line.trim_start())?;
        if reader.draft.is_full() {
            break;
        }
    }
    reader.draft.comment(&reader.comments.join("\n"));
    reader.draft.finish()
}

struct Reader<'a> {
    line: &'a str,
    zone: Option<&'a str>,
    draft: Draft,
    /// `None` is a user's crontab as far as can be told.
    is_system: Option<bool>,
    /// Those in force, in the order in which they were set.
    variables: Vec<(&'a str, &'a str)>,
    /// Those since the last entry.
    comments: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, place: &str, line: &'a str) -> Result<()> {
        let line = if line.contains(NOT_UTF_8) { self.without_comment(place, line) } else { line };
        if let Some(comment) = line.strip_prefix('#').map(str::trim) {
            if is_entry(comment) {
                self.draft.note(place, "an entry that is commented out stays a comment");
            }
            self.comments.push(comment);
        } else if let Some((name, value)) = variable(line) {
            ensure!(!line.contains(NOT_UTF_8), "{place}: this variable {CONVERT}");
            ensure!(self.variables.len() < MAX_VARIABLES, "{place}: at most {MAX_VARIABLES} variables may be set");
            self.set(place, name, value);
        } else if !line.is_empty() {
            self.entry(place, line)?;
        }
        if let Some(c) = lookalike(line).filter(|_| !line.starts_with('#')) {
            let code = u32::from(c);
            self.draft
                .note(place, &format!("it has `{c}` (U+{code:04X}), which is no quote, sign or space to a shell"));
        }
        Ok(())
    }

    /// What cron runs of a line that is not all UTF-8, if that part is. A variable's line has no comment.
    fn without_comment(&mut self, place: &str, line: &'a str) -> &'a str {
        let trailing = line.split_once(" #").filter(|_| variable(line).is_none());
        let code = if line.starts_with('#') { "" } else { trailing.map_or(line, |(code, _)| code) };
        // In quotes, or in the command's input, a # starts no comment.
        let is_quoted = ['"', '\''].iter().any(|quote| code.matches(*quote).count() % 2 == 1) || code.ends_with('\\');
        if code.contains(NOT_UTF_8) || is_quoted || (!code.is_empty() && split_at_percent(line).1.is_some()) {
            return line;
        }
        self.draft.note(place, &format!("a comment is dropped because it {CONVERT}"));
        code
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.variables.iter().find_map(|(known, value)| (*known == name && !value.is_empty()).then_some(*value))
    }

    fn set(&mut self, place: &str, name: &'a str, value: &'a str) {
        let is_miscased =
            ["CRON_TZ", "SHELL", "MAILTO"].iter().any(|own| *own != name && own.eq_ignore_ascii_case(name));
        let note = match name {
            _ if !is_shell_name(name) => {
                format!("`{name}` is not a name that a shell can export, so it is not set")
            }
            "MAILTO" | "MAILFROM" if !value.is_empty() => {
                format!("{name} sends no mail: output goes to the run's history")
            }
            "TZ" => "TZ is passed to the commands but, as in cron, does not move the schedules; CRON_TZ does".into(),
            "CRON_TZ" if !value.is_empty() && self.zone != Some(value) => format!(
                "CRON_TZ puts the entries below it in {value}, whatever --timezone says, as cronie does; \
                 Debian's and Ubuntu's cron ignore it, so remove the line if the crontab is from there"
            ),
            "RANDOM_DELAY" => {
                "RANDOM_DELAY became a jitter, which differs for each run; Debian's cron ignores it".into()
            }
            "BASH_ENV" => format!("bash reads {value} before each command, so the workers need that file"),
            _ if is_miscased => {
                format!("{name} is an ordinary variable, because cron knows its own only in upper case")
            }
            _ if looks_secret(name) => {
                format!("{name} is copied into scripts; if it is a secret, set it on the worker instead")
            }
            _ => String::new(),
        };
        if !note.is_empty() {
            self.draft.note(place, &note);
        }
        self.variables.retain(|(known, _)| *known != name);
        self.variables.extend(is_shell_name(name).then_some((name, value)));
    }

    fn entry(&mut self, place: &str, line: &str) -> Result<()> {
        // cronie takes a leading hyphen to mean that the run is not logged.
        let (schedule, rest) = split_entry(line.strip_prefix('-').unwrap_or(line));
        let (options, user, command) = syntax::split_command(rest, self.is_system == Some(true));
        let comments = std::mem::take(&mut self.comments);
        if let Some(why) = refusal(&schedule, user, rest, command) {
            self.draft.comment(&comments.join("\n"));
            self.draft.leave_out(place, &why, line);
            return Ok(());
        }
        let Some(zone) = self.get("CRON_TZ").or(self.zone) else {
            bail!("{place}: a crontab does not store its machine's zone; give it, as in --timezone Asia/Shanghai");
        };
        self.compare_weekdays(place, &schedule);
        let (command, input) = split_at_percent(command);
        let command = syntax::trim_command(&command);

        // The digest keeps the name when entries move, and keeps apart the entries of two crontabs in one line.
        let digest = xxh3_64(format!("{schedule}\n{user}\n{command}").as_bytes()) >> 40;
        let mut job = self.draft.job(self.line, &format!("{}-{digest:06x}", syntax::program(command)));
        job.set("handler", "cron");
        job.set("schedule", schedule);
        job.set("dialect", "unix");
        job.set("timezone", zone);
        job.set("misfire", "skip");
        job.set("script", self.script(command));
        if options.contains('s') {
            job.set("overlap", "skip");
        }
        if options.contains(['n', 'q']) {
            self.draft.note(place, "the options -n and -q are dropped: all output goes to the run's history");
        }
        if let Some(input) = input {
            job.set("payload", json_string(&input));
            self.draft.note(place, r"as in cron, what follows % is the command's input; a plain percent sign is \%");
        }
        if let Some(minutes) = self.get("RANDOM_DELAY") {
            job.set("jitter", format!("{minutes}m"));
        }
        if let Some(description) = comments.last().filter(|text| is_description(text)) {
            job.set("description", *description);
        }
        if self.is_system == Some(true) {
            job.set("owner", user);
            self.draft.note(place, &format!("ran as {user}, and will run as the worker's user"));
        } else if let Some(first) = users::possible_user(command).filter(|_| self.is_system.is_none()) {
            self.draft.note(place, &format!("`{first}` is taken for a program; if it is a user, pass --system"));
        }
        let above = &comments[..comments.len() - usize::from(job.text("description").is_some())];
        self.draft.add(place, &job, &above.join("\n"));
        Ok(())
    }

    /// Notes where cron may not have fired as the schedule will.
    fn compare_weekdays(&mut self, place: &str, schedule: &str) {
        let weekdays = schedule.split(' ').nth(4).unwrap_or_default();
        if weekdays.contains('#') {
            self.draft
                .note(place, "# now picks one such weekday of the month; Debian's cron ignores it, and fires weekly");
        } else if weekdays.contains("-sun") && weekdays != "sun-sun" {
            self.draft.note(place, "a range up to sun now has all of its days; in Debian's cron it has none");
        }
    }

    fn script(&self, command: &str) -> String {
        let shell = self.get("SHELL").unwrap_or("/bin/sh");
        let is_bourne = ["/sh", "/bash", "/dash", "/ksh", "/zsh"].iter().any(|name| shell.ends_with(name));
        let is_direct = is_bourne && STARTUP_VARIABLES.iter().all(|name| self.get(name).is_none());
        let mut script = format!("#!{}\n", if is_direct { shell } else { "/bin/sh" });
        for (name, value) in &self.variables {
            if !["CRON_TZ", "MAILTO", "MAILFROM", "RANDOM_DELAY"].contains(name) {
                script += &format!("export {name}={}\n", shell_word(value));
            }
        }
        // cron starts a command in the home folder.
        match is_direct {
            true => format!("{script}cd\n{command}\n"),
            false => format!("{script}cd\nexec {} -c {}\n", shell_word(shell), shell_word(command)),
        }
    }
}

/// Why an entry gives no job. `rest` is all that follows its schedule.
fn refusal(schedule: &str, user: &str, rest: &str, command: &str) -> Option<String> {
    if rest.contains(NOT_UTF_8) {
        return Some(format!("it {CONVERT}"));
    }
    if schedule.starts_with("export ") {
        return Some("cron has no `export`; write NAME=value".into());
    }
    if let Err(error) = Schedule::parse(schedule, Some(Dialect::Unix)) {
        return Some(error.to_string());
    }
    let sixth = word(rest).0;
    if command.is_empty() {
        Some("it has no command".into())
    } else if sixth.chars().all(|c| c.is_ascii_digit() || "*?/,-".contains(c)) {
        Some(format!("`{sixth}` looks like a sixth time field, and a crontab has five"))
    } else {
        user.contains('/').then(|| format!("`{user}` stands where a system crontab has the user's name"))
    }
}

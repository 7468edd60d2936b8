//! Crontabs, as Vixie cron and cronie read them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tickline_core::schedule::{Dialect, Schedule};
use xxhash_rust::xxh3::xxh3_64;

use super::draft::{Draft, MAX_ENTRIES};
use super::{line_arg, shell_word, slug, zone_arg};
use tickline_jobfile::input::{Input, lookalike};
use tickline_jobfile::json_string;

/// Accounts that give a system crontab away.
const SYSTEM_USERS: [&str; 3] = ["root", "www-data", "nobody"];
/// Accounts that give it away if a command follows them. Some are also the names of programs.
const SERVICE_USERS: &str = "postgres mysql mongodb redis apache nginx www http tomcat oracle git jenkins munin \
                             nagios zabbix cacti daemon list amavis clamav deploy ubuntu ec2-user centos admin";
/// Programs that are often followed by a path, and that no account is named after.
const FILE_TOOLS: &str =
    "echo cat cp mv rm find rsync touch mkdir chmod chown source exec perl ruby java logrotate run-parts";
/// A shell heeds these only as it starts, so it must be started after they are set.
const STARTUP_VARIABLES: [&str; 5] = ["BASH_ENV", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "ZDOTDIR"];
const MAX_VARIABLES: usize = 1_000;
const NOT_UTF_8: char = char::REPLACEMENT_CHARACTER;
const CONVERT: &str = "is not UTF-8 text; convert the file, as with `iconv -f GBK -t UTF-8`";
/// Words that stand in front of the program that a job is named after.
const LAUNCHERS: [&str; 15] = [
    "cd", "test", "command", "env", "nice", "nohup", "sudo", "flock", "timeout", "sh", "bash", "php", "python",
    "python3", "node",
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// The crontab; - for standard input, as in `crontab -l | tickline import crontab - ...`
    file: PathBuf,

    /// The line that the jobs go to
    #[arg(long, value_parser = line_arg)]
    line: String,

    /// The zone of the machine that ran the crontab; needed unless CRON_TZ covers every entry
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,

    /// A user's name stands before each command [default: for /etc/crontab, cron.d, and entries that run as root]
    #[arg(long, overrides_with = "no_system")]
    system: bool,

    /// No user's name stands before the commands
    #[arg(long)]
    no_system: bool,
}

pub(super) fn import(args: &Args) -> Result<Draft> {
    zone_arg(args.timezone.as_deref())?;
    let input = Input::open_lossy(&args.file)?;
    ensure!(input.text.lines().nth(MAX_ENTRIES).is_none(), "{} has over {MAX_ENTRIES} lines; split it", input.name);
    let mut draft = Draft::new(format!("crontab:{}", args.line));
    let mut is_system = args.system || (!args.no_system && is_system_path(&args.file));
    if !is_system && !args.no_system && has_users(&input.text) {
        draft.note(&input.name, "read as a system crontab, with a user before each command; if not, pass --no-system");
        is_system = true;
    }
    let mut reader = Reader { args, draft, is_system, variables: Vec::new(), comments: Vec::new() };
    for (index, line) in input.text.lines().enumerate() {
        reader.line(&format!("{}:{}", input.name, index + 1), line.trim_start())?;
        if reader.draft.is_full() {
            break;
        }
    }
    reader.draft.comment(&reader.comments.join("\n"));
    Ok(reader.draft)
}

fn is_system_path(path: &Path) -> bool {
    path.ends_with("etc/crontab") || path.parent().is_some_and(|folder| folder.ends_with("cron.d"))
}

/// Whether a user's name stands before the commands, by the accounts that are named or by the columns' heading.
fn has_users(text: &str) -> bool {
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
fn possible_user(command: &str) -> Option<&str> {
    let (first, rest) = word(command);
    let next = word(without_options(rest).1).0;
    (is_user_name(first) && (next.starts_with('/') || next == "[" || LAUNCHERS.contains(&next))).then_some(first)
}

/// The letters of the options, the user and the command. Options may stand on either side of the user.
fn split_command(text: &str, has_user: bool) -> (String, &str, &str) {
    let (before, rest) = without_options(text);
    let (user, rest) = if has_user { word(rest) } else { ("", rest) };
    let (after, command) = without_options(rest);
    (before + &after, user, command)
}

/// cronie's `-n`, and the `-q` and `-s` of the BSDs; and what follows them.
fn without_options(mut text: &str) -> (String, &str) {
    let (mut options, is_option) = (String::new(), |c| "nqs".contains(c));
    while let Some(letters) = word(text).0.strip_prefix('-').filter(|own| !own.is_empty() && own.chars().all(is_option))
    {
        options += letters;
        text = word(text).1;
    }
    (options, text)
}

struct Reader<'a> {
    args: &'a Args,
    draft: Draft,
    is_system: bool,
    /// Those in force, in the order in which they were set.
    variables: Vec<(&'a str, &'a str)>,
    /// Those since the last entry.
    comments: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn line(&mut self, place: &str, line: &'a str) -> Result<()> {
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
        self.variables
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| *value)
            .filter(|value| !value.is_empty())
    }

    fn set(&mut self, place: &str, name: &'a str, value: &'a str) {
        let is_secret = ["PASS", "SECRET", "TOKEN", "KEY"].iter().any(|word| name.to_ascii_uppercase().contains(word));
        let is_miscased =
            ["CRON_TZ", "SHELL", "MAILTO"].iter().any(|own| *own != name && own.eq_ignore_ascii_case(name));
        let note = match name {
            _ if !is_shell_name(name) => {
                return self
                    .draft
                    .note(place, &format!("`{name}` is not a name that a shell can export, so it is not set"));
            }
            "MAILTO" | "MAILFROM" if !value.is_empty() => {
                format!("{name} sends no mail: output goes to the run's history")
            }
            "TZ" => "TZ is passed to the commands but, as in cron, does not move the schedules; CRON_TZ does".into(),
            "CRON_TZ" if !value.is_empty() && self.args.timezone.as_deref() != Some(value) => format!(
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
            _ if is_secret => format!("{name} is copied into scripts; if it is a secret, set it on the worker instead"),
            _ => String::new(),
        };
        if !note.is_empty() {
            self.draft.note(place, &note);
        }
        self.variables.retain(|(known, _)| *known != name);
        self.variables.push((name, value));
    }

    fn entry(&mut self, place: &str, line: &str) -> Result<()> {
        // cronie takes a leading hyphen to mean that the run is not logged.
        let (schedule, rest) = split_entry(line.strip_prefix('-').unwrap_or(line));
        let (options, user, command) = split_command(rest, self.is_system);
        let comments = std::mem::take(&mut self.comments);
        if let Some(why) = refusal(&schedule, user, rest, command) {
            self.draft.comment(&comments.join("\n"));
            self.draft.leave_out(place, &why, line);
            return Ok(());
        }
        let Some(zone) = self.get("CRON_TZ").or(self.args.timezone.as_deref()) else {
            bail!("{place}: a crontab does not store its machine's zone; give it, as in --timezone Asia/Shanghai");
        };
        self.compare_weekdays(place, &schedule);
        let (command, input) = split_at_percent(command);
        let command = trim_command(&command);

        // The digest keeps the name when entries move, and keeps apart the entries of two crontabs in one line.
        let digest = xxh3_64(format!("{schedule}\n{user}\n{command}").as_bytes()) >> 40;
        let mut job = self.draft.job(&self.args.line, &format!("{}-{digest:06x}", program(command)));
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
        if self.is_system {
            job.set("owner", user);
            self.draft.note(place, &format!("ran as {user}, and will run as the worker's user"));
        } else if let Some(first) = possible_user(command).filter(|_| !self.args.no_system) {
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

/// The first word, and what follows the space after it.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The schedule in lower case with single spaces, and the rest.
fn split_entry(line: &str) -> (String, &str) {
    let (mut fields, mut rest) = (Vec::new(), line);
    for _ in 0..if line.trim_start().starts_with('@') { 1 } else { 5 } {
        let (field, after) = word(rest);
        fields.push(field);
        rest = after;
    }
    (fields.join(" ").trim_end().to_ascii_lowercase(), rest)
}

fn is_entry(text: &str) -> bool {
    let (schedule, command) = split_entry(text);
    !command.is_empty() && Schedule::parse(&schedule, Some(Dialect::Unix)).is_ok()
}

fn is_description(comment: &str) -> bool {
    let is_legend = comment.split_whitespace().take(3).eq(["m", "h", "dom"]);
    comment.contains(char::is_alphabetic) && !is_legend && !is_entry(comment)
}

/// `NAME = value`. Nothing in the value is expanded, and quotes around it keep its outer spaces.
fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = unquoted(name.trim());
    (!name.is_empty() && !name.contains(char::is_whitespace)).then(|| (name, unquoted(value.trim())))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn is_shell_name(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The command up to the first bare `%`, and the rest as its input, in which each further one ends a line.
fn split_at_percent(text: &str) -> (String, Option<String>) {
    let (mut parts, mut part, mut chars) = (Vec::new(), String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '%' => parts.push(std::mem::take(&mut part)),
            '\\' => match chars.next() {
                Some('%') => part.push('%'),
                next => part.extend(std::iter::once('\\').chain(next)),
            },
            c => part.push(c),
        }
    }
    parts.push(part);
    let command = parts.remove(0);
    let input = parts.join("\n");
    let ending = if input.is_empty() || input.ends_with('\n') { "" } else { "\n" };
    (command, (!parts.is_empty()).then(|| input + ending))
}

/// Without trailing space, unless that is escaped.
fn trim_command(command: &str) -> &str {
    Some(command.trim_end()).filter(|trimmed| !trimmed.ends_with('\\')).unwrap_or(command)
}

/// A guess at what the command runs, to name its job by.
fn program(command: &str) -> String {
    let steps =
        command.split(['&', ';', '|']).filter(|step| !["cd", "test", "[", "command", "."].contains(&word(step).0));
    let words = steps.flat_map(str::split_whitespace).filter(|word| !word.starts_with('-') && !word.contains('='));
    let files = words.filter_map(|word| word.rsplit('/').next()).filter(|file| !LAUNCHERS.contains(file));
    let stems = files.filter(|file| !file.ends_with(".lock")).map(|file| slug(file.split('.').next().unwrap_or(file)));
    stems.into_iter().find(|stem| stem.contains(char::is_alphabetic)).unwrap_or_else(|| "job".into())
}

//! The parts of a crontab's lines.

use tickline_core::schedule::{Dialect, Schedule};

use crate::slug;

/// Words that stand in front of the program that a job is named after.
pub(super) const LAUNCHERS: [&str; 15] = [
    "cd", "test", "command", "env", "nice", "nohup", "sudo", "flock", "timeout", "sh", "bash", "php", "python",
    "python3", "node",
];

/// The first word, and what follows the space after it.
pub(super) fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The schedule in lower case with single spaces, and the rest.
pub(super) fn split_entry(line: &str) -> (String, &str) {
    let (mut fields, mut rest) = (Vec::new(), line);
    for _ in 0..if line.trim_start().starts_with('@') { 1 } else { 5 } {
        let (field, after) = word(rest);
        fields.push(field);
        rest = after;
    }
    (fields.join(" ").trim_end().to_ascii_lowercase(), rest)
}

/// The letters of the options, the user and the command. Options may stand on either side of the user.
pub(super) fn split_command(text: &str, has_user: bool) -> (String, &str, &str) {
    let (before, rest) = without_options(text);
    let (user, rest) = if has_user { word(rest) } else { ("", rest) };
    let (after, command) = without_options(rest);
    (before + &after, user, command)
}

/// cronie's `-n`, and the `-q` and `-s` of the BSDs; and what follows them.
pub(super) fn without_options(mut text: &str) -> (String, &str) {
    let (mut options, is_option) = (String::new(), |c| "nqs".contains(c));
    while let Some(letters) = word(text).0.strip_prefix('-').filter(|own| !own.is_empty() && own.chars().all(is_option))
    {
        options += letters;
        text = word(text).1;
    }
    (options, text)
}

pub(super) fn is_entry(text: &str) -> bool {
    let (schedule, command) = split_entry(text);
    !command.is_empty() && Schedule::parse(&schedule, Some(Dialect::Unix)).is_ok()
}

pub(super) fn is_description(comment: &str) -> bool {
    let is_legend = comment.split_whitespace().take(3).eq(["m", "h", "dom"]);
    comment.contains(char::is_alphabetic) && !is_legend && !is_entry(comment)
}

/// `NAME = value`. Nothing in the value is expanded, and quotes around it keep its outer spaces.
pub(super) fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = unquoted(name.trim());
    (!name.is_empty() && !name.contains(char::is_whitespace)).then(|| (name, unquoted(value.trim())))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// The command up to the first bare `%`, and the rest as its input, in which each further one ends a line.
pub(super) fn split_at_percent(text: &str) -> (String, Option<String>) {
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
pub(super) fn trim_command(command: &str) -> &str {
    Some(command.trim_end()).filter(|trimmed| !trimmed.ends_with('\\')).unwrap_or(command)
}

/// A guess at what the command runs, to name its job by.
pub(super) fn program(command: &str) -> String {
    let steps =
        command.split(['&', ';', '|']).filter(|step| !["cd", "test", "[", "command", "."].contains(&word(step).0));
    let words = steps.flat_map(str::split_whitespace).filter(|word| !word.starts_with('-') && !word.contains('='));
    let files = words.filter_map(|word| word.rsplit('/').next()).filter(|file| !LAUNCHERS.contains(file));
    let stems = files.filter(|file| !file.ends_with(".lock")).map(|file| slug(file.split('.').next().unwrap_or(file)));
    stems.into_iter().find(|stem| stem.contains(char::is_alphabetic)).unwrap_or_else(|| "job".into())
}

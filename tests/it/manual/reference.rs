//! The manual's pages that are made from the code. Their sources are the declaration of a job's columns, the snapshots
//! and the JSON Schemas. Other tests hold the last two to what the binary does. `TICKLINE_BLESS=1` rewrites the pages.

use std::collections::BTreeMap;

use serde_json::Value;
use similar::TextDiff;
use tickline_core::column::{Column, Shape};
use tickline_core::table::Table;

use super::schema::{self, anchor, prose, table};
use super::{in_repository, read};

const MARK: &str = "<!-- Generated from";

pub(super) fn is_generated(page: &str) -> bool {
    page.starts_with(MARK)
}

fn assert_current(page: &str, source: &str, paragraphs: &[String]) {
    let mut current = format!("{MARK} {source}. Do not edit: run `make reference`. -->\n");
    current.extend(paragraphs.iter().filter(|text| !text.is_empty()).map(|text| format!("\n{text}\n")));
    if std::env::var_os("TICKLINE_BLESS").is_some() {
        std::fs::write(in_repository(page), &current).unwrap();
    }
    let stored = read(page);
    assert!(
        stored == current,
        "{page} is out of date: run `make reference`, or this test with TICKLINE_BLESS=1, and review the change\n{}",
        TextDiff::from_lines(stored.as_str(), current.as_str()).unified_diff()
    );
}

fn json(path: &str) -> Value {
    let mut value: Value = serde_json::from_str(&read(path)).unwrap();
    value.sort_all_objects();
    value
}

/// One command's help.
pub(super) struct Command<'a> {
    /// Such as `tickline job list`.
    pub(super) path: &'a str,
    about: Vec<&'a str>,
    usage: &'a str,
    sections: Vec<(&'a str, Vec<&'a str>)>,
}

/// The sections that many commands have alike.
const SHARED: [&str; 3] = ["Connection", "Logging", "Time zones"];

pub(super) fn commands_in(help: &str) -> Vec<Command<'_>> {
    let mut commands: Vec<Command> = Vec::new();
    for line in help.lines().filter(|line| !line.is_empty()) {
        if let Some(path) = line.strip_prefix("$ ").and_then(|line| line.strip_suffix(" --help")) {
            commands.push(Command { path, about: Vec::new(), usage: "", sections: Vec::new() });
            continue;
        }
        let (earlier, command) = commands.split_last_mut().map(|(last, earlier)| (&*earlier, last)).unwrap();
        if let Some(usage) = line.strip_prefix("Usage: ") {
            command.usage = usage;
        } else if command.usage.is_empty() {
            command.about.push(line);
        } else if let Some(heading) = line.strip_suffix(": as above") {
            command.sections.push(first_section(earlier, heading).clone());
        } else if let Some(heading) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            command.sections.push((heading, Vec::new()));
        } else {
            command.sections.last_mut().unwrap().1.push(line);
        }
    }
    commands
}

fn first_section<'a, 'b>(commands: &'b [Command<'a>], heading: &str) -> &'b (&'a str, Vec<&'a str>) {
    commands.iter().flat_map(|command| &command.sections).find(|section| section.0 == heading).unwrap()
}

impl Command<'_> {
    pub(super) fn has_subcommands(&self) -> bool {
        self.sections.iter().any(|section| section.0 == "Commands")
    }

    pub(super) fn takes(&self, flag: &str) -> bool {
        let mut options = self.sections.iter().flat_map(|section| entries(&section.1));
        options.any(|(name, _)| name.split([' ', '[']).any(|word| word == flag))
    }

    fn paragraphs(&self, all: &[Command]) -> Vec<String> {
        let level = "#".repeat(self.path.split(' ').count().max(2));
        let about = self.about.iter().map(|line| sentence(line)).collect::<Vec<_>>().join(" ");
        let mut paragraphs = vec![format!("{level} {}", self.path), about, format!("```text\n{}\n```", self.usage)];
        let (mut options, mut shared) = (Vec::new(), Vec::new());
        for section @ (heading, lines) in &self.sections {
            if *heading == "Commands" {
                let rows = entries(lines).into_iter().filter(|(name, _)| *name != "help").map(|(name, about)| {
                    [format!("[`{name}`](#{})", anchor(&format!("{} {name}", self.path))), prose(&about.join(" "))]
                });
                paragraphs.push(table(["Command", "What it does"], rows));
            } else if SHARED.contains(heading) && section == first_section(all, heading) {
                shared.push(format!("[{}](#options-for-{})", heading.to_lowercase(), anchor(heading)));
            } else {
                options.extend(lines);
            }
        }
        paragraphs.push(options_table(&options));
        if !shared.is_empty() {
            paragraphs.push(format!("It also takes the shared options: {}.", shared.join(", ")));
        }
        paragraphs
    }
}

/// Each entry's name and the lines that describe it, which stand beside the name or are indented below it.
fn entries<'a>(lines: &[&'a str]) -> Vec<(&'a str, Vec<&'a str>)> {
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines {
        if line.starts_with("          ") {
            entries.last_mut().unwrap().1.push(line.trim());
        } else {
            let mut parts = line.trim().splitn(2, "  ").map(str::trim);
            entries.push((parts.next().unwrap(), parts.collect()));
        }
    }
    entries
}

fn options_table(lines: &[&str]) -> String {
    let rows = entries(lines).into_iter().filter(|(name, _)| *name != "-h, --help").map(|(name, lines)| {
        let described = lines.iter().map(|line| option_line(line)).collect::<Vec<_>>();
        [format!("`{name}`"), described.join(" ")]
    });
    table(["Argument", "Meaning"], rows)
}

/// Turns clap's notes in brackets, and its list of values, into sentences.
fn option_line(line: &str) -> String {
    let note = |label: &str| line.strip_prefix(label)?.strip_suffix(']');
    if let Some(variable) = note("[env: ") {
        format!("Variable: `{}`.", variable.trim_end_matches('='))
    } else if let Some(default) = note("[default: ") {
        format!("Default: `{default}`.")
    } else if let Some(values) = note("[possible values: ") {
        format!("One of `{}`.", values.replace(", ", "`, `"))
    } else if let Some((value, about)) = line.strip_prefix("- ").and_then(|line| line.split_once(':')) {
        format!("`{value}`: {}", sentence(about.trim()))
    } else if let Some((about, default)) = line.strip_suffix(']').and_then(|line| line.split_once(" [default: ")) {
        format!("{} Default: {}", sentence(about), sentence(default))
    } else {
        sentence(line)
    }
}

fn sentence(text: &str) -> String {
    prose(text) + if text.ends_with(['.', ':']) { "" } else { "." }
}

#[test]
fn the_page_of_commands_is_current() {
    let source = "tests/it/snapshots/help.txt";
    let help = read(source);
    let commands = commands_in(&help);
    let mut page = vec![
        "# Commands and flags".to_owned(),
        "This page has what `--help` prints for every command. [The command line](cli.md) is the guide to them.".into(),
    ];
    page.extend(commands.iter().flat_map(|command| command.paragraphs(&commands)));
    for heading in SHARED {
        page.extend([
            format!("## Options for {}", heading.to_lowercase()),
            options_table(&first_section(&commands, heading).1),
        ]);
    }
    assert_current("docs/commands.md", source, &page);
}

fn route(method: &str, path: &str, operation: &Value) -> Vec<String> {
    let body = |holder: &Value| holder["content"].as_object()?.values().next().map(|it| schema::kind(&it["schema"]));
    let mut about = vec![sentence(operation["summary"].as_str().unwrap()), schema::description(operation)];
    about.extend(body(&operation["requestBody"]).map(|kind| format!("Send {kind}.")));
    for (status, answer) in operation["responses"].as_object().unwrap().iter().filter(|it| it.0 != "default") {
        about.push(format!("It answers {status}{}.", body(answer).map(|it| format!(" with {it}")).unwrap_or_default()));
    }
    about.retain(|text| !text.is_empty());
    let (mut rows, mut common) = (Vec::new(), Vec::new());
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let (name, place) = (parameter["name"].as_str().unwrap(), parameter["in"].as_str().unwrap());
        match name {
            "cursor" | "limit" => common.push(format!("[`{name}`](api.md#paging)")),
            "Idempotency-Key" => common.push(format!("[`{name}`](api.md#repeating-a-write)")),
            _ if place == "path" && parameter["description"].is_null() => {}
            _ => {
                let place = if parameter["required"] == true { format!("{place}, required") } else { place.into() };
                rows.push([
                    format!("`{name}`"),
                    place,
                    schema::kind(&parameter["schema"]),
                    schema::description(parameter),
                ]);
            }
        }
    }
    if !common.is_empty() {
        about.push(format!("It takes {}.", common.join(" and ")));
    }
    let heading = format!("### `{} {path}`", method.to_uppercase());
    vec![heading, about.join(" "), table(["Parameter", "In", "Type", "Meaning"], rows)]
}

#[test]
fn the_page_of_routes_is_current() {
    let source = "tests/it/snapshots/openapi.json";
    let document = json(source);
    let mut by_tag: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            by_tag.entry(operation["tags"][0].as_str().unwrap()).or_default().extend(route(method, path, operation));
        }
    }
    let mut page = vec![
        "# Routes".to_owned(),
        "This page has every route of the HTTP API, and then the [objects](#objects) that they take and give. A call that\n\
         fails answers with a [Problem](#problem). [The HTTP API](api.md) explains tokens, paging and errors."
            .into(),
    ];
    for (tag, routes) in by_tag {
        page.push(format!("## Routes for {tag}"));
        page.extend(routes);
    }
    page.push("## Objects".into());
    let objects = document["components"]["schemas"].as_object().unwrap();
    let objects = objects.iter().filter(|(name, _)| !name.starts_with(schema::PAGE));
    page.extend(objects.flat_map(|(name, object)| schema::section(name, object)));
    assert_current("docs/routes.md", source, &page);
}

#[test]
fn the_page_of_wire_formats_is_current() {
    let mut page = vec![
        "# Wire formats".to_owned(),
        "This page has every field of the three messages that workers exchange with Tickline over Kafka, in alphabetical\n\
         order. [The worker protocol](protocol.md) says when to send each, and in which order a report's fields apply."
            .into(),
        "## Messages".into(),
    ];
    let (mut parts, mut titles) = (BTreeMap::new(), Vec::new());
    for message in ["run", "report", "control"] {
        let root = json(&format!("schemas/json/{message}.schema.json"));
        let title = root["title"].as_str().unwrap();
        page.extend(schema::section(title, &root));
        page.push(format!("```json\n{}\n```", read(&format!("schemas/json/{message}.example.json")).trim_end()));
        parts.extend(root["$defs"].as_object().unwrap().clone());
        titles.push(title.to_owned());
    }
    page.push("## Their parts".into());
    let parts = parts.iter().filter(|(name, _)| !titles.contains(name));
    page.extend(parts.flat_map(|(name, part)| schema::section(name, part)));
    assert_current("docs/wire.md", "schemas/json", &page);
}

fn holds(shape: Shape) -> String {
    match shape {
        Shape::Line | Shape::Name => "A [name](sql.md#limits)".into(),
        Shape::Text(most) => format!("Up to {most} characters"),
        Shape::Long => "Text".into(),
        Shape::Script => "A [script](runners.md#scripts)".into(),
        Shape::Json => "JSON".into(),
        Shape::Names => "A JSON array of strings".into(),
        Shape::Weekdays => "Weekdays, with commas between them".into(),
        Shape::Choice(words) => format!("One of `{}`", words().join("`, `")),
        Shape::Duration => "A [duration](schedules.md#durations)".into(),
        Shape::Number(least, i32::MAX) => format!("A number from {least}"),
        Shape::Number(least, most) => format!("A number from {least} to {most}"),
        Shape::Flag => "True or false".into(),
        Shape::Instant => "A [`TIMESTAMP`](jobs.md#times-and-zones-in-sql)".into(),
        Shape::Millis => "Unix milliseconds".into(),
        Shape::Date => "A date".into(),
    }
}

fn job_column(column: &Column) -> [String; 4] {
    let default = match (column.default, column.shape) {
        _ if column.is_required => "Required".to_owned(),
        (Some(value), Shape::Flag) => (value != "0").to_string(),
        (value, _) => value.map(|value| format!("`{value}`")).unwrap_or_default(),
    };
    let meaning = if column.help.is_empty() { format!("The job's {}", column.name) } else { prose(column.help) };
    [format!("`{}`", column.name), meaning, holds(column.shape), default]
}

#[test]
fn the_page_of_job_columns_is_current() {
    let page = [
        "# Job columns".to_owned(),
        "These are the columns of `tickline_jobs` that you write. Each is also a field of the API and a key of a job file,\n\
         under the same name. `line` and `name` together identify the job. A column with no default here is NULL."
            .into(),
        table(["Column", "Meaning", "Holds", "Default"], Table::Jobs.columns().iter().map(job_column)),
        "[Creating and changing jobs](jobs.md) explains most of them. The others are in [Schedules](schedules.md),\n\
         [Calendars](calendars.md), [Alerts](alerts.md), [Search](search.md),\n\
         [Workflows](workflows.md), [Splitting and routing work](fan-out.md) and [Jobs in git](jobs-in-git.md). The\n\
         [SQL reference](sql.md#tickline_jobs) has the three columns that Tickline writes."
            .into(),
    ];
    assert_current("docs/job-columns.md", "core/src/definition.rs", &page);
}

fn definition(kind: &str, name: &str, lines: &[&str]) -> Vec<String> {
    let (mut columns, mut rules) = (Vec::new(), Vec::new());
    for (word, rest) in lines.iter().filter_map(|line| line.trim().split_once(' ')) {
        match (word, rest.split_once(' ')) {
            ("CHECK", _) => rules.push(format!("- `{rest}`")),
            ("KEY", Some((key, columns))) => {
                rules.insert(0, format!("- `{key}`: `({})` is unique", columns.replace(',', ", ")))
            }
            _ => columns.push((format!("`{word}`"), rest)),
        }
    }
    let heading = format!("## {name}");
    if kind == "VIEW" {
        let rows = columns.into_iter().map(|(column, kind)| [column, kind.to_owned()]);
        return vec![heading, "This is a view.".into(), table(["Column", "Holds"], rows)];
    }
    let rows = columns.into_iter().map(|(column, rest)| {
        let (kind, default) =
            rest.split_once(" DEFAULT ").map_or((rest, String::new()), |it| (it.0, format!("`{}`", it.1)));
        [column, format!("`{kind}`"), default]
    });
    vec![heading, table(["Column", "Type", "Default"], rows), "Its keys and constraints are:".into(), rules.join("\n")]
}

#[test]
fn the_page_of_table_definitions_is_current() {
    let source = "tests/it/snapshots/tables.txt";
    let tables = read(source);
    let lines: Vec<&str> = tables.lines().collect();
    let mut page = vec![
        "# Table definitions".to_owned(),
        "This page has the types, defaults and constraints of the tables and views that you may use. The\n\
         [SQL reference](sql.md) says what each column means. Text columns are wider than their limits, so that a constraint,\n\
         whose name states its rule, refuses a long value even in a session that would otherwise cut it."
            .into(),
    ];
    for chunk in lines.chunk_by(|_, next| next.starts_with(' ')) {
        let (kind, name) = chunk[0].split_once(' ').unwrap();
        page.extend(definition(kind, name, &chunk[1..]));
    }
    assert_current("docs/tables.md", source, &page);
}

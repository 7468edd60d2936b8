//! JSON Schemas as Markdown, for the pages of routes and of wire formats.

use serde_json::Value;

/// Starts the name of a schema that is one page of a list.
pub(super) const PAGE: &str = "Page_";

/// Plain text with `code` in it, on one line, with nothing that Markdown would take for emphasis, HTML or a link.
pub(super) fn prose(text: &str) -> String {
    let word = |word: &str| match word.split_at(word.trim_end_matches([' ', ';', ',', '.']).len()) {
        (address, rest) if address.contains("://") => format!("`{address}`{rest}"),
        _ => word.replace('*', "\\*").replace('<', "&lt;"),
    };
    let text = text.replace('\n', " ");
    let parts = text.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.split_inclusive(' ').map(word).collect::<String>(),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("`")
}

pub(super) fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

/// Empty when there are no rows.
pub(super) fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() { body } else { format!("| {} |\n|{}{body}", head.join(" | "), "---|".repeat(N)) }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["oneOf"]).chain(list(&schema["anyOf"]))
}

/// The first paragraph of what the schema, or one of its choices, says of itself.
pub(super) fn description(schema: &Value) -> String {
    let text = std::iter::once(schema).chain(choices(schema)).find_map(|schema| schema["description"].as_str());
    prose(text.and_then(|text| text.split("\n\n").next()).unwrap_or_default())
}

/// A type in a few words, with a link to each named one.
pub(super) fn kind(schema: &Value) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let link = |name: &str| format!("[{name}](#{})", anchor(name));
        return name.strip_prefix(PAGE).map_or_else(|| link(name), |item| format!("a page of {}", link(item)));
    }
    let named = schema["type"].as_str().into_iter().chain(list(&schema["type"]).filter_map(Value::as_str));
    let own = named.map(|name| match (name, schema["format"].as_str()) {
        ("array", _) => format!("list of {}", kind(&schema["items"])),
        ("string", Some("date-time")) => "time".to_owned(),
        ("string", Some("date")) => "date".to_owned(),
        _ => name.to_owned(),
    });
    let mut kinds: Vec<String> = own.chain(choices(schema).map(kind)).collect();
    kinds.sort_by_key(|kind| kind == "null");
    if kinds.is_empty() { "any JSON".to_owned() } else { kinds.join(" or ") }
}

/// A named schema's heading, description, and fields or values.
pub(super) fn section(name: &str, schema: &Value) -> Vec<String> {
    let mut about = vec![description(schema)];
    let mut fields = Vec::new();
    for part in std::iter::once(schema).chain(list(&schema["allOf"])) {
        if part["$ref"].is_string() {
            about.push(format!("It has all the fields of {}.", kind(part)));
        }
        for (field, schema) in part["properties"].as_object().into_iter().flatten() {
            let required = if list(&part["required"]).any(|name| name == field) { "yes" } else { "" };
            fields.push([format!("`{field}`"), kind(schema), required.to_owned(), description(schema)]);
        }
    }
    let words: Vec<&str> = list(&schema["enum"]).filter_map(Value::as_str).collect();
    if !words.is_empty() {
        about.push(format!("It is one of `{}`.", words.join("`, `")));
    }
    let values = choices(schema).filter_map(|it| Some([format!("`{}`", it["const"].as_str()?), description(it)]));
    vec![
        format!("### {name}"),
        about.join(" ").trim().to_owned(),
        table(["Field", "Type", "Required", "Meaning"], fields),
        table(["Value", "Meaning"], values),
    ]
}

//! Today's surface has all of the first release's. Blessing a snapshot cannot hide a loss from these tests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::rig::program;

/// What a script can depend on in one command's help: its usage, and each entry with its variable, default and values.
fn promises<'a>(help: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let (mut promises, mut entry) = (BTreeSet::new(), "");
    for line in help {
        let text = line.trim();
        if line.starts_with("          ") {
            if text.starts_with('[') {
                promises.insert(format!("{entry} {text}"));
            } else if let Some((value, _)) = text.strip_prefix("- ").and_then(|text| text.split_once(':')) {
                promises.insert(format!("{entry} = {value}"));
            }
        } else if (line.starts_with("  ") && !text.is_empty()) || line.starts_with("Usage: ") {
            entry = text.split("  ").next().unwrap();
            promises.insert(entry.to_owned());
        }
    }
    promises
}

#[test]
fn each_command_keeps_its_arguments_flags_variables_and_defaults() {
    let frozen = include_str!("frozen/help.txt");
    let shared = |heading: &str| {
        frozen.split_once(&format!("\n{heading}:\n")).unwrap().1.lines().take_while(|line| line.starts_with(' '))
    };
    let mut kept = 0;
    for (args, help) in frozen.split("$ tickline ").skip(1).map(|command| command.split_once('\n').unwrap()) {
        let elsewhere = help.lines().filter_map(|line| line.strip_suffix(": as above")).flat_map(shared);
        let then = promises(help.lines().chain(elsewhere));
        let now = String::from_utf8(program().env_clear().args(args.split(' ')).output().unwrap().stdout).unwrap();
        let now = promises(now.lines());
        assert!(then.is_subset(&now), "`tickline {args}` has lost {:?}", then.difference(&now));
        kept += then.len();
    }
    assert!(kept > 500, "only {kept} were compared");
}

#[test]
fn each_table_and_view_keeps_its_columns_with_their_order_types_and_defaults() {
    fn columns(snapshot: &str) -> BTreeMap<&str, Vec<&str>> {
        let (mut tables, mut table) = (BTreeMap::<_, Vec<_>>::new(), "");
        for line in snapshot.lines().filter(|line| !line.starts_with("  CHECK ") && !line.starts_with("  KEY ")) {
            match line.strip_prefix("  ") {
                Some(column) => tables.entry(table).or_default().push(column),
                None => table = line,
            }
        }
        tables
    }
    let (then, now) = (columns(include_str!("frozen/tables.txt")), columns(include_str!("../snapshots/tables.txt")));
    assert!(then.len() >= 10);
    for (table, old) in then {
        assert_eq!(now[table][..old.len()], old, "{table}");
        for added in now[table][old.len()..].iter().filter(|column| column.contains("NOT NULL")) {
            assert!(added.contains("DEFAULT"), "an INSERT of the first release lacks {added} of {table}");
        }
    }
}

/// Notes each place at which `now` lacks something of `then`, or asks more of a caller.
fn compare(at: &str, then: &Value, now: &Value, faults: &mut Vec<String>) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, old) in then {
                let is_prose = ["description", "summary"].contains(&key.as_str()) && old.is_string();
                // What a caller must send is compared apart, and `api` holds real answers to the fields that they must have.
                if !(is_prose || (key == "required" && old.is_array())) {
                    compare(&format!("{at}/{key}"), old, now.get(key).unwrap_or(&Value::Null), faults);
                }
            }
        }
        (Value::Array(then), Value::Array(now)) if at.ends_with("/parameters") => {
            let named = |list: &[Value], name: &Value| list.iter().find(|other| other["name"] == *name).cloned();
            for old in then {
                compare(&format!("{at}/{}", old["name"]), old, &named(now, &old["name"]).unwrap_or_default(), faults);
            }
            let demanded = now.iter().filter(|new| new["required"] == true && named(then, &new["name"]).is_none());
            faults.extend(demanded.map(|new| format!("{at}: {} is now required", new["name"])));
        }
        (Value::Array(then), Value::Array(now)) if at.ends_with("/enum") => {
            faults.extend(then.iter().filter(|old| !now.contains(old)).map(|old| format!("{at}: {old} is gone")));
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (old, new)) in then.iter().zip(now).enumerate() {
                compare(&format!("{at}/{index}"), old, new, faults);
            }
        }
        _ if then == now => {}
        _ => faults.push(format!("{at}: {then} is now {now}")),
    }
}

/// The fields that a request's body must have.
fn required(document: &Value, schema: &Value) -> Vec<Value> {
    let schema = super::api::resolved(document, schema);
    let parts = schema["allOf"].as_array().into_iter().flatten().flat_map(|part| required(document, part));
    parts.chain(schema["required"].as_array().cloned().unwrap_or_default()).collect()
}

#[test]
fn the_api_keeps_each_route_parameter_and_field_and_asks_for_no_more() {
    let then = super::api::frozen_document();
    let now: Value = serde_json::from_str(include_str!("../snapshots/openapi.json")).unwrap();
    let mut faults = Vec::new();
    for part in ["paths", "components", "security"] {
        compare(part, &then[part], &now[part], &mut faults);
    }
    for (method, route) in super::api::operations(&then) {
        let demands = |document: &Value| {
            let body = &document["paths"][&route][&method]["requestBody"];
            (body["required"] == true).then(|| required(document, &body["content"]["application/json"]["schema"]))
        };
        if demands(&now) != demands(&then) {
            faults.push(format!("{method} {route}: the body needs {:?}, and not {:?}", demands(&now), demands(&then)));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

//! A column's value as JSON, and its schema.

use std::collections::BTreeMap;

use chrono::SubsecRound;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tickline_core::column::{Cell, Column, Shape};
use tickline_core::table::{Record, Table};
use tickline_core::{Time, check};
use tickline_store::admin::Json;
use utoipa::openapi::schema::{ArrayBuilder, OneOfBuilder, SchemaType};
use utoipa::openapi::{KnownFormat, ObjectBuilder, Ref, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::extract::parse;
use crate::problem::{Problem, Result};

/// `None` for null.
pub(super) fn from_json(column: &Column, json: &RawValue) -> Result<Option<Cell>> {
    let name = column.name;
    Ok(match column.shape {
        Shape::Json => (json.get() != "null").then(|| Cell::Text(json.get().to_owned())),
        Shape::Names => {
            let names = typed::<Vec<String>>(name, json)?.filter(|names| !names.is_empty());
            names.map(|names| Cell::Text(serde_json::Value::from(names).to_string()))
        }
        Shape::Weekdays => typed::<Vec<String>>(name, json)?.map(|days| Cell::Text(days.join(","))),
        Shape::Number(..) | Shape::Millis => typed(name, json)?.map(Cell::Number),
        Shape::Flag => typed(name, json)?.map(Cell::Flag),
        Shape::Instant => typed::<Time>(name, json)?.map(|at| Cell::Instant(at.trunc_subsecs(3))),
        Shape::Date => typed(name, json)?.map(Cell::Date),
        _ => typed(name, json)?.map(Cell::Text),
    })
}

pub(super) fn typed<T: DeserializeOwned>(field: &str, json: &RawValue) -> Result<Option<T>> {
    parse(json.get().as_bytes()).map_err(|problem| Problem::invalid(field, format!("{field}: {problem}")))
}

pub(super) fn to_json(column: &Column, cell: Option<Cell>) -> Box<RawValue> {
    let json = match (column.shape, cell) {
        (_, None) => return Box::default(),
        (Shape::Json, Some(Cell::Text(text))) => RawValue::from_string(text),
        // What is no list of names stays in sight, and keeps the job invalid until it is mended.
        (Shape::Names, Some(Cell::Text(text))) => {
            to_raw_value(&serde_json::from_str::<Vec<String>>(&text).unwrap_or_else(|_| vec![text]))
        }
        (_, Some(Cell::Text(text))) => to_raw_value(&text),
        (_, Some(Cell::Number(number))) => to_raw_value(&number),
        (_, Some(Cell::Flag(flag))) => to_raw_value(&flag),
        (_, Some(Cell::Instant(at))) => to_raw_value(&at),
        (_, Some(Cell::Date(day))) => to_raw_value(&day),
    };
    json.unwrap_or_default()
}

pub(super) fn schema(column: &Column) -> Schema {
    let (help, or_null) = (column.api_help.or(Some(column.help)), |kind| SchemaType::from_iter([kind, Type::Null]));
    let (kind, format) = match column.shape {
        Shape::Json => {
            let null = OneOfBuilder::new().item(ObjectBuilder::new().schema_type(Type::Null));
            return Schema::OneOf(null.item(Ref::from_schema_name(Json::name())).description(help).build());
        }
        Shape::Names | Shape::Weekdays => {
            let list = ArrayBuilder::new().schema_type(or_null(Type::Array)).items(String::schema());
            return Schema::Array(list.description(help).build());
        }
        Shape::Number(..) | Shape::Millis => (Type::Integer, Some(KnownFormat::Int64)),
        Shape::Flag => (Type::Boolean, None),
        Shape::Instant => (Type::String, Some(KnownFormat::DateTime)),
        Shape::Date => (Type::String, Some(KnownFormat::Date)),
        _ => (Type::String, None),
    };
    let value = ObjectBuilder::new().schema_type(or_null(kind)).format(format.map(SchemaFormat::KnownFormat));
    Schema::Object(value.description(help).build())
}

/// The row that has the fields of `object`, if it passes the checks that a job file's would.
pub(super) fn checked_record(table: Table, object: impl Serialize) -> Result<Record> {
    let fields: BTreeMap<String, Box<RawValue>> = parse(&serde_json::to_vec(&object).map_err(Problem::internal)?)?;
    let mut record = Record::new(table);
    for (column, json) in table.columns().iter().filter_map(|column| Some((column, fields.get(column.name)?))) {
        record.cells.extend(from_json(column, json)?.map(|cell| (column.name, cell)));
    }
    check::record(&record).into_iter().next().map_or(Ok(record), |fault| Err(fault.into()))
}

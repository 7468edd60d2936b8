//! The console's files, compiled in. They hold no data: the page asks for a token, and gets all else from the API.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use serde_json::{Value, json};
use tickline_core::column::{Column, Shape};
use tickline_core::definition::Definition;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { [$(($name, include_str!(concat!("../console/", $name)))),+] };
}

pub(crate) fn routes() -> Router {
    let files = files![
        "index.html",
        "style.css",
        "icon.svg",
        "api.js",
        "app.js",
        "chart.js",
        "dom.js",
        "graph.js",
        "json.js",
        "live.js",
        "time.js",
        "widgets.js",
        "pages/job-form.js",
        "pages/job.js",
        "pages/lists.js",
        "pages/overview.js",
        "pages/run.js",
    ];
    let files =
        files.map(|(name, text)| (name, Bytes::from(text))).into_iter().chain([("columns.js", columns().into())]);
    files.fold(Router::new(), |router, (name, text)| {
        let (path, media_type) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/console/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/console/{name}"), "image/svg+xml"),
            _ => (format!("/console/{name}"), "text/javascript; charset=utf-8"),
        };
        router.route(&path, get(move || async move { ([(header::CONTENT_TYPE, media_type)], text) }))
    })
}

/// A module that lists a job's columns, for its form and its page.
fn columns() -> String {
    let describe = |column: &Column| {
        let kind = match column.shape {
            Shape::Json => json!("json"),
            Shape::Script => json!("script"),
            Shape::Names => json!("list"),
            Shape::Duration => json!("duration"),
            Shape::Number(..) => json!("number"),
            Shape::Flag => json!("flag"),
            Shape::Instant => json!("time"),
            Shape::Millis => json!("millis"),
            Shape::Choice(words) => json!(words()),
            _ => json!("text"),
        };
        json!({ "name": column.name, "kind": kind, "help": column.help, "usual": column.default, "timing": column.is_timing })
    };
    format!("export const COLUMNS = {};\n", Value::from_iter(Definition::COLUMNS.iter().map(describe)))
}

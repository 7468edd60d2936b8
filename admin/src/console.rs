//! The console's files, compiled in. They hold no data: the page asks for a token, and gets all else from the API.
//!
//! `make console` writes them from the source in `console/`.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use tickline_core::column::{Column, Shape};
use tickline_core::definition::Definition;
use tower_http::compression::CompressionLayer;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

pub(crate) fn routes() -> Router {
    let files = FILES.files().filter_map(|file| Some((file.path().to_str()?, Bytes::from(file.contents()))));
    let router = files.chain([("columns.js", columns().into())]).fold(Router::new(), |router, (name, bytes)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/console/{name}") };
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        };
        router.route(&path, get(move || async move { ([(header::CONTENT_TYPE, media_type)], bytes) }))
    });
    router.route_layer(CompressionLayer::new())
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

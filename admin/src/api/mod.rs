//! The routes under `/api/v1`. Each is declared once, for the router and for the OpenAPI document.

pub(crate) mod alerts;
pub(crate) mod apply;
pub(crate) mod body;
pub(crate) mod bulk;
pub(crate) mod calendars;
mod cells;
mod dead_letters;
mod dependencies;
pub(crate) mod erase;
pub(crate) mod export;
mod firing;
pub(crate) mod invalidated;
pub(crate) mod job_fields;
mod job_trials;
mod job_writes;
pub(crate) mod jobs;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod preview;
pub(crate) mod remarks;
pub(crate) mod requests;
mod rights;
pub(crate) mod runs;
mod stats;
pub(crate) mod tokens;
pub(crate) mod trends;
pub(crate) mod upcoming;
pub(crate) mod workers;
mod workflows;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{any, get};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, Ref, Required, ResponseBuilder, Type};
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::router::OpenApiRouter;

use crate::problem::Problem;
use crate::{Admin, write};

/// The header in which every answer to a known caller names the server's version.
pub(crate) const VERSION_HEADER: &str = "tickline-version";
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(OpenApi)]
#[openapi(
    info(title = "Tickline", description = "Jobs, runs, lines and workers. Percent-encode names and run keys in paths."),
    components(schemas(Problem)),
    security(("token" = [])),
)]
struct Document;

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct OfLine {
    /// Only this line. By default, all that the token is for.
    pub(crate) line: Option<String>,
}

fn described() -> OpenApiRouter<Admin> {
    let parts = [
        jobs::routes(),
        job_writes::routes(),
        job_trials::routes(),
        workflows::routes(),
        dependencies::routes(),
        runs::routes(),
        dead_letters::routes(),
        requests::routes(),
        lines::routes(),
        limits::routes(),
        workers::routes(),
        calendars::routes(),
        preview::routes(),
        stats::routes(),
        tokens::routes(),
        erase::routes(),
        trends::routes(),
        alerts::routes(),
        firing::routes(),
        upcoming::routes(),
        bulk::routes(),
        apply::routes(),
        export::routes(),
    ];
    let version_1 = parts.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge);
    OpenApiRouter::with_openapi(Document::openapi()).nest("/api/v1", version_1)
}

/// They need a [`crate::access::Caller`] among the request's extensions.
pub(crate) fn routes(admin: &Admin) -> Router {
    let wrong_method = || async {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "the Allow header lists this route's methods")
    };
    Router::from(described())
        .method_not_allowed_fallback(wrong_method)
        .route("/api/{*rest}", any(|| async { Problem::not_found("such route; /api/openapi.json lists them") }))
        .route_layer(axum::middleware::from_fn_with_state(admin.clone(), write::once))
        .route_layer(axum::middleware::from_fn(crate::withhold::payloads))
        .route_layer(axum::middleware::map_response(async |answer: Response| ([(VERSION_HEADER, VERSION)], answer)))
        .with_state(admin.clone())
}

/// The OpenAPI document holds no data, so it needs no token.
pub(crate) fn document() -> Router {
    let mut document = described().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure =
        ResponseBuilder::new().description("Why it failed").content("application/problem+json", problem).build();
    let key =
        ParameterBuilder::new().name("Idempotency-Key").parameter_in(ParameterIn::Header).required(Required::False);
    let key = key
        .description(Some("For a day, a call with the same key is answered as the first was"))
        .schema(Some(
            ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)).max_length(Some(write::MAX_KEY_BYTES)),
        ))
        .build();
    for path in document.paths.paths.values_mut() {
        for write in [&mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten() {
            write.parameters.get_or_insert_default().push(key.clone());
            write.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
        if let Some(read) = &mut path.get {
            read.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    let mut json = serde_json::to_value(document).unwrap_or_default();
    crate::withhold::describe(&mut json["components"]["schemas"]);
    keep_choices_apart(&mut json);
    let json = json.to_string();
    Router::new().route("/api/openapi.json", get(|| async { write::respond(StatusCode::OK, json) }))
}

/// An optional `AnyJson` is written as one of `null` and any JSON. A validator refuses a `null` for being both.
fn keep_choices_apart(schema: &mut Value) {
    for choice in schema.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
        if choice["$ref"] == "#/components/schemas/AnyJson" {
            choice["not"] = json!({ "type": "null" });
        }
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(keep_choices_apart),
        Value::Array(items) => items.iter_mut().for_each(keep_choices_apart),
        _ => {}
    }
}

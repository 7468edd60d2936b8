//! Applying a job file.

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tickline_core::check::Fault;
use tickline_core::table::{Change, Record, Table};
use tickline_jobfile::input::{Input, Saved};
use tickline_jobfile::plan::{Options, Plan};
use tickline_jobfile::read::{self, JobFile};
use tickline_jobfile::{Sight, difference, label};
use tickline_schemas::is_line_name;
use tickline_store::admin::Writing;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::invalidated::Invalidated;
use super::remarks::Remarks;
use super::rights;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::Query;
use crate::problem::{Problem, Result};
use crate::write::Writer;

pub(crate) const TOML: &str = "application/toml";
/// How often to try while other transactions are in the way.
const TRIES: u32 = 5;
/// A problem may repeat the file's name.
const MAX_NAME_BYTES: usize = 255;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    // Every write's body has been bounded before it comes here.
    OpenApiRouter::new().routes(routes!(apply_file)).layer(DefaultBodyLimit::disable())
}

/// How to apply a file. A misspelt `dry_run` must not make a real change, so an unknown one is refused.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ApplyOptions {
    /// Say what would change, and change nothing. A viewer may ask; rights that the token lacks are then warnings.
    #[serde(default)]
    pub dry_run: bool,
    /// Delete the jobs of the token's lines that have this file's `managed_by` and are no longer in it.
    #[serde(default)]
    pub prune: bool,
    /// Change jobs that have another `managed_by`, and give them this file's.
    #[serde(default)]
    pub take_over: bool,
    /// What messages call the file.
    pub file: Option<String>,
}

/// What an apply has done, or would do.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Applied {
    pub dry_run: bool,
    /// Counts of rows.
    pub created: usize,
    pub changed: usize,
    pub deleted: usize,
    pub unchanged: usize,
    /// How many jobs have left the file, and are kept for want of `prune`.
    pub strays: usize,
    /// They may quote payloads and are not stored, so this is null in an answer that an `Idempotency-Key` repeats.
    pub changes: Option<Vec<AppliedChange>>,
    pub warnings: Remarks,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalidated: Option<Invalidated>,
}

/// A row that an apply writes.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AppliedChange {
    /// `create`, `update` or `delete`.
    pub action: String,
    /// Such as `job billing/nightly`.
    pub subject: String,
    /// For people: an indented line or more for each key that changes.
    pub difference: String,
}

/// Make the database match a job file, in one transaction
#[utoipa::path(post, path = "/apply", tag = "files", params(ApplyOptions),
    request_body(content = String, content_type = "application/toml", description = "The job file, of 4 MiB at most"),
    responses((status = 200, description = "What changed", body = Applied)))]
async fn apply_file(
    writer: Writer,
    Query(options): Query<ApplyOptions>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let media_type = crate::guard::text(&headers, "content-type").and_then(|value| value.split(';').next());
    if media_type.map(str::trim) != Some(TOML) {
        let detail = "send the job file itself, with `Content-Type: application/toml`";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_toml", detail));
    }
    let role = if options.dry_run { Role::Viewer } else { Role::Operator };
    writer.caller.needs(role)?;
    let name = options.file.as_deref().unwrap_or("the file");
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..].to_owned();
    let (input, file) = off_the_runtime(move || read(&Saved { name, bytes: body.into() })).await??;
    let applying = Applying { writer: &writer, options: &options, input: &input, file: &file };
    applying.admit(role)?;
    let (writing, plan) = applying.write().await?;

    let count = |wanted| plan.changes.iter().filter(|change| action(change) == wanted).count();
    let mut applied = Applied {
        dry_run: options.dry_run,
        created: count("create"),
        changed: count("update"),
        deleted: count("delete"),
        unchanged: plan.unchanged,
        strays: plan.strays,
        changes: None,
        invalidated: Invalidated::seen_by(&plan.review, &writer.caller),
        warnings: applying.remarks(plan.warnings),
    };
    writer.commit(writing, None, StatusCode::OK, &applied).await?;
    off_the_runtime(move || {
        applied.changes = Some(plan.changes.iter().map(shown).collect());
        axum::Json(applied).into_response()
    })
    .await
}

/// A large file takes seconds of a core, and the process may be dispatching runs too.
pub(super) async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)
}

fn read(saved: &Saved) -> Result<(Input, JobFile)> {
    let input = Input::of(saved).map_err(|error| Problem::invalid("", error.to_string()))?;
    let file = JobFile::read(&input).map_err(|problems| Remarks::of(&input, problems).invalid(&input.name))?;
    Ok((input, file))
}

struct Applying<'a> {
    writer: &'a Writer,
    options: &'a ApplyOptions,
    input: &'a Input,
    file: &'a JobFile,
}

impl Applying<'_> {
    fn caller(&self) -> &Caller {
        &self.writer.caller
    }

    /// Refuses, before any row is read or locked, a file that names a line on which the caller lacks `role`.
    fn admit(&self, role: Role) -> Result<()> {
        fn line(record: &Record) -> Option<&str> {
            record.text("line").filter(|_| matches!(record.table, Table::Jobs | Table::Lines | Table::Limits))
        }
        self.invalid(self.options.prune.then(|| self.file.check_prune()).flatten().into_iter().collect())?;
        // MySQL finds a line by its name with spaces after it too, so a name that is no line's goes no further.
        let misnamed =
            |record: &Record| line(record).filter(|line| !is_line_name(line)).map(|_| Fault::new("line", ""));
        if !self.file.objections(misnamed).is_empty() {
            return self.invalid(self.file.check(self.writer.store.now()));
        }
        self.forbidden(self.file.objections(|record| objection(self.caller().needs_line(role, line(record)?))))
    }

    /// Returns the transaction with all the changes in it, still to be committed.
    async fn write(&self) -> Result<(Writing, Plan)> {
        for _ in 1..TRIES {
            match self.write_once().await {
                Err(problem) if problem.code == "busy" => {}
                outcome => return outcome,
            }
        }
        self.write_once().await
    }

    async fn write_once(&self) -> Result<(Writing, Plan)> {
        let (store, caller, &ApplyOptions { dry_run, prune, take_over, .. }) =
            (&self.writer.store, self.caller(), self.options);
        let lines = caller.listing(None)?;
        let sight = Sight { lines: lines.as_deref(), payloads: caller.payloads };
        let mut writing = self.writer.begin_unless(dry_run).await?;
        let mut plan = self.file.plan(&mut writing, Options { prune, take_over, sight }, store.now()).await?;
        // First and alone, since the plan's problems would tell whether such a parent exists.
        self.forbidden(self.file.objections_to(&plan, |change| objection(rights::to_name_parents(caller, change))))?;
        let mut lacking = self.file.objections_to(&plan, |change| objection(rights::to_make(caller, change)));
        lacking.append(&mut plan.unseen);
        if lacking.is_empty() {
            let refusal = Invalidated::permitted(&plan.review, caller).err();
            lacking.extend(refusal.map(|problem| read::Problem { at: 0, text: problem.detail }));
        }
        if dry_run {
            plan.warnings.append(&mut lacking);
        }
        self.forbidden(lacking)?;
        self.invalid(std::mem::take(&mut plan.problems))?;
        if !dry_run {
            writing.write(&plan.changes, &plan.review).await?;
        }
        Ok((writing, plan))
    }

    fn remarks(&self, problems: Vec<read::Problem>) -> Remarks {
        let mut remarks = Remarks::of(self.input, problems);
        for remark in &mut remarks.first {
            remark.text = rights::within_sight(self.caller(), std::mem::take(&mut remark.text));
        }
        remarks
    }

    fn invalid(&self, problems: Vec<read::Problem>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(self.remarks(problems).invalid(&self.input.name)) }
    }

    fn forbidden(&self, problems: Vec<read::Problem>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(self.remarks(problems).forbidden(&self.input.name)) }
    }
}

/// A refusal, at the key that it is about.
fn objection(outcome: Result<()>) -> Option<Fault> {
    let Problem { field, detail, .. } = outcome.err()?;
    Some(Fault::new(field.and_then(|field| Table::Jobs.column(&field)).map_or("", |column| column.name), detail))
}

fn action(change: &Change) -> &'static str {
    match change {
        Change::Create(_) => "create",
        Change::Update { .. } => "update",
        Change::Delete(_) => "delete",
    }
}

fn shown(change: &Change) -> AppliedChange {
    let (subject, difference) = (label(change.record()), difference::show(change));
    AppliedChange { action: action(change).to_owned(), subject, difference }
}

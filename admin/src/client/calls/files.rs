//! Job files.

use super::*;
use crate::api::apply::TOML;
pub use crate::api::apply::{Applied, AppliedChange, ApplyOptions};
pub use crate::api::export::Exported;
use crate::api::export::Which;
pub use crate::api::remarks::{Remark, Remarks};

/// `file` is as it was saved, in any encoding that a job file may have.
pub fn apply(file: Vec<u8>, options: &ApplyOptions) -> Call<Applied> {
    Call { query: encode(options), media_type: TOML, body: file.into(), ..Call::new(Method::POST, &[&"apply"]) }
}

calls! {
    export(lines: &[String], managed_by: Option<String>) -> Exported =
        GET ["export"] query(Which { line: (!lines.is_empty()).then(|| lines.join(",")), managed_by });
}

//! Silences.

use tickline_store::admin::Silence;

use super::*;
pub use crate::api::alerts::SilenceFields;
use crate::api::alerts::Which;

calls! {
    silences(line: Option<String>, all: bool) -> Page<Silence> = GET ["silences"] query(Which { line, all: Some(all) });
    create_silence(fields: SilenceFields) -> Silence = POST ["silences"] body(fields);
    end_silence(id: u64) -> Silence = POST ["silences", id, "end"];
}

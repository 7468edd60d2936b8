//! Searches, what will fire, and bulk actions.

use tickline_store::admin::{BulkAction, Upcoming};

use super::*;
pub use crate::api::bulk::BulkFields;
pub use crate::api::jobs::Matching;
pub use crate::api::runs::RunSearch;
pub use crate::api::upcoming::Outlook;

calls! {
    jobs(search: Search, matching: Matching) -> Page<JobSummary> = GET ["jobs"] query(search, matching);
    runs(of: OfJob, matching: Matching, search: RunSearch, state: Option<String>) -> Page<RunSummary> =
        GET ["runs"] query(of, matching, search, InState { state });
    dead_letters(of: OfJob, matching: Matching, search: RunSearch) -> Page<RunSummary> =
        GET ["dead-letters"] query(of, matching, search);
    upcoming(outlook: Outlook, matching: Matching) -> Page<Upcoming> = GET ["upcoming"] query(outlook, matching);

    start_bulk_action(fields: BulkFields) -> BulkAction = POST ["bulk-actions"] body(fields);
    bulk_actions(line: Option<String>) -> Page<BulkAction> = GET ["bulk-actions"] query(OfLine { line });
    bulk_action(id: u64) -> BulkAction = GET ["bulk-actions", id];
    continue_bulk_action(id: u64) -> BulkAction = POST ["bulk-actions", id, "continue"];
    stop_bulk_action(id: u64) -> BulkAction = POST ["bulk-actions", id, "stop"];
}

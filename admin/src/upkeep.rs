//! The admin role's background work. Any number of processes may do it at once.

use std::time::Duration;

use tickline_store::Store;
use tokio_util::sync::CancellationToken;

const PERIOD: Duration = Duration::from_secs(5);
/// Catching up leaves the database to the other roles for this long between stretches.
const BREATH: Duration = Duration::from_millis(20);

/// Counts ended runs for the charts and prunes the admin role's tables, until `stop`.
pub async fn upkeep(store: Store, stop: CancellationToken) {
    let forever = async {
        loop {
            let has_more = catch_up(&store).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot bring the console's charts up to date");
                false
            });
            tokio::time::sleep(if has_more { BREATH } else { PERIOD }).await;
        }
    };
    stop.run_until_cancelled(forever).await;
}

async fn catch_up(store: &Store) -> tickline_store::Result<bool> {
    store.read_clock().await?;
    Ok(store.count_ended_runs(store.now()).await? || store.prune_admin_tables(store.now()).await?)
}

//! The admin role's background work. Any number of processes may do it at once.

use std::time::Duration;

use tickline_store::Store;
use tokio_util::sync::CancellationToken;

const PERIOD: Duration = Duration::from_secs(5);
/// Catching up leaves the database to the other roles for this long between stretches.
const BREATH: Duration = Duration::from_millis(20);
const LOOK_FOR_BULK_ACTIONS_EVERY: Duration = Duration::from_secs(1);
/// An action keeps its own pace, so this only needs to be shorter than its rest.
const TRY_BULK_ACTIONS_EVERY: Duration = Duration::from_millis(50);

/// Counts ended runs for the charts, prunes the admin role's tables and carries on bulk actions, until `stop`.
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
    stop.run_until_cancelled(async { tokio::join!(forever, carry_on_bulk_actions(&store)) }).await;
}

/// One batch at a time, however many actions there are.
async fn carry_on_bulk_actions(store: &Store) {
    loop {
        // The other loop says so if the database is away.
        let (unfinished, mut is_going) = (store.unfinished_bulk_actions().await.unwrap_or_default(), false);
        for id in unfinished {
            match store.continue_bulk_action(id, store.now()).await {
                Ok(()) => is_going = true,
                Err(error) => tracing::warn!(%error, id, "cannot go on with a bulk action"),
            }
        }
        tokio::time::sleep(if is_going { TRY_BULK_ACTIONS_EVERY } else { LOOK_FOR_BULK_ACTIONS_EVERY }).await;
    }
}

async fn catch_up(store: &Store) -> tickline_store::Result<bool> {
    store.read_clock().await?;
    Ok(store.count_ended_runs(store.now()).await? || store.prune_admin_tables(store.now()).await?)
}

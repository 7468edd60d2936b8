//! Tells this process of work that its own transactions have made, which spares it the wait for its next poll.

use std::sync::Arc;

use tokio::sync::Notify;

/// What a write can make work for. Clones share their waiters.
#[derive(Clone, Default)]
pub struct Signals {
    /// Runs may be waiting for admission.
    pub admit: Arc<Notify>,
    /// Runs need settling.
    pub settle: Arc<Notify>,
}

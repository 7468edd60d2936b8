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

/// What a transaction will signal once it has committed.
#[derive(Default)]
pub(crate) struct Raised {
    pub(crate) admit: bool,
    pub(crate) settle: bool,
}

impl Signals {
    pub(crate) fn send(&self, raised: &Raised) {
        for (is_raised, waiter) in [(raised.admit, &self.admit), (raised.settle, &self.settle)] {
            if is_raised {
                waiter.notify_one();
            }
        }
    }
}

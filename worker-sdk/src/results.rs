//! A reduce step's view of its subtasks' results.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context as _, bail};
use serde::de::DeserializeOwned;
use tickline_schemas::Json;
use tokio::sync::oneshot;

use crate::context::Link;
use crate::inbox::Message;
use crate::{Context, Failure};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(3);
/// Small, so that a test notices a handler that reads only the first page.
const TEST_PAGE: usize = 2;

/// The results of a map step's subtasks, a page at a time. From [`Context::results`].
///
/// ```
/// # use tickline_worker::Context;
/// async fn total(ctx: Context, _: ()) -> anyhow::Result<u64> {
///     let (mut results, mut sum) = (ctx.results::<u64>(), 0);
///     while let Some(page) = results.next_page().await? {
///         sum += page.iter().sum::<u64>();
///     }
///     Ok(sum)
/// }
/// ```
pub struct Results<T> {
    context: Context,
    next: u32,
    item: PhantomData<fn() -> T>,
}

impl<T> fmt::Debug for Results<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Results").field("next", &self.next).finish_non_exhaustive()
    }
}

impl<T: DeserializeOwned> Results<T> {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, next: 0, item: PhantomData }
    }

    /// The next results, or `None` after the last. A subtask that returned nothing reads as `null`.
    ///
    /// It waits while Tickline's services are away. Cancel-safe.
    pub async fn next_page(&mut self) -> anyhow::Result<Option<Vec<T>>> {
        if self.context.shard().is_some() {
            bail!(Failure::permanent("only a reduce step can read subtasks' results"));
        }
        if self.next >= self.context.shards().unwrap_or(0) {
            return Ok(None);
        }
        let page = self.fetch().await?;
        if page.is_empty() {
            bail!(Failure::permanent("the subtasks' results are no longer kept; raise the line's retention"));
        }
        let items = (self.next..).zip(&page).map(|(index, result)| {
            serde_json::from_str(result.get()).with_context(|| format!("cannot read the result of subtask {index}"))
        });
        let items = items.collect::<anyhow::Result<_>>()?;
        self.next += page.len() as u32;
        Ok(Some(items))
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Json>> {
        let (id, inbox) = match &self.context.0.origin.link {
            Link::Test(results) => {
                return Ok(results.iter().skip(self.next as usize).take(TEST_PAGE).cloned().collect());
            }
            Link::Worker(id, inbox) => (*id, inbox),
        };
        loop {
            let (reply, page) = oneshot::channel();
            let _ = inbox.send(Message::ResultsWanted(id, self.next, reply));
            if let Ok(page) = tokio::time::timeout(ASK_AGAIN_AFTER, page).await {
                return page.context("cannot read subtasks' results: the run has ended");
            }
        }
    }
}

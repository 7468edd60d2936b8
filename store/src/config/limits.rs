//! `tickline_limits`, and the token buckets that enforce their rates.

use chrono::TimeDelta;
use sqlx::mysql::MySqlRow;
use tickline_core::limit::{ALL_TENANTS, Allowance, Bucket, Limit, Rate};
use tickline_core::{Time, duration};

use crate::db::{Named, Raw, Session, Sql, by_name, joined, list, sql};
use crate::{BATCH_ROWS, Result};

fn limit(row: &MySqlRow) -> Result<Limit> {
    let (per, burst) = (duration::parse(row.named::<&str>("per")?.trim()).ok(), row.named("burst")?);
    let rate = row.named::<Option<u32>>("rate")?.zip(per).map(|(count, per)| Rate::new(count, per, burst));
    let (concurrency, each_tenant) = (row.named("concurrency")?, row.named("each_tenant")?);
    Ok(Limit { handler: row.named("scope")?, rate, concurrency, each_tenant })
}

impl Session {
    pub(crate) async fn limits(&mut self, line: &str) -> Result<Vec<Limit>> {
        let columns = Raw("scope, concurrency, rate, per, burst, each_tenant");
        self.map(sql!("SELECT {} FROM tickline_limits WHERE line = {}", columns, line), limit).await
    }

    /// With the buckets that all tenants share, and a batch of those that are due for review.
    pub(crate) async fn allowance(&mut self, line: &str, now: Time) -> Result<Allowance> {
        let limits = self.limits(line).await?;
        let usage = if limits.is_empty() { Vec::new() } else { self.usage(line).await? };
        let mut allowance = Allowance::new(limits, &usage, now);
        // The column rounds to a millisecond.
        let due = sql!("review_at <= {} LIMIT {}", now + TimeDelta::milliseconds(1), BATCH_ROWS);
        let shared = buckets("PRIMARY", line, sql!("tenant = {}", ALL_TENANTS));
        self.learn(&mut allowance, sql!("{} UNION ALL {}", shared, buckets("by_review", line, due))).await?;
        Ok(allowance)
    }

    /// Adds these tenants' buckets, which `allowance` must have before it is asked about them.
    pub(crate) async fn learn_tenants(
        &mut self,
        line: &str,
        allowance: &mut Allowance,
        tenants: Vec<u64>,
    ) -> Result<()> {
        if allowance.has_rates_for_each_tenant() {
            for tenants in tenants.chunks(BATCH_ROWS) {
                self.learn(allowance, buckets("PRIMARY", line, sql!("tenant IN {}", list(tenants)))).await?;
            }
        }
        Ok(())
    }

    async fn learn(&mut self, allowance: &mut Allowance, select: Sql) -> Result<()> {
        let read = by_name!(Bucket { scope, tenant, tokens, held, filled_at, review_at });
        self.map(select, read).await.map(|buckets| allowance.learn(buckets))
    }

    pub(crate) async fn save_buckets(&mut self, line: &str, allowance: &Allowance) -> Result<()> {
        let (kept, removed) = allowance.changed_buckets();
        let row = |b: &Bucket| {
            sql!("({},{},{},{},{},{},{})", line, b.tenant, b.scope, b.tokens, b.held, b.filled_at, b.review_at)
        };
        let head = "INSERT INTO tickline_rate_buckets (line, tenant, scope, tokens, held, filled_at, review_at)";
        let tail = "ON DUPLICATE KEY UPDATE tokens = VALUES(tokens), held = VALUES(held), \
                    filled_at = VALUES(filled_at), review_at = VALUES(review_at)";
        self.insert(Raw(head), kept.iter().map(row).collect(), Raw(tail)).await?;
        // By whole keys, because the delete of a range also waits for the row after it, which is another line's.
        for batch in removed.chunks(BATCH_ROWS) {
            let keys = joined(batch.iter().map(|b| sql!("(tenant = {} AND scope = {})", b.tenant, b.scope)), " OR ");
            let delete = Raw("DELETE b FROM tickline_rate_buckets b FORCE INDEX (PRIMARY)");
            self.execute(sql!("{} WHERE line = {} AND ({})", delete, line, keys)).await?;
        }
        Ok(())
    }
}

fn buckets(index: &'static str, line: &str, rest: Sql) -> Sql {
    let select = Raw("SELECT scope, tenant, tokens, held, filled_at, review_at FROM tickline_rate_buckets");
    sql!("({} FORCE INDEX ({}) WHERE line = {} AND {})", select, Raw(index), line, rest)
}

//! `tickline_limits`, and the token buckets that enforce their rates.

use sqlx::mysql::MySqlRow;
use tickline_core::limit::{Allowance, Bucket, Limit, Rate};
use tickline_core::{Time, duration};

use crate::Result;
use crate::db::{Named, Raw, Session, by_name, sql};

fn limit(row: &MySqlRow) -> Result<Limit> {
    let (per, burst) = (duration::parse(row.named::<&str>("per")?.trim()).ok(), row.named("burst")?);
    let rate = row.named::<Option<u32>>("rate")?.zip(per).map(|(count, per)| Rate::new(count, per, burst));
    let has_bucket = row.named::<Option<u32>>("held")?.is_some();
    let bucket = has_bucket.then_some(row).map(by_name!(Bucket { tokens, held, filled_at })).transpose()?;
    Ok(Limit { handler: row.named("scope")?, rate, concurrency: row.named("concurrency")?, bucket })
}

impl Session {
    pub(crate) async fn limits(&mut self, line: &str) -> Result<Vec<Limit>> {
        let select = sql!(
            "SELECT l.scope, l.concurrency, l.rate, l.per, l.burst, b.tokens, b.held, b.filled_at FROM tickline_limits l \
             LEFT JOIN tickline_rate_buckets b ON b.line = l.line AND b.scope = l.scope WHERE l.line = {}",
            line
        );
        self.map(select, limit).await
    }

    pub(crate) async fn allowance(&mut self, line: &str, now: Time) -> Result<Allowance> {
        let limits = self.limits(line).await?;
        let usage = if limits.is_empty() { Vec::new() } else { self.usage(line).await? };
        Ok(Allowance::new(limits, &usage, now))
    }

    pub(crate) async fn save_buckets(&mut self, line: &str, allowance: &Allowance) -> Result<()> {
        let rows =
            allowance.buckets().map(|(scope, b)| sql!("({},{},{},{},{})", line, scope, b.tokens, b.held, b.filled_at));
        let head = Raw("INSERT INTO tickline_rate_buckets (line, scope, tokens, held, filled_at)");
        let tail =
            "ON DUPLICATE KEY UPDATE tokens = VALUES(tokens), held = VALUES(held), filled_at = VALUES(filled_at)";
        self.insert(head, rows.collect(), Raw(tail)).await?;
        // One by one, because the delete of a range also waits for the row after it, which is another line's.
        let stored: Vec<String> =
            self.values(sql!("SELECT scope FROM tickline_rate_buckets WHERE line = {}", line)).await?;
        for scope in stored.iter().filter(|scope| !allowance.buckets().any(|(kept, _)| kept == *scope)) {
            self.execute(sql!("DELETE FROM tickline_rate_buckets WHERE line = {} AND scope = {}", line, scope)).await?;
        }
        Ok(())
    }
}

//! `tickline_zone_data`: which release of the zone data the running services go by.

use std::time::Duration;

use crate::{Result, Store};

/// A service that has not renewed its row for this long counts as gone.
const GONE_AFTER_SECONDS: u64 = 45;

/// A machine on which a service runs with some release.
#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct ZoneDataUser {
    pub host: String,
    pub version: String,
}

impl ZoneDataUser {
    /// How often a service calls [`Store::note_zone_data`].
    pub const RENEW_EVERY: Duration = Duration::from_secs(GONE_AFTER_SECONDS / 3);
}

impl Store {
    /// Records that `user` is running, and forgets machines that have been gone for a day.
    pub async fn note_zone_data(&self, user: &ZoneDataUser) -> Result<()> {
        let mut session = self.session().await?;
        let note = "INSERT INTO tickline_zone_data (host, version, seen_at) VALUES (?, ?, UTC_TIMESTAMP(3)) \
                    ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP(3)";
        session.execute(sqlx::query(note).bind(&user.host).bind(&user.version)).await?;
        let forget = "DELETE FROM tickline_zone_data WHERE seen_at < UTC_TIMESTAMP(3) - INTERVAL 1 DAY";
        session.execute(sqlx::query(forget)).await.map(drop)
    }

    /// Those that are running, by release.
    pub async fn zone_data_users(&self) -> Result<Vec<ZoneDataUser>> {
        let select = "SELECT host, version FROM tickline_zone_data \
                      WHERE seen_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND ORDER BY version, host";
        self.session().await?.all(sqlx::query(select).bind(GONE_AFTER_SECONDS)).await
    }
}

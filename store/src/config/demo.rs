//! The jobs that `tickline dev` starts with.

use crate::{Result, Store};

/// Only into a new database, so that what the user has changed or deleted stays so.
const EXAMPLE_JOBS: &str = r#"
INSERT INTO tickline_jobs (line, name, handler, schedule, run_at, timezone, payload)
SELECT * FROM (
  SELECT 'demo' line, 'tick' name, 'print' handler, '@every 2s' schedule, NULL run_at, 'UTC' timezone, NULL payload
  UNION ALL SELECT 'demo', 'report', 'print', '*/10 * * * * ?', NULL, 'Asia/Shanghai', '{"report": "sales"}'
  UNION ALL SELECT 'demo', 'close-42', 'print', NULL, NOW(3) + INTERVAL 7 SECOND, 'UTC', '{"order": 42}'
) examples
WHERE NOT EXISTS (SELECT 1 FROM tickline_versions WHERE line = 'demo')
ON DUPLICATE KEY UPDATE tickline_jobs.name = tickline_jobs.name"#;

impl Store {
    /// Gives the line `demo` a few jobs for the handler `print`.
    pub async fn add_example_jobs(&self) -> Result<()> {
        self.session().await?.execute(EXAMPLE_JOBS).await.map(drop)
    }
}

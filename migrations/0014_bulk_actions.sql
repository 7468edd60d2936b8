-- Actions on many jobs at once. A row commits with each batch, so it says how far its action has come.

CREATE TABLE IF NOT EXISTS tickline_bulk_actions (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  -- JSON: what to do, and to which jobs.
  wanted MEDIUMTEXT NOT NULL,
  -- JSON: the counts, the last job that was looked at, and what the next batch must wait for.
  progress MEDIUMTEXT NOT NULL,
  state VARCHAR(16) NOT NULL,
  requested_by VARCHAR(255) NOT NULL,
  requested_at DATETIME(3) NOT NULL,
  -- The next batch starts no sooner, whichever process takes it.
  rests_until DATETIME(3) NOT NULL,
  finished_at DATETIME(3) NULL,
  PRIMARY KEY (id),
  KEY by_end (finished_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

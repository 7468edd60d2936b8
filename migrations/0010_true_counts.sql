-- What the charts need to agree with the history.

-- More than one for a skipped stretch.
ALTER TABLE tickline_runs ADD COLUMN occurrences INT UNSIGNED NOT NULL DEFAULT 1;

CREATE OR REPLACE SQL SECURITY INVOKER VIEW tickline_run_history AS
SELECT line, name, run_key, fire_at, shard, shards, source, kind, parent_key, handler, version,
       CASE state WHEN 'queued' THEN 'released' WHEN 'joining' THEN 'running' ELSE state END AS state,
       reason, error, result,
       failures + (state IN ('running', 'joining', 'succeeded', 'delivered')) AS attempts,
       released_at, started_at, finished_at, worker, skipped_until, occurrences
FROM tickline_runs;

-- Ends that no longer stand, as after a replay, until they are taken off tickline_minutes. Written with the run.
CREATE TABLE IF NOT EXISTS tickline_undone_ends (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  line VARCHAR(63) NOT NULL,
  minute_at DATETIME NOT NULL,
  -- The run's due_at, which tells whether the end had been counted.
  due_at DATETIME(3) NOT NULL,
  state VARCHAR(16) NOT NULL,
  occurrences INT UNSIGNED NOT NULL,
  PRIMARY KEY (id),
  KEY by_time (due_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

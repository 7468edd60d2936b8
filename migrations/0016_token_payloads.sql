-- A token can be denied payloads, and a job's metrics outlive its runs.

ALTER TABLE tickline_tokens ADD COLUMN payloads BOOLEAN NOT NULL DEFAULT TRUE;

-- What was last read of each job that exports metrics, since retention may remove its last success.
CREATE TABLE IF NOT EXISTS tickline_job_metrics (
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  succeeded_at DATETIME(3) NULL,
  -- The end of the run that duration_ms is of.
  ended_at DATETIME(3) NULL,
  duration_ms BIGINT NULL,
  read_at DATETIME(3) NOT NULL,
  PRIMARY KEY (line, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

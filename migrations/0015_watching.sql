-- Deadlines, the jobs that export metrics, and silences.

-- The jobs that the scanner has found with a deadline or with `metrics`, so that finding them takes no index on
-- tickline_jobs. A row can outlive its job, or that setting, for a while: join it to tickline_jobs.
CREATE TABLE IF NOT EXISTS tickline_watched_jobs (
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  PRIMARY KEY (line, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Deadlines, the jobs that export metrics, silences, and what alerts need in order to be cleared.

-- The jobs that the scanner has found with a deadline or with `metrics`, so that finding them takes no index on
-- tickline_jobs. A row can outlive its job, or that setting, for a while: join it to tickline_jobs.
CREATE TABLE IF NOT EXISTS tickline_watched_jobs (
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  -- Rises with each edit, so that what was read before it is not acted on.
  edits BIGINT UNSIGNED NOT NULL DEFAULT 1,
  edited_at DATETIME(3) NULL,
  -- The rest is NULL without a deadline. Fire times before this one have been judged.
  judge_from DATETIME(3) NULL,
  -- The next deadline that is known.
  due_at DATETIME(3) NULL,
  -- When to look for runs that no schedule foretells.
  poll_at DATETIME(3) NULL,
  PRIMARY KEY (line, name),
  KEY by_due (line, due_at),
  KEY by_poll (line, poll_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- One process at a time writes it, so the order of the ids is that of the commits. Each route reads it in that order.
CREATE TABLE IF NOT EXISTS tickline_missed_deadlines (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  subject VARCHAR(400) NOT NULL,
  run_key VARCHAR(400) NULL,
  fire_at DATETIME(3) NOT NULL,
  last_fire_at DATETIME(3) NOT NULL,
  occurrences INT UNSIGNED NOT NULL,
  detail TEXT NOT NULL,
  began_at DATETIME(3) NOT NULL,
  noted_at DATETIME(3) NOT NULL,
  PRIMARY KEY (id),
  KEY by_time (noted_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The failed runs and missed deadlines that a route follows until they are cleared.
CREATE TABLE IF NOT EXISTS tickline_alert_troubles (
  route VARCHAR(63) NOT NULL,
  event VARCHAR(32) NOT NULL,
  subject VARCHAR(400) NOT NULL,
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  run_key VARCHAR(400) NULL,
  fire_at DATETIME(3) NOT NULL,
  last_fire_at DATETIME(3) NOT NULL,
  occurrences INT UNSIGNED NOT NULL,
  detail TEXT NOT NULL,
  began_at DATETIME(3) NOT NULL,
  -- False for a failure that only counts towards alert_after. One that is raised and not told is silenced.
  raised BOOLEAN NOT NULL,
  told BOOLEAN NOT NULL,
  review_at DATETIME(3) NOT NULL,
  PRIMARY KEY (route, event, subject),
  KEY by_job (route, event, line, name, told, began_at),
  KEY by_review (route, line, review_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- What a PagerDuty route has yet to send, for each of its alerts there: a trigger, a resolve, or one and then the other.
CREATE TABLE IF NOT EXISTS tickline_alert_pages (
  route VARCHAR(63) NOT NULL,
  dedup_key VARCHAR(255) NOT NULL,
  line VARCHAR(63) NOT NULL,
  firing TEXT NULL,
  resolved TEXT NULL,
  queued_at DATETIME(3) NOT NULL,
  PRIMARY KEY (route, dedup_key),
  KEY by_line (route, line, queued_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- A silence holds back the alerts that match all of its columns from line to event that are not NULL.
CREATE TABLE IF NOT EXISTS tickline_silences (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  line VARCHAR(63) NULL,
  name VARCHAR(191) NULL,
  tag VARCHAR(255) NULL,
  owner VARCHAR(255) NULL,
  event VARCHAR(32) NULL,
  note TEXT NULL,
  starts_at DATETIME(3) NOT NULL,
  ends_at DATETIME(3) NOT NULL,
  created_by VARCHAR(255) NOT NULL,
  created_at DATETIME(3) NOT NULL,
  ended_by VARCHAR(255) NULL,
  PRIMARY KEY (id),
  KEY by_end (ends_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Deadlines that passed before there was any route are not judged.
ALTER TABLE tickline_alert_routes ADD COLUMN created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3);

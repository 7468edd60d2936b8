-- Tickline's own tables. Users read them through the views, and they may change in any version.
-- A TIMESTAMP is shown to users, in their session's zone. A DATETIME is UTC, and may lie beyond 2038.

-- Statements leave out the columns that have nothing to say, so each has a default: that of a blank run.
CREATE TABLE IF NOT EXISTS tickline_runs (
  run_key VARCHAR(400) NOT NULL,
  line VARCHAR(63) NOT NULL DEFAULT '',
  name VARCHAR(191) NOT NULL DEFAULT '',
  fire_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  release_at DATETIME(3) NOT NULL DEFAULT '1000-01-01',
  source VARCHAR(16) NOT NULL DEFAULT 'schedule',
  kind VARCHAR(16) NOT NULL DEFAULT 'job',
  version INT UNSIGNED NOT NULL DEFAULT 0,
  definition_hash BIGINT UNSIGNED NOT NULL DEFAULT 0,
  handler VARCHAR(191) NOT NULL DEFAULT '',
  -- The size of the payload and the script, so that batches can be bounded before they are read.
  bytes INT UNSIGNED NOT NULL DEFAULT 0,

  state ENUM('waiting', 'sent', 'released', 'queued', 'running', 'joining', 'retrying',
             'succeeded', 'failed', 'skipped', 'cancelled', 'delivered') NOT NULL DEFAULT 'waiting',
  is_open BOOLEAN NOT NULL DEFAULT TRUE,
  -- When the run next needs attention, or since when it has been in its state. For a final one, retention's clock.
  due_at DATETIME(3) NULL,
  stale_at DATETIME(3) NULL,
  expires_at DATETIME(3) NULL,
  waiting_since DATETIME(3) NULL,
  committed BOOLEAN NOT NULL DEFAULT FALSE,
  replayed BOOLEAN NOT NULL DEFAULT FALSE,
  limited BOOLEAN NOT NULL DEFAULT FALSE,
  settles BOOLEAN NOT NULL DEFAULT FALSE,
  delivery INT UNSIGNED NOT NULL DEFAULT 1,
  failures INT UNSIGNED NOT NULL DEFAULT 0,
  forgiven INT UNSIGNED NOT NULL DEFAULT 0,
  deaths INT UNSIGNED NOT NULL DEFAULT 0,
  waits INT UNSIGNED NOT NULL DEFAULT 0,

  parent_key VARCHAR(400) NULL,
  shard INT UNSIGNED NULL,
  shards INT UNSIGNED NULL,
  children INT UNSIGNED NULL,
  expanded INT UNSIGNED NULL,
  reduce VARCHAR(191) NULL,
  skipped_until TIMESTAMP(3) NULL DEFAULT NULL,

  stopping VARCHAR(32) NULL,
  reason VARCHAR(32) NULL,
  worker VARCHAR(191) NULL,
  released_at TIMESTAMP(3) NULL DEFAULT NULL,
  started_at TIMESTAMP(3) NULL DEFAULT NULL,
  finished_at TIMESTAMP(3) NULL DEFAULT NULL,
  error TEXT NULL,
  result MEDIUMTEXT NULL,
  -- Shrinks as the worker and the times are filled in. A row that grew would make InnoDB rebuild its whole page.
  spare VARBINARY(60) NOT NULL DEFAULT '                                                            ',

  PRIMARY KEY (run_key),
  KEY by_state (state, line, due_at),
  KEY by_job (line, name, is_open, fire_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Batches of a flood that have passed the gate, while their runs' own rows still say `sent`.
CREATE TABLE IF NOT EXISTS tickline_passes (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  -- The batch's bounds, so that a run is looked for in few rows.
  first_key VARCHAR(400) NOT NULL,
  last_key VARCHAR(400) NOT NULL,
  first_release_at DATETIME(3) NOT NULL,
  last_release_at DATETIME(3) NOT NULL,
  passed_at DATETIME(3) NOT NULL,
  -- JSON: a [key, delivery] pair for each run.
  runs MEDIUMTEXT NOT NULL,
  PRIMARY KEY (id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Every attempt that has ended, but for the one that made its run succeed: that one is on the run's own row.
CREATE TABLE IF NOT EXISTS tickline_attempts (
  run_key VARCHAR(400) NOT NULL,
  delivery INT UNSIGNED NOT NULL,
  worker VARCHAR(191) NOT NULL,
  attempt INT UNSIGNED NOT NULL,
  outcome VARCHAR(32) NOT NULL,
  started_at TIMESTAMP(3) NULL DEFAULT NULL,
  finished_at TIMESTAMP(3) NULL DEFAULT NULL,
  error TEXT NULL,
  result MEDIUMTEXT NULL,
  PRIMARY KEY (run_key, delivery, worker)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_logs (
  run_key VARCHAR(400) NOT NULL,
  delivery INT UNSIGNED NOT NULL,
  end_offset INT UNSIGNED NOT NULL,
  log MEDIUMTEXT NOT NULL,
  PRIMARY KEY (run_key, delivery)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_versions (
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  version INT UNSIGNED NOT NULL,
  hash BIGINT UNSIGNED NOT NULL,
  -- JSON with the job's other columns, less those at their defaults.
  definition MEDIUMTEXT NOT NULL,
  payload MEDIUMTEXT NULL,
  created_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  -- When retention last found the version needed.
  reviewed_at DATETIME(3) NOT NULL,
  PRIMARY KEY (line, name, version),
  KEY by_review (line, reviewed_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- What map steps emitted, for each execution; only the one that succeeded is kept.
CREATE TABLE IF NOT EXISTS tickline_subtasks (
  run_key VARCHAR(400) NOT NULL,
  position INT UNSIGNED NOT NULL,
  execution BIGINT UNSIGNED NOT NULL,
  handler VARCHAR(191) NOT NULL,
  payload MEDIUMTEXT NOT NULL,
  PRIMARY KEY (run_key, position, execution)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The edges of depends_on, so that a parent finds its children.
CREATE TABLE IF NOT EXISTS tickline_dependencies (
  line VARCHAR(63) NOT NULL,
  name VARCHAR(191) NOT NULL,
  parent_line VARCHAR(63) NOT NULL,
  parent_name VARCHAR(191) NOT NULL,
  PRIMARY KEY (line, name, parent_line, parent_name),
  KEY by_parent (parent_line, parent_name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Runs whose change has consequences that have not been drawn yet.
CREATE TABLE IF NOT EXISTS tickline_unsettled (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  line VARCHAR(63) NOT NULL,
  run_key VARCHAR(400) NOT NULL,
  PRIMARY KEY (id),
  KEY by_line (line, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The runs that wait for a limit or count against one. Written with the run, so a slot cannot leak.
CREATE TABLE IF NOT EXISTS tickline_slots (
  run_key VARCHAR(400) NOT NULL,
  line VARCHAR(63) NOT NULL,
  handler VARCHAR(191) NOT NULL,
  phase VARCHAR(16) NOT NULL,
  release_at DATETIME(3) NOT NULL,
  PRIMARY KEY (run_key),
  KEY by_phase (phase, line, handler, release_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_rate_buckets (
  line VARCHAR(63) NOT NULL,
  scope VARCHAR(255) NOT NULL,
  tokens DOUBLE NOT NULL,
  -- Runs that took a token and were not yet known to have started.
  held INT UNSIGNED NOT NULL,
  filled_at DATETIME(3) NOT NULL,
  PRIMARY KEY (line, scope)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Whoever locks a row does that duty for the line; the others move on.
CREATE TABLE IF NOT EXISTS tickline_turns (
  line VARCHAR(63) NOT NULL,
  duty VARCHAR(16) NOT NULL,
  PRIMARY KEY (line, duty)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_line_status (
  line VARCHAR(63) NOT NULL,
  -- Every occurrence before this time has a run.
  planned_until DATETIME(3) NULL,
  topic_error TEXT NULL,
  PRIMARY KEY (line)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- How far the tracker has read each partition of a line's events, and since when markers have come without a gap.
CREATE TABLE IF NOT EXISTS tickline_progress (
  line VARCHAR(63) NOT NULL,
  partition_index INT NOT NULL,
  partitions INT UNSIGNED NOT NULL,
  seen_until DATETIME(3) NOT NULL,
  steady_since DATETIME(3) NOT NULL,
  PRIMARY KEY (line, partition_index)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_heartbeats (
  line VARCHAR(63) NOT NULL,
  worker VARCHAR(191) NOT NULL,
  state VARCHAR(16) NOT NULL,
  -- It went silent, as opposed to saying goodbye.
  lost BOOLEAN NOT NULL DEFAULT FALSE,
  drain_wanted BOOLEAN NOT NULL DEFAULT FALSE,
  host VARCHAR(255) NOT NULL,
  client VARCHAR(255) NOT NULL,
  handlers MEDIUMTEXT NOT NULL,
  concurrency INT UNSIGNED NOT NULL,
  running INT UNSIGNED NOT NULL,
  stuck INT UNSIGNED NOT NULL,
  grace_ms BIGINT UNSIGNED NOT NULL,
  clock_offset_ms BIGINT NULL,
  -- By the worker's own clock: it tells a new heartbeat from one that is read again.
  beat_at DATETIME(3) NOT NULL,
  started_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  seen_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  PRIMARY KEY (line, worker),
  KEY by_state (state, line)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tickline_set_aside (
  id BIGINT UNSIGNED NOT NULL,
  topic VARCHAR(255) NOT NULL,
  partition_index INT NOT NULL,
  record_offset BIGINT NOT NULL,
  error TEXT NOT NULL,
  value MEDIUMTEXT NOT NULL,
  seen_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  PRIMARY KEY (id),
  KEY by_time (seen_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- What it takes to keep a line's backlog in MySQL, and to put each run on a worker that has room for it.

ALTER TABLE tickline_limits
  ADD COLUMN each_tenant BOOLEAN NOT NULL DEFAULT FALSE,
  ADD CONSTRAINT tickline_each_tenant_is_true_or_false CHECK (each_tenant IN (0, 1)),
  DROP KEY one_limit_for_each_line_and_handler,
  ADD UNIQUE KEY one_limit_for_each_line_and_handler (line, scope, each_tenant);

ALTER TABLE tickline_runs
  ADD COLUMN priority INT NOT NULL DEFAULT 0,
  ADD COLUMN tenant VARCHAR(191) NULL,
  ADD COLUMN route BIGINT UNSIGNED NULL,
  ADD COLUMN queue VARCHAR(16) NULL,
  ADD COLUMN is_next BOOLEAN NOT NULL DEFAULT FALSE,
  ADD COLUMN progress TEXT NULL,
  ADD COLUMN checkpoint_bytes INT UNSIGNED NOT NULL DEFAULT 0,
  ADD COLUMN checkpoint MEDIUMTEXT NULL;

-- `place` is the priority negated, so that the index lists the best first. `tenant` and `route` are hashes. A row that
-- the first release writes has an empty `queue`, and admission files it anew.
ALTER TABLE tickline_slots
  ADD COLUMN queue VARCHAR(194) NOT NULL DEFAULT '',
  ADD COLUMN place BIGINT NOT NULL DEFAULT 0,
  ADD COLUMN tenant BIGINT UNSIGNED NOT NULL DEFAULT 18446744073709551615,
  ADD COLUMN route BIGINT UNSIGNED NULL,
  ADD COLUMN worker VARCHAR(191) NULL,
  DROP KEY by_phase,
  ADD KEY by_phase (phase, line, queue, place, tenant, release_at),
  ADD KEY by_route (route, phase, release_at);

-- The tenant 0 stands for all together. A bucket that is full has no row, and `review_at` says when to look for that.
ALTER TABLE tickline_rate_buckets
  ADD COLUMN tenant BIGINT UNSIGNED NOT NULL DEFAULT 0,
  ADD COLUMN review_at DATETIME(3) NOT NULL DEFAULT '1000-01-01',
  DROP PRIMARY KEY,
  ADD PRIMARY KEY (line, tenant, scope),
  ADD KEY by_review (review_at);

-- JSON, as in the heartbeat. NULL for a worker that takes whatever its partitions bring.
ALTER TABLE tickline_heartbeats ADD COLUMN capacity MEDIUMTEXT NULL;

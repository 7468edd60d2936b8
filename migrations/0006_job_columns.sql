-- A one-shot's time in Unix milliseconds, which no zone of a session or a driver can shift; a priority; a tenant.
--
-- A new CHECK makes the server copy the table, and writes to it wait until that is done. So the same statement replaces
-- six by ones that mean the same and cost less: the server compiles a pattern for each write that reaches it, even with
-- a NULL, and `[[:cntrl:]]` takes four times as long as the others.

ALTER TABLE tickline_jobs
  ADD COLUMN run_at_ms BIGINT NULL,
  ADD COLUMN priority INT NOT NULL DEFAULT 0,
  ADD COLUMN tenant VARCHAR(255) NULL,
  ADD CONSTRAINT tickline_tenant_is_at_most_191_characters CHECK (CHAR_LENGTH(tenant) <= 191),
  ADD CONSTRAINT tickline_run_at_ms_is_milliseconds_from_1973_to_9999_not_seconds
    CHECK (run_at_ms BETWEEN 100000000000 AND 253402300799999),
  ADD CONSTRAINT tickline_run_at_ms_is_not_with_run_at_or_schedule
    CHECK (run_at_ms IS NULL OR (run_at IS NULL AND schedule IS NULL)),
  DROP CONSTRAINT tickline_name_has_no_outer_space_or_control_character,
  ADD CONSTRAINT tickline_name_has_no_outer_space_or_control_character
    CHECK (name NOT REGEXP '[^!-~]' OR name NOT REGEXP '^ | $|[[:cntrl:]]'),
  DROP CONSTRAINT tickline_interval_is_at_least_100_ms,
  ADD CONSTRAINT tickline_interval_is_at_least_100_ms
    CHECK (schedule IS NULL
      OR LOWER(schedule) NOT REGEXP '^ *@(every|fixed_delay) +(0+ *[smhd] *)*(0*[0-9][0-9]? *ms *)?$'),
  DROP CONSTRAINT tickline_jitter_is_a_duration_like_500ms_30s_or_1h30m,
  ADD CONSTRAINT tickline_jitter_is_a_duration_like_500ms_30s_or_1h30m
    CHECK (jitter IS NULL OR jitter REGEXP '^ *([0-9]+ *(ms|s|m|h|d) *)+$'),
  DROP CONSTRAINT tickline_timeout_is_a_duration_like_500ms_30s_or_1h30m,
  ADD CONSTRAINT tickline_timeout_is_a_duration_like_500ms_30s_or_1h30m
    CHECK (timeout IS NULL OR timeout REGEXP '^ *([0-9]+ *(ms|s|m|h|d) *)+$'),
  DROP CONSTRAINT tickline_backoff_is_a_duration_like_500ms_30s_or_1h30m,
  ADD CONSTRAINT tickline_backoff_is_a_duration_like_500ms_30s_or_1h30m
    CHECK (backoff IS NULL OR backoff REGEXP '^ *([0-9]+ *(ms|s|m|h|d) *)+$'),
  DROP CONSTRAINT tickline_expires_after_is_a_duration_like_500ms_30s_or_1h30m,
  ADD CONSTRAINT tickline_expires_after_is_a_duration_like_500ms_30s_or_1h30m
    CHECK (expires_after IS NULL OR expires_after REGEXP '^ *([0-9]+ *(ms|s|m|h|d) *)+$');

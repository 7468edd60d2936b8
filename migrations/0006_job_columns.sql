-- A one-shot's time in Unix milliseconds, which no zone of a session or a driver can shift; a priority, a tenant and
-- tags; what a calendar does to a schedule; a step's condition; and what is watched.
--
-- A new CHECK makes the server copy the table, and writes to it wait until that is done. So the same statement replaces
-- six by ones that mean the same and cost less: the server compiles a pattern for each write that reaches it, even with
-- a NULL, and `[[:cntrl:]]` takes four times as long as the others.

ALTER TABLE tickline_jobs
  ADD COLUMN run_at_ms BIGINT NULL,
  ADD COLUMN priority INT NOT NULL DEFAULT 0,
  ADD COLUMN tenant VARCHAR(255) NULL,
  ADD COLUMN tags TEXT NULL,
  ADD COLUMN day_off VARCHAR(20) NOT NULL DEFAULT 'skip',
  ADD COLUMN working_day INT NULL,
  ADD COLUMN run_if VARCHAR(20) NOT NULL DEFAULT 'all_succeeded',
  ADD COLUMN deadline VARCHAR(40) NULL,
  ADD COLUMN alert_after INT NOT NULL DEFAULT 1,
  ADD COLUMN metrics BOOLEAN NOT NULL DEFAULT FALSE,
  ADD CONSTRAINT tickline_tags_is_a_json_array_of_strings
    CHECK (tags IS NULL OR CASE WHEN JSON_VALID(tags) THEN JSON_TYPE(tags) = 'ARRAY' ELSE 0 END = 1),
  ADD CONSTRAINT tickline_day_off_is_skip_next_or_previous CHECK (day_off IN ('skip', 'next', 'previous')),
  ADD CONSTRAINT tickline_working_day_is_1_to_31_or_minus_1_to_minus_31
    CHECK (working_day <> 0 AND working_day BETWEEN -31 AND 31),
  ADD CONSTRAINT tickline_day_off_and_working_day_need_a_calendar
    CHECK (calendar IS NOT NULL OR (day_off = 'skip' AND working_day IS NULL)),
  ADD CONSTRAINT tickline_run_if_is_all_or_any_succeeded_all_ended_or_any_failed
    CHECK (run_if IN ('all_succeeded', 'all_ended', 'any_failed', 'any_succeeded')),
  ADD CONSTRAINT tickline_run_if_needs_depends_on CHECK (run_if = 'all_succeeded' OR depends_on IS NOT NULL),
  ADD CONSTRAINT tickline_deadline_is_a_duration_like_500ms_30s_or_1h30m
    CHECK (deadline IS NULL OR deadline REGEXP '^ *([0-9]+ *(ms|s|m|h|d) *)+$'),
  ADD CONSTRAINT tickline_alert_after_is_1_to_1000 CHECK (alert_after BETWEEN 1 AND 1000),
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

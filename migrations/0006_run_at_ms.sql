-- A one-shot's time in Unix milliseconds, which no zone of a session or a driver can shift.
--
-- A new CHECK makes the server copy the table, and writes to it wait until that is done.

ALTER TABLE tickline_jobs
  ADD COLUMN run_at_ms BIGINT NULL,
  ADD CONSTRAINT tickline_run_at_ms_is_milliseconds_from_1973_to_9999_not_seconds
    CHECK (run_at_ms BETWEEN 100000000000 AND 253402300799999),
  ADD CONSTRAINT tickline_run_at_ms_is_not_with_run_at_or_schedule
    CHECK (run_at_ms IS NULL OR (run_at IS NULL AND schedule IS NULL));

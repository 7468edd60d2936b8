-- A team's view of tickline_requests cannot write also_lines, which is what keeps its requests to its own line.
ALTER TABLE tickline_requests
  ADD COLUMN latest BOOLEAN NOT NULL DEFAULT FALSE,
  ADD COLUMN also_lines TEXT NULL,
  ADD COLUMN payload MEDIUMTEXT NULL,
  ADD COLUMN note TEXT NULL,
  ADD COLUMN fire_at TIMESTAMP(3) NULL DEFAULT NULL,
  ADD COLUMN whole_workflow BOOLEAN NOT NULL DEFAULT FALSE,
  ADD CONSTRAINT tickline_latest_goes_only_with_retry CHECK (latest = 0 OR action = 'retry'),
  ADD CONSTRAINT tickline_also_lines_is_a_star_or_lines_with_commas_between
    CHECK (also_lines NOT REGEXP '[^a-z0-9*, -]'),
  DROP CONSTRAINT tickline_action_is_run_retry_cancel_or_backfill,
  ADD CONSTRAINT tickline_action_is_a_known_verb_like_run_retry_cancel_or_skip
    CHECK (action IN ('run', 'retry', 'cancel', 'backfill', 'succeed', 'discard', 'skip')),
  ADD CONSTRAINT tickline_succeed_needs_a_run_key CHECK (action <> 'succeed' OR run_key IS NOT NULL),
  ADD CONSTRAINT tickline_skip_needs_a_name_and_no_run_key
    CHECK (action <> 'skip' OR (name IS NOT NULL AND run_key IS NULL)),
  ADD CONSTRAINT tickline_payload_goes_only_with_run_or_a_retry_of_one_run_key
    CHECK (payload IS NULL OR action = 'run' OR (action = 'retry' AND run_key IS NOT NULL)),
  ADD CONSTRAINT tickline_payload_is_json_of_at_most_256_kib_and_64_levels
    CHECK (payload IS NULL
      OR CASE WHEN LENGTH(payload) <= 262144 AND JSON_VALID(payload) THEN JSON_DEPTH(payload) ELSE 65 END <= 64),
  ADD CONSTRAINT tickline_note_is_at_most_1000_characters CHECK (CHAR_LENGTH(note) <= 1000),
  ADD CONSTRAINT tickline_fire_at_and_whole_workflow_go_only_with_run
    CHECK (action = 'run' OR (fire_at IS NULL AND whole_workflow = 0));

-- A team's view of tickline_requests cannot write also_lines, which is what keeps its requests to its own line.
ALTER TABLE tickline_requests
  ADD COLUMN latest BOOLEAN NOT NULL DEFAULT FALSE,
  ADD COLUMN also_lines TEXT NULL,
  ADD CONSTRAINT tickline_latest_goes_only_with_retry CHECK (latest = 0 OR action = 'retry'),
  ADD CONSTRAINT tickline_also_lines_is_a_star_or_lines_with_commas_between
    CHECK (also_lines NOT REGEXP '[^a-z0-9*, -]');

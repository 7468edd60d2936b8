-- What an operator can do to a run.

ALTER TABLE tickline_runs
  ADD COLUMN payload MEDIUMTEXT NULL,
  ADD COLUMN discarded BOOLEAN NOT NULL DEFAULT FALSE;

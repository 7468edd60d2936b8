-- For a part of a broadcast, a JSON array of every worker that it has been meant for.

ALTER TABLE tickline_runs ADD COLUMN meant_for MEDIUMTEXT NULL;

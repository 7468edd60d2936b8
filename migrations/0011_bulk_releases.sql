-- The latest due_at among a bulk release's runs. Once no `sent` run of the line is that old, none is left to write to.
-- A dispatcher of the first release leaves it empty.
ALTER TABLE tickline_passes ADD COLUMN last_due_at DATETIME(3) NULL;

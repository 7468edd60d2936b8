-- A log keeps its start and its end, and a line says how much of them.

ALTER TABLE tickline_lines
  ADD COLUMN log_bytes INT NOT NULL DEFAULT 65536,
  ADD CONSTRAINT tickline_log_bytes_is_65536_to_4194304 CHECK (log_bytes BETWEEN 65536 AND 4194304);

-- Where `log` has the mark of its gap, and how many bytes that stands for. With none, the log is whole.
ALTER TABLE tickline_logs
  ADD COLUMN gap_at BIGINT UNSIGNED NOT NULL DEFAULT 0,
  ADD COLUMN left_out BIGINT UNSIGNED NOT NULL DEFAULT 0;

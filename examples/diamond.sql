INSERT INTO tickline_jobs (line, name, handler, run_at_ms, depends_on, payload) VALUES
  ('etl', 'extract', 'step', UNIX_TIMESTAMP() * 1000, NULL, '{"add": 1}'),
  ('etl', 'left', 'step', NULL, '["extract"]', '{"add": 10, "fails_first": true}'),
  ('etl', 'right', 'step', NULL, '["extract"]', '{"add": 100}'),
  ('etl', 'load', 'step', NULL, '["left", "right"]', '{"add": 1000}');

-- `left` fails, so `load` is skipped. A retry of `left` that succeeds releases it:
--
--   INSERT INTO tickline_requests (line, name, action) VALUES ('etl', 'left', 'retry');

INSERT INTO tickline_jobs (line, name, handler, run_at_ms, payload) VALUES ('reports', 'squares', 'split', UNIX_TIMESTAMP() * 1000, '10000');

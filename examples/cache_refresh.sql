INSERT INTO tickline_jobs (line, name, handler, run_at_ms, broadcast, payload)
VALUES ('web', 'prices', 'refresh', UNIX_TIMESTAMP() * 1000, TRUE, '"prices"');

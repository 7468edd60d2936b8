-- In any stretch of time, at most `burst` more reminders start than the rate allows.
INSERT INTO tickline_limits (line, handler, rate, burst) VALUES ('mail', 'remind', 200, 100);
INSERT INTO tickline_limits (line, handler, concurrency) VALUES ('mail', 'export', 5);

INSERT INTO tickline_jobs (line, name, handler, run_at_ms)
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99)
SELECT 'mail', CONCAT('remind-', a.n * 100 + b.n), 'remind', UNIX_TIMESTAMP() * 1000 FROM numbers a, numbers b WHERE a.n < 50
UNION ALL
SELECT 'mail', CONCAT('export-', n), 'export', UNIX_TIMESTAMP() * 1000 FROM numbers;

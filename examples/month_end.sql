INSERT INTO tickline_calendars (name, weekdays) VALUES ('mainland', 'mon,tue,wed,thu,fri');
-- October 2025 opens with a holiday, and has a make-up Saturday. So its third working day is the 11th.
INSERT INTO tickline_calendar_days (calendar, day, working) VALUES
  ('mainland', '2025-10-01', FALSE), ('mainland', '2025-10-02', FALSE), ('mainland', '2025-10-03', FALSE),
  ('mainland', '2025-10-06', FALSE), ('mainland', '2025-10-07', FALSE), ('mainland', '2025-10-08', FALSE),
  ('mainland', '2025-10-11', TRUE);

INSERT INTO tickline_jobs (line, name, handler, schedule, timezone, calendar, working_day, shards, deadline, owner, tags)
VALUES ('finance', 'settle', 'settle', '0 2 * * *', 'Asia/Shanghai', 'mainland', 3, 4, '4h', 'payments', '["settlement"]');

INSERT INTO tickline_jobs (line, name, handler, depends_on, run_if) VALUES
  ('finance', 'report', 'report', '["settle"]', 'all_succeeded'),
  ('finance', 'clean-up', 'clean-up', '["settle"]', 'all_ended'),
  ('finance', 'hold-payouts', 'hold-payouts', '["settle"]', 'any_failed');

-- Rather than wait for the next month, run that October.
INSERT INTO tickline_requests (line, name, action, from_at, to_at)
VALUES ('finance', 'settle', 'backfill', '2025-10-01', '2025-10-31');

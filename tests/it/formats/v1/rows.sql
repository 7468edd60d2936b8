-- Format 1: see README.md beside this file. A column that is NULL in every row is left out.
SET time_zone = '+00:00';

INSERT INTO tickline_attempts (run_key, delivery, worker, attempt, outcome, started_at, finished_at, error) VALUES
('shop/failed@2020-12-25T14:13:49.984Z', 1, 'app-1-31324-89897b0a', 1, 'failed_permanently', '2020-12-25 14:13:50.193', '2020-12-25 14:13:50.208', 'the command exited with code 65: no such order'),
('shop/retrying@2020-12-25T14:13:50.006Z', 1, 'app-1-31324-89897b0a', 1, 'handler_failed', '2020-12-25 14:13:50.293', '2020-12-25 14:13:50.306', 'the command exited with code 75: try later');

INSERT INTO tickline_calendar_days (calendar, day, working) VALUES
('office', '2020-12-29', 0);

INSERT INTO tickline_calendars (name, weekdays) VALUES
('office', 'mon,tue,wed,thu,fri');

INSERT INTO tickline_dependencies (line, name, parent_line, parent_name) VALUES
('shop', 'successor', 'shop', 'retrying'),
('shop', 'waiting', 'shop', 'retrying');

INSERT INTO tickline_heartbeats (line, worker, state, lost, drain_wanted, host, client, handlers, concurrency, running, stuck, grace_ms, clock_offset_ms, beat_at, started_at, seen_at) VALUES
('shop', 'app-1-31324-89897b0a', 'online', 0, 0, 'app-1', 'tickline-worker/0.1.0', '["work"]', 64, 5, 0, 3000, 0, '2020-12-25 14:13:54.876', '2020-12-25 14:13:49.280', '2020-12-25 14:13:54.932');

INSERT INTO tickline_jobs (line, name, handler, payload, schedule, run_at, timezone, ends_at, calendar, max_attempts, backoff, expires_after, misfire, overlap, routing_key, shards, broadcast, depends_on, paused, state, next_fire_at, scan_at, plan_from, planned_version, planned_hash, planned_calendar, planned_graph) VALUES
('feed', 'delivered', 'work', NULL, NULL, '2020-12-25 14:13:49.989', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 1500829791050017052, 0, 0),
('shop', 'failed', 'work', NULL, NULL, '2020-12-25 14:13:49.984', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 14720784044810714947, 0, 0),
('shop', 'hourly', 'work', NULL, '@every 1h', NULL, 'UTC', '2020-12-25 20:00:00.000', NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'scheduled', '2020-12-25 15:00:00.000', '2020-12-25 14:59:30.000', '2020-12-25 15:00:00.000', 1, 9032016951454128600, 0, 0),
('shop', 'new', 'work', NULL, NULL, '2020-12-25 14:13:59.014', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'new', NULL, '2020-12-25 14:13:59.014100', NULL, 0, 0, 0, 0),
('shop', 'nightly', 'work', NULL, '0 2 * * *', NULL, 'Asia/Shanghai', '2020-12-30 00:00:00.000', 'office', 1, NULL, NULL, 'catch_up', 'allow', NULL, NULL, 0, NULL, 0, 'scheduled', '2020-12-27 18:00:00.000', '2020-12-27 17:59:30.000', '2020-12-27 18:00:00.000', 1, 5281586900803645996, 17269460543922823325, 0),
('shop', 'queued', 'work', NULL, NULL, '2020-12-25 14:13:50.481', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', 'customer-7', NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 16719548992216658537, 0, 0),
('shop', 'released', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, '2020-12-25 14:13:56.681', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 9355509334759440021, 0, 0),
('shop', 'reported', 'work', NULL, NULL, '2020-12-25 14:13:49.994', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 5684390268384315440, 0, 0),
('shop', 'retrying', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, '2020-12-25 14:13:50.006', 'UTC', NULL, NULL, 2, '1h', NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 3610266792647619566, 0, 0),
('shop', 'running', 'work', NULL, NULL, '2020-12-25 14:13:50.018', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', 'customer-7', NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 12334146951387099926, 0, 0),
('shop', 'sent', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, '2020-12-25 14:14:22.903', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'scheduled', '2020-12-25 14:14:22.903', '2020-12-25 14:14:24.903', NULL, 1, 1371707832806719015, 0, 0),
('shop', 'sharded', 'work', NULL, NULL, '2020-12-25 14:13:50.033', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, 2, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 13660181987841121129, 0, 0),
('shop', 'skipped', 'work', NULL, NULL, '2020-12-25 14:13:40.000', 'UTC', NULL, NULL, 1, NULL, '1s', 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 15589200394099709154, 0, 0),
('shop', 'succeeded', 'work', NULL, NULL, '2020-12-25 14:13:49.338', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, NULL, NULL, 1, 4174392892765352882, 0, 0),
('shop', 'successor', 'work', NULL, NULL, NULL, 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, '["retrying"]', 0, 'scheduled', NULL, NULL, NULL, 1, 12467235761082568098, 0, 0),
('shop', 'waiting', 'work', NULL, NULL, '2020-12-25 14:13:50.489', 'UTC', NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, '["retrying"]', 0, 'done', NULL, NULL, NULL, 1, 127681257753696315, 0, 0);

INSERT INTO tickline_line_status (line, planned_until) VALUES
('feed', '2020-12-25 14:14:03.006'),
('shop', '2020-12-25 14:14:03.006');

INSERT INTO tickline_lines (line, paused, retention, partitions, track_results) VALUES
('feed', 0, '36500d', 1, 0),
('shop', 0, '36500d', 2, 1);

INSERT INTO tickline_logs (run_key, delivery, end_offset, log) VALUES
('shop/failed@2020-12-25T14:13:49.984Z', 1, 14, 'no such order\n'),
('shop/retrying@2020-12-25T14:13:50.006Z', 1, 10, 'try later\n'),
('shop/succeeded@2020-12-25T14:13:49.338Z', 1, 7, 'worked\n');

INSERT INTO tickline_passes (id, first_key, last_key, first_release_at, last_release_at, passed_at, runs) VALUES
(1, 'shop/released@2020-12-25T14:13:56.681Z', 'shop/released@2020-12-25T14:13:56.681Z', '2020-12-25 14:13:56.681', '2020-12-25 14:13:56.681', '2020-12-25 14:13:56.723', '[["shop/released@2020-12-25T14:13:56.681Z",1]]');

INSERT INTO tickline_progress (line, partition_index, partitions, seen_until, steady_since) VALUES
('shop', 0, 1, '2020-12-25 14:13:54.640', '2020-12-25 14:13:50.612');

INSERT INTO tickline_requests (id, line, name, action, requested_at, state, runs) VALUES
(1, 'shop', 'failed', 'run', '2020-12-25 14:13:59.018', 'pending', 0);

INSERT INTO tickline_runs (run_key, line, name, fire_at, release_at, source, kind, version, definition_hash, handler, bytes, state, is_open, due_at, expires_at, committed, replayed, limited, settles, delivery, failures, forgiven, deaths, waits, parent_key, shard, shards, children, reason, worker, released_at, started_at, finished_at, error, result) VALUES
('feed/delivered@2020-12-25T14:13:49.989Z', 'feed', 'delivered', '2020-12-25 14:13:49.989', '2020-12-25 14:13:49.989', 'run_at', 'job', 1, 1500829791050017052, 'work', 0, 'delivered', 0, '2020-12-25 14:13:50.193', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '2020-12-25 14:13:50.085', NULL, '2020-12-25 14:13:50.193', NULL, NULL),
('shop/cancelled@2020-12-25T14:14:02.044Z', 'shop', 'cancelled', '2020-12-25 14:14:02.044', '2020-12-25 14:14:02.044', 'run_at', 'job', 1, 6982137330818652387, 'work', 0, 'cancelled', 0, '2020-12-25 14:14:02.044', NULL, 0, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'job_deleted', NULL, NULL, NULL, '2020-12-25 14:13:51.998', NULL, NULL),
('shop/failed@2020-12-25T14:13:49.984Z', 'shop', 'failed', '2020-12-25 14:13:49.984', '2020-12-25 14:13:49.984', 'run_at', 'job', 1, 14720784044810714947, 'work', 0, 'failed', 0, '2020-12-25 14:13:50.284', NULL, 1, 0, 0, 0, 1, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'failed_permanently', 'app-1-31324-89897b0a', '2020-12-25 14:13:50.067', '2020-12-25 14:13:50.193', '2020-12-25 14:13:50.208', 'the command exited with code 65: no such order', NULL),
('shop/queued@2020-12-25T14:13:50.481Z', 'shop', 'queued', '2020-12-25 14:13:50.481', '2020-12-25 14:13:50.481', 'run_at', 'job', 1, 16719548992216658537, 'work', 0, 'queued', 1, '2020-12-25 14:13:50.652', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:50.549', NULL, NULL, NULL, NULL),
('shop/released@2020-12-25T14:13:56.681Z', 'shop', 'released', '2020-12-25 14:13:56.681', '2020-12-25 14:13:56.681', 'run_at', 'job', 1, 9355509334759440021, 'work', 63, 'released', 1, '2020-12-25 14:13:56.723', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '2020-12-25 14:13:56.723', NULL, NULL, NULL, NULL),
('shop/reported@2020-12-25T14:13:49.994Z', 'shop', 'reported', '2020-12-25 14:13:49.994', '2020-12-25 14:13:49.994', 'run_at', 'job', 1, 5684390268384315440, 'work', 0, 'running', 1, '2020-12-25 14:13:50.210', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:50.067', '2020-12-25 14:13:50.193', NULL, NULL, NULL),
('shop/retrying@2020-12-25T14:13:50.006Z', 'shop', 'retrying', '2020-12-25 14:13:50.006', '2020-12-25 14:13:50.006', 'run_at', 'job', 1, 3610266792647619566, 'work', 63, 'retrying', 1, '2020-12-25 15:16:42.084', NULL, 1, 0, 0, 1, 2, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'handler_failed', NULL, '2020-12-25 14:13:50.237', '2020-12-25 14:13:50.293', NULL, 'the command exited with code 75: try later', NULL),
('shop/running@2020-12-25T14:13:50.018Z', 'shop', 'running', '2020-12-25 14:13:50.018', '2020-12-25 14:13:50.018', 'run_at', 'job', 1, 12334146951387099926, 'work', 0, 'running', 1, '2020-12-25 14:13:50.366', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:50.237', '2020-12-25 14:13:50.295', NULL, NULL, NULL),
('shop/sent@2020-12-25T14:14:22.903Z', 'shop', 'sent', '2020-12-25 14:14:22.903', '2020-12-25 14:14:22.903', 'run_at', 'job', 1, 1371707832806719015, 'work', 63, 'sent', 1, '2020-12-25 14:14:22.203', NULL, 0, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('shop/sharded@2020-12-25T14:13:50.033Z', 'shop', 'sharded', '2020-12-25 14:13:50.033', '2020-12-25 14:13:50.033', 'run_at', 'job', 1, 13660181987841121129, 'work', 0, 'joining', 1, '2020-12-25 14:13:50.262', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, 2, NULL, NULL, '2020-12-25 14:13:50.262', '2020-12-25 14:13:50.262', NULL, NULL, NULL),
('shop/sharded@2020-12-25T14:13:50.033Z#shard-0', 'shop', 'sharded', '2020-12-25 14:13:50.033', '2020-12-25 14:13:50.262', 'run_at', 'shard', 1, 13660181987841121129, 'work', 0, 'running', 1, '2020-12-25 14:13:50.442', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, 'shop/sharded@2020-12-25T14:13:50.033Z', 0, 2, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:50.315', '2020-12-25 14:13:50.402', NULL, NULL, NULL),
('shop/sharded@2020-12-25T14:13:50.033Z#shard-1', 'shop', 'sharded', '2020-12-25 14:13:50.033', '2020-12-25 14:13:50.262', 'run_at', 'shard', 1, 13660181987841121129, 'work', 0, 'running', 1, '2020-12-25 14:13:50.442', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, 'shop/sharded@2020-12-25T14:13:50.033Z', 1, 2, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:50.315', '2020-12-25 14:13:50.383', NULL, NULL, NULL),
('shop/skipped@2020-12-25T14:13:40.000Z', 'shop', 'skipped', '2020-12-25 14:13:40.000', '2020-12-25 14:13:40.000', 'run_at', 'job', 1, 15589200394099709154, 'work', 0, 'skipped', 0, '2020-12-25 14:13:50.109', '2020-12-25 14:13:41.000', 0, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'expired', NULL, NULL, NULL, '2020-12-25 14:13:50.109', 'it did not start within expires_after', NULL),
('shop/succeeded@2020-12-25T14:13:49.338Z', 'shop', 'succeeded', '2020-12-25 14:13:49.338', '2020-12-25 14:13:49.338', 'run_at', 'job', 1, 4174392892765352882, 'work', 0, 'succeeded', 0, '2020-12-25 14:13:49.903', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-31324-89897b0a', '2020-12-25 14:13:49.719', '2020-12-25 14:13:49.808', '2020-12-25 14:13:49.825', NULL, '"old"'),
('shop/waiting@2020-12-25T14:13:50.489Z', 'shop', 'waiting', '2020-12-25 14:13:50.489', '2020-12-25 14:13:50.489', 'run_at', 'job', 1, 127681257753696315, 'work', 0, 'waiting', 1, '2020-12-25 14:14:06.703', NULL, 0, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'waiting_for_parent', NULL, NULL, NULL, NULL, 'it waits for shop/retrying@2020-12-25T14:13:50.006Z', NULL);

INSERT INTO tickline_turns (line, duty) VALUES
('shop', 'admit'),
('shop', 'settle');

INSERT INTO tickline_versions (line, name, version, hash, definition, payload, created_at, reviewed_at) VALUES
('feed', 'delivered', 1, 1500829791050017052, '{"handler":"work","run_at":"2020-12-25T14:13:49.989Z"}', NULL, '2020-12-25 14:13:49.989', '2020-12-25 14:13:49.989'),
('shop', 'cancelled', 1, 6982137330818652387, '{"handler":"work","run_at":"2020-12-25T14:14:02.044Z"}', NULL, '2020-12-25 14:13:50.044', '2020-12-25 14:13:50.044'),
('shop', 'failed', 1, 14720784044810714947, '{"handler":"work","run_at":"2020-12-25T14:13:49.984Z"}', NULL, '2020-12-25 14:13:49.984', '2020-12-25 14:13:49.984'),
('shop', 'hourly', 1, 9032016951454128600, '{"handler":"work","schedule":"@every 1h","ends_at":"2020-12-25T20:00:00Z"}', NULL, '2020-12-25 14:13:50.505', '2020-12-25 14:13:50.505'),
('shop', 'nightly', 1, 5281586900803645996, '{"handler":"work","schedule":"0 2 * * *","timezone":"Asia/Shanghai","ends_at":"2020-12-30T00:00:00Z","calendar":"office","misfire":"catch_up"}', NULL, '2020-12-25 14:13:50.501', '2020-12-25 14:13:50.501'),
('shop', 'queued', 1, 16719548992216658537, '{"handler":"work","run_at":"2020-12-25T14:13:50.481Z","routing_key":"customer-7"}', NULL, '2020-12-25 14:13:50.481', '2020-12-25 14:13:50.481'),
('shop', 'released', 1, 9355509334759440021, '{"handler":"work","run_at":"2020-12-25T14:13:56.681Z"}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 14:13:56.681', '2020-12-25 14:13:56.681'),
('shop', 'reported', 1, 5684390268384315440, '{"handler":"work","run_at":"2020-12-25T14:13:49.994Z"}', NULL, '2020-12-25 14:13:49.994', '2020-12-25 14:13:49.994'),
('shop', 'retrying', 1, 3610266792647619566, '{"handler":"work","run_at":"2020-12-25T14:13:50.006Z","max_attempts":2,"backoff":"1h"}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 14:13:50.006', '2020-12-25 14:13:50.006'),
('shop', 'running', 1, 12334146951387099926, '{"handler":"work","run_at":"2020-12-25T14:13:50.018Z","routing_key":"customer-7"}', NULL, '2020-12-25 14:13:50.018', '2020-12-25 14:13:50.018'),
('shop', 'sent', 1, 1371707832806719015, '{"handler":"work","run_at":"2020-12-25T14:14:22.903Z"}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 14:13:57.903', '2020-12-25 14:13:57.903'),
('shop', 'sharded', 1, 13660181987841121129, '{"handler":"work","run_at":"2020-12-25T14:13:50.033Z","shards":2}', NULL, '2020-12-25 14:13:50.033', '2020-12-25 14:13:50.033'),
('shop', 'skipped', 1, 15589200394099709154, '{"handler":"work","run_at":"2020-12-25T14:13:40Z","expires_after":"1s"}', NULL, '2020-12-25 14:13:50.000', '2020-12-25 14:13:50.000'),
('shop', 'succeeded', 1, 4174392892765352882, '{"handler":"work","run_at":"2020-12-25T14:13:49.338Z"}', NULL, '2020-12-25 14:13:49.338', '2020-12-25 14:13:49.338'),
('shop', 'successor', 1, 12467235761082568098, '{"handler":"work","depends_on":"[\\"retrying\\"]"}', NULL, '2020-12-25 14:13:50.495', '2020-12-25 14:13:50.495'),
('shop', 'waiting', 1, 127681257753696315, '{"handler":"work","run_at":"2020-12-25T14:13:50.489Z","depends_on":"[\\"retrying\\"]"}', NULL, '2020-12-25 14:13:50.489', '2020-12-25 14:13:50.489');

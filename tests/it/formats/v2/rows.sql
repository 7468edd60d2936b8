-- See README.md beside this file.
SET time_zone = '+00:00';

REPLACE INTO tickline_attempts (`run_key`, `delivery`, `worker`, `attempt`, `outcome`, `started_at`, `finished_at`, `error`) VALUES
('shop/discarded@2020-12-25T13:00:00.000Z', 1, 'app-1-shop', 1, 'failed_permanently', '2020-12-25 13:58:59.316', '2020-12-25 13:59:00.346', 'the command exited with code 65: no such order'),
('shop/failed@2020-12-25T13:00:00.000Z', 1, 'app-1-shop', 1, 'failed_permanently', '2020-12-25 13:58:54.697', '2020-12-25 13:58:55.160', 'the command exited with code 65: no such order'),
('shop/idle@2020-12-25T13:00:00.000Z', 1, 'app-1-shop', 1, 'nothing_to_do', '2020-12-25 13:58:50.649', '2020-12-25 13:58:51.019', NULL),
('shop/marked@2020-12-25T13:00:00.000Z', 1, 'app-1-shop', 1, 'failed_permanently', '2020-12-25 13:58:56.888', '2020-12-25 13:58:57.399', 'the command exited with code 65: no such order'),
('shop/retrying@2020-12-25T13:00:00.000Z', 1, 'app-1-shop', 1, 'handler_failed', '2020-12-25 13:59:01.769', '2020-12-25 13:59:02.344', 'the command exited with code 75: try later');

REPLACE INTO tickline_calendar_days (`calendar`, `day`, `working`) VALUES
('office', '2020-11-03', 0);

REPLACE INTO tickline_calendars (`name`, `weekdays`) VALUES
('office', 'mon,tue,wed,thu,fri');

REPLACE INTO tickline_changes (`id`, `changed_at`, `changed_by`, `action`, `line`, `name`, `detail`) VALUES
(1, '2020-12-25 13:59:28.906', 'cli:ops@app-1', 'silence.create', 'shop', 'failed', 'silence 1, from 2020-12-25 13:59:28.756 UTC to 2020-12-25 15:59:28.756 UTC'),
(2, '2020-12-25 13:59:36.951', 'cli:ops@app-1', 'token.create', NULL, NULL, 'auditor: viewer of all lines, without payloads');

REPLACE INTO tickline_dependencies (`line`, `name`, `parent_line`, `parent_name`) VALUES
('shop', 'alarm', 'shop', 'retrying'),
('shop', 'clean-up', 'shop', 'retrying');

REPLACE INTO tickline_heartbeats (`line`, `worker`, `state`, `lost`, `drain_wanted`, `host`, `client`, `handlers`, `concurrency`, `running`, `stuck`, `grace_ms`, `clock_offset_ms`, `beat_at`, `started_at`, `seen_at`, `capacity`) VALUES
('bulk', 'app-1-bulk', 'online', 0, 0, 'app-1', 'tickline-worker/0.2.0', '["work"]', 1, 1, 0, 3000, 0, '2020-12-25 13:59:44.412', '2020-12-25 13:58:45.887', '2020-12-25 13:59:44.520', '{"runs":1,"partitions":[0],"full":true}'),
('shop', 'app-1-shop', 'online', 0, 0, 'app-1', 'tickline-worker/0.2.0', '["work"]', 64, 5, 0, 3000, 0, '2020-12-25 13:59:44.537', '2020-12-25 13:58:44.949', '2020-12-25 13:59:44.599', '{"runs":64,"partitions":[0,1],"full":false}');

REPLACE INTO tickline_jobs (`line`, `name`, `handler`, `payload`, `schedule`, `timezone`, `starts_at`, `ends_at`, `calendar`, `max_attempts`, `backoff`, `expires_after`, `misfire`, `overlap`, `routing_key`, `shards`, `broadcast`, `depends_on`, `paused`, `state`, `scan_at`, `planned_version`, `planned_hash`, `planned_calendar`, `planned_graph`, `run_at_ms`, `priority`, `tenant`, `tags`, `day_off`, `working_day`, `run_if`, `deadline`, `alert_after`, `metrics`) VALUES
('bulk', 'blocker', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 17195958976203993484, 0, 0, 1608901200000, 0, 'shop-7', NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('bulk', 'low', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 2474297566946083469, 0, 0, 1608901200000, -5, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('bulk', 'monthly', 'work', NULL, 'RRULE:FREQ=MONTHLY;BYMONTHDAY=1', 'UTC', '2020-10-15 00:00:00.000', '2020-11-15 00:00:00.000', 'office', 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 8944175951635859096, 2806720447255849558, 0, NULL, 0, NULL, NULL, 'next', NULL, 'all_succeeded', NULL, 1, 0),
('bulk', 'payday', 'work', NULL, '0 2 * * *', 'UTC', '2020-10-15 00:00:00.000', '2020-11-15 00:00:00.000', 'office', 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 6786962029322556500, 2806720447255849558, 0, NULL, 0, NULL, NULL, 'skip', 3, 'all_succeeded', NULL, 1, 0),
('bulk', 'throttled', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 17482228810465040762, 0, 0, 1608901200000, 0, 'shop-7', NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('bulk', 'urgent', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 11451860261162766346, 0, 0, 1608901200000, 10, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('feed', 'delivered', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 390828826219442860, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'alarm', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, '["retrying"]', 0, 'scheduled', NULL, 1, 11982002350741898003, 0, 0, NULL, 0, NULL, NULL, 'skip', NULL, 'any_failed', NULL, 1, 0),
('shop', 'behind', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', 'customer-7', NULL, 0, NULL, 0, 'done', NULL, 1, 9756614151449648742, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'cancelled', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', 'customer-7', NULL, 0, NULL, 0, 'done', NULL, 1, 14396568637901391134, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'clean-up', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, '["retrying"]', 0, 'scheduled', NULL, 1, 11879744962949176730, 0, 0, NULL, 0, NULL, NULL, 'skip', NULL, 'all_ended', NULL, 1, 0),
('shop', 'discarded', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 17168384306615607685, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'failed', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 10774914764636690788, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'idle', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 16910399868676704947, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'marked', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 13533861761656199651, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'new', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'new', '2020-12-25 14:00:00.601535', 0, 0, 0, 0, 1608901200000, 3, 'shop-9', NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'released', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 16366915369066125570, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'reported', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 861608508639688631, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'resumed', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 16560481066560386829, 0, 0, 1608901200000, 0, 'shop-7', NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'retrying', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, 'UTC', NULL, NULL, NULL, 2, '1h', NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 8238157090833658639, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'running', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', 'customer-7', NULL, 0, NULL, 0, 'done', NULL, 1, 12919803619335522121, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'sent', 'work', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 6327782499632689501, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'sharded', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, 2, 0, NULL, 0, 'done', NULL, 1, 14629138648118085992, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'skipped', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, '1s', 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 15996450106836115679, 0, 0, 1608901200000, 0, NULL, NULL, 'skip', NULL, 'all_succeeded', NULL, 1, 0),
('shop', 'succeeded', 'work', NULL, NULL, 'UTC', NULL, NULL, NULL, 1, NULL, NULL, 'fire_once', 'allow', NULL, NULL, 0, NULL, 0, 'done', NULL, 1, 2564667718393369282, 0, 0, 1608901200000, 0, NULL, '["daily"]', 'skip', NULL, 'all_succeeded', '1h', 3, 1);

REPLACE INTO tickline_limits (`line`, `per`, `concurrency`, `id`, `each_tenant`) VALUES
('bulk', '1s', 1, 1, 1);

REPLACE INTO tickline_line_status (`line`, `planned_until`) VALUES
('bulk', '2020-12-25 14:00:04.492'),
('feed', '2020-12-25 14:00:04.492'),
('shop', '2020-12-25 14:00:04.492');

REPLACE INTO tickline_lines (`line`, `paused`, `retention`, `partitions`, `track_results`, `log_bytes`) VALUES
('bulk', 0, '36500d', 1, 1, 65536),
('feed', 0, '36500d', 1, 0, 65536),
('shop', 0, '36500d', 2, 1, 131072);

REPLACE INTO tickline_logs (`run_key`, `delivery`, `end_offset`, `log`, `gap_at`, `left_out`) VALUES
('shop/discarded@2020-12-25T13:00:00.000Z', 1, 14, 'no such order\n', 14, 0),
('shop/failed@2020-12-25T13:00:00.000Z', 1, 14, 'no such order\n', 14, 0),
('shop/marked@2020-12-25T13:00:00.000Z', 1, 14, 'no such order\n', 14, 0),
('shop/retrying@2020-12-25T13:00:00.000Z', 1, 10, 'try later\n', 10, 0),
('shop/succeeded@2020-12-25T13:00:00.000Z', 1, 7, 'worked\n', 7, 0);

REPLACE INTO tickline_minutes_mark (`id`, `counted_until`) VALUES
(1, '1970-01-01 00:00:00.000');

REPLACE INTO tickline_progress (`line`, `partition_index`, `partitions`, `seen_until`, `steady_since`) VALUES
('bulk', 0, 1, '2020-12-25 13:59:43.973', '2020-12-25 13:59:13.310'),
('shop', 0, 1, '2020-12-25 13:59:43.974', '2020-12-25 13:58:47.906');

REPLACE INTO tickline_requests (`id`, `line`, `name`, `action`, `run_key`, `from_at`, `to_at`, `requested_at`, `state`, `outcome`, `runs`, `finished_at`, `latest`, `payload`, `note`, `whole_workflow`) VALUES
(1, 'shop', 'cancelled', 'cancel', NULL, NULL, NULL, '2020-12-25 13:59:11.859', 'done', 'cancelled 1 run', 1, '2020-12-25 13:59:12.161', 0, NULL, NULL, 0),
(2, 'shop', 'discarded', 'discard', NULL, NULL, NULL, '2020-12-25 13:59:11.915', 'done', 'discarded 1 run', 1, '2020-12-25 13:59:12.431', 0, NULL, NULL, 0),
(3, 'shop', 'marked', 'succeed', 'shop/marked@2020-12-25T13:00:00.000Z', NULL, NULL, '2020-12-25 13:59:11.970', 'done', 'marked shop/marked@2020-12-25T13:00:00.000Z as succeeded', 1, '2020-12-25 13:59:12.581', 0, NULL, 'by hand', 0),
(4, 'bulk', 'monthly', 'backfill', NULL, '2020-10-15 00:00:00.000', '2020-11-15 00:00:00.000', '2020-12-25 13:59:17.360', 'done', 'backfilled 1 run; 0 had succeeded or were under way', 1, '2020-12-25 13:59:17.572', 0, NULL, NULL, 0),
(5, 'bulk', 'payday', 'backfill', NULL, '2020-10-15 00:00:00.000', '2020-11-15 00:00:00.000', '2020-12-25 13:59:17.360', 'done', 'backfilled 1 run; 0 had succeeded or were under way', 1, '2020-12-25 13:59:18.083', 0, NULL, NULL, 0),
(6, 'shop', 'failed', 'run', NULL, NULL, NULL, '2020-12-25 14:00:00.642', 'pending', NULL, 0, NULL, 0, '{"order": 43}', NULL, 0);

REPLACE INTO tickline_runs (`run_key`, `line`, `name`, `fire_at`, `release_at`, `source`, `kind`, `version`, `definition_hash`, `handler`, `bytes`, `state`, `is_open`, `due_at`, `expires_at`, `committed`, `replayed`, `limited`, `settles`, `delivery`, `failures`, `forgiven`, `deaths`, `waits`, `parent_key`, `shard`, `shards`, `children`, `reason`, `worker`, `released_at`, `started_at`, `finished_at`, `error`, `result`, `spare`, `occurrences`, `priority`, `tenant`, `route`, `queue`, `is_next`, `progress`, `checkpoint_bytes`, `checkpoint`, `given_bytes`, `discarded`) VALUES
('bulk/blocker@2020-12-25T13:00:00.000Z', 'bulk', 'blocker', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 17195958976203993484, 'work', 0, 'running', 1, '2020-12-25 13:59:15.338', NULL, 1, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-bulk', '2020-12-25 13:59:14.491', '2020-12-25 13:59:15.040', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, 'shop-7', NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('bulk/low@2020-12-25T13:00:00.000Z', 'bulk', 'low', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 2474297566946083469, 'work', 0, 'waiting', 1, NULL, NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'throttled', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, -5, NULL, NULL, 'handler', 0, NULL, 0, NULL, 0, 0),
('bulk/monthly@2020-11-02T00:00:00.000Z', 'bulk', 'monthly', '2020-11-02 00:00:00.000', '2020-12-25 13:59:17.572', 'backfill', 'job', 1, 8944175951635859096, 'work', 0, 'waiting', 1, NULL, NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'worker_busy', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, 'handler', 0, NULL, 0, NULL, 0, 0),
('bulk/payday@2020-11-05T02:00:00.000Z', 'bulk', 'payday', '2020-11-05 02:00:00.000', '2020-12-25 13:59:18.083', 'backfill', 'job', 1, 6786962029322556500, 'work', 0, 'waiting', 1, NULL, NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'worker_busy', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, 'handler', 0, NULL, 0, NULL, 0, 0),
('bulk/throttled@2020-12-25T13:00:00.000Z', 'bulk', 'throttled', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 17482228810465040762, 'work', 0, 'waiting', 1, NULL, NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'throttled', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, 'shop-7', NULL, 'handler', 0, NULL, 0, NULL, 0, 0),
('bulk/urgent@2020-12-25T13:00:00.000Z', 'bulk', 'urgent', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 11451860261162766346, 'work', 0, 'waiting', 1, NULL, NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'throttled', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 10, NULL, NULL, 'handler', 0, NULL, 0, NULL, 0, 0),
('feed/delivered@2020-12-25T13:00:00.000Z', 'feed', 'delivered', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 390828826219442860, 'work', 0, 'delivered', 0, '2020-12-25 13:58:47.643', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '2020-12-25 13:58:46.955', NULL, '2020-12-25 13:58:47.643', NULL, NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/behind@2020-12-25T13:00:00.000Z', 'shop', 'behind', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 9756614151449648742, 'work', 0, 'waiting', 1, '2020-12-25 15:28:01.144', NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'routing_key', NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, 17687403536036410673, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/cancelled@2020-12-25T13:00:00.000Z', 'shop', 'cancelled', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 14396568637901391134, 'work', 0, 'cancelled', 0, '2020-12-25 13:59:12.161', NULL, 0, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'cancel_requested', NULL, NULL, NULL, '2020-12-25 13:59:12.161', NULL, NULL, x'', 1, 0, NULL, 17687403536036410673, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/discarded@2020-12-25T13:00:00.000Z', 'shop', 'discarded', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 17168384306615607685, 'work', 0, 'failed', 0, '2020-12-25 13:59:12.431', NULL, 1, 0, 0, 0, 1, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'failed_permanently', 'app-1-shop', '2020-12-25 13:58:58.415', '2020-12-25 13:58:59.316', '2020-12-25 13:59:00.346', 'the command exited with code 65: no such order', NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 1),
('shop/failed@2020-12-25T13:00:00.000Z', 'shop', 'failed', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 10774914764636690788, 'work', 0, 'failed', 0, '2020-12-25 13:58:55.316', NULL, 1, 0, 0, 0, 1, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'failed_permanently', 'app-1-shop', '2020-12-25 13:58:54.003', '2020-12-25 13:58:54.697', '2020-12-25 13:58:55.160', 'the command exited with code 65: no such order', NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/idle@2020-12-25T13:00:00.000Z', 'shop', 'idle', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 16910399868676704947, 'work', 0, 'skipped', 0, '2020-12-25 13:58:51.064', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'nothing_to_do', 'app-1-shop', '2020-12-25 13:58:49.499', '2020-12-25 13:58:50.649', '2020-12-25 13:58:51.019', NULL, NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/marked@2020-12-25T13:00:00.000Z', 'shop', 'marked', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 13533861761656199651, 'work', 0, 'succeeded', 0, '2020-12-25 13:59:12.581', NULL, 1, 0, 0, 0, 1, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'marked_succeeded', NULL, '2020-12-25 13:58:56.290', '2020-12-25 13:58:56.888', '2020-12-25 13:59:12.581', NULL, NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/released@2020-12-25T13:00:00.000Z', 'shop', 'released', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 16366915369066125570, 'work', 63, 'released', 1, '2020-12-25 13:59:51.498', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '2020-12-25 13:59:51.498', NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/reported@2020-12-25T13:00:00.000Z', 'shop', 'reported', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 861608508639688631, 'work', 0, 'running', 1, '2020-12-25 13:59:09.740', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-shop', '2020-12-25 13:59:09.261', '2020-12-25 13:59:09.601', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/resumed@2020-12-25T13:00:00.000Z', 'shop', 'resumed', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 16560481066560386829, 'work', 0, 'running', 1, '2020-12-25 13:59:08.610', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-shop', '2020-12-25 13:59:07.983', '2020-12-25 13:59:08.475', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, 'shop-7', NULL, NULL, 0, '{"done":9,"note":"exporting","total":25}', 1, '9', 0, 0),
('shop/retrying@2020-12-25T13:00:00.000Z', 'shop', 'retrying', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 8238157090833658639, 'work', 63, 'retrying', 1, '2020-12-25 15:11:14.129', NULL, 1, 0, 0, 1, 2, 1, 0, 0, 0, NULL, NULL, NULL, NULL, 'handler_failed', NULL, '2020-12-25 13:59:01.223', '2020-12-25 13:59:01.769', NULL, 'the command exited with code 75: try later', NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/running@2020-12-25T13:00:00.000Z', 'shop', 'running', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 12919803619335522121, 'work', 0, 'running', 1, '2020-12-25 13:59:03.975', NULL, 1, 0, 1, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-shop', '2020-12-25 13:59:03.295', '2020-12-25 13:59:03.802', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, 17687403536036410673, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/sent@2020-12-25T13:00:00.000Z', 'shop', 'sent', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 6327782499632689501, 'work', 63, 'sent', 1, '2020-12-25 14:00:08.323', NULL, 0, 0, 0, 0, 1, 0, 0, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/sharded@2020-12-25T13:00:00.000Z', 'shop', 'sharded', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 14629138648118085992, 'work', 0, 'joining', 1, '2020-12-25 13:59:10.806', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, 2, NULL, NULL, '2020-12-25 13:59:10.806', '2020-12-25 13:59:10.806', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/sharded@2020-12-25T13:00:00.000Z#shard-0', 'shop', 'sharded', '2020-12-25 13:00:00.000', '2020-12-25 13:59:10.806', 'run_at', 'shard', 1, 14629138648118085992, 'work', 0, 'running', 1, '2020-12-25 13:59:13.252', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, 'shop/sharded@2020-12-25T13:00:00.000Z', 0, 2, NULL, NULL, 'app-1-shop', '2020-12-25 13:59:11.702', '2020-12-25 13:59:12.894', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/sharded@2020-12-25T13:00:00.000Z#shard-1', 'shop', 'sharded', '2020-12-25 13:00:00.000', '2020-12-25 13:59:10.806', 'run_at', 'shard', 1, 14629138648118085992, 'work', 0, 'running', 1, '2020-12-25 13:59:13.252', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, 'shop/sharded@2020-12-25T13:00:00.000Z', 1, 2, NULL, NULL, 'app-1-shop', '2020-12-25 13:59:11.702', '2020-12-25 13:59:12.894', NULL, NULL, NULL, x'202020202020202020202020202020202020202020202020202020202020', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/skipped@2020-12-25T13:00:00.000Z', 'shop', 'skipped', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 15996450106836115679, 'work', 0, 'skipped', 0, '2020-12-25 13:58:52.058', '2020-12-25 13:00:01.000', 0, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 'expired', NULL, NULL, NULL, '2020-12-25 13:58:52.058', 'it did not start within expires_after', NULL, x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0),
('shop/succeeded@2020-12-25T13:00:00.000Z', 'shop', 'succeeded', '2020-12-25 13:00:00.000', '2020-12-25 13:00:00.000', 'run_at', 'job', 1, 2564667718393369282, 'work', 0, 'succeeded', 0, '2020-12-25 13:58:48.791', NULL, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 'app-1-shop', '2020-12-25 13:58:47.075', '2020-12-25 13:58:48.081', '2020-12-25 13:58:48.709', NULL, '"old"', x'', 1, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, 0);

REPLACE INTO tickline_silences (`id`, `line`, `name`, `starts_at`, `ends_at`, `created_by`, `created_at`) VALUES
(1, 'shop', 'failed', '2020-12-25 13:59:28.756', '2020-12-25 15:59:28.756', 'cli:ops@app-1', '2020-12-25 13:59:28.756');

REPLACE INTO tickline_slots (`run_key`, `line`, `handler`, `phase`, `release_at`, `queue`, `place`, `tenant`, `route`, `worker`) VALUES
('bulk/blocker@2020-12-25T13:00:00.000Z', 'bulk', 'work', 'running', '2020-12-25 13:00:00.000', '', 0, 7825221690626403387, NULL, 'app-1-bulk'),
('bulk/low@2020-12-25T13:00:00.000Z', 'bulk', 'work', 'throttled', '2020-12-25 13:00:00.000', 'work/h', 5, 18446744073709551615, NULL, NULL),
('bulk/monthly@2020-11-02T00:00:00.000Z', 'bulk', 'work', 'throttled', '2020-12-25 13:59:17.572', 'work/h', 0, 18446744073709551615, NULL, NULL),
('bulk/payday@2020-11-05T02:00:00.000Z', 'bulk', 'work', 'throttled', '2020-12-25 13:59:18.083', 'work/h', 0, 18446744073709551615, NULL, NULL),
('bulk/throttled@2020-12-25T13:00:00.000Z', 'bulk', 'work', 'throttled', '2020-12-25 13:00:00.000', 'work/h', 0, 7825221690626403387, NULL, NULL),
('bulk/urgent@2020-12-25T13:00:00.000Z', 'bulk', 'work', 'throttled', '2020-12-25 13:00:00.000', 'work/h', -10, 18446744073709551615, NULL, NULL),
('shop/behind@2020-12-25T13:00:00.000Z', 'shop', 'work', 'behind', '2020-12-25 13:00:00.000', '', 0, 18446744073709551615, 17687403536036410673, NULL),
('shop/running@2020-12-25T13:00:00.000Z', 'shop', 'work', 'running', '2020-12-25 13:00:00.000', '', 0, 18446744073709551615, 17687403536036410673, 'app-1-shop');

REPLACE INTO tickline_tokens (`name`, `hash`, `role`, `created_by`, `created_at`, `payloads`) VALUES
('auditor', 'e8ba3f2f9fed34106dd7d256ce83d9e5cfdeca50b407b31f34306ad2df942eee', 'viewer', 'cli:ops@app-1', '2020-12-25 13:59:36.864', 0);

REPLACE INTO tickline_turns (`line`, `duty`) VALUES
('bulk', 'admit'),
('shop', 'admit'),
('shop', 'settle');

REPLACE INTO tickline_undone_ends (`id`, `line`, `minute_at`, `due_at`, `state`, `occurrences`) VALUES
(1, 'shop', '2020-12-25 13:58:50', '2020-12-25 13:59:00.568', 'failed', 1),
(2, 'shop', '2020-12-25 13:58:50', '2020-12-25 13:58:57.497', 'failed', 1);

REPLACE INTO tickline_versions (`line`, `name`, `version`, `hash`, `definition`, `payload`, `created_at`, `reviewed_at`) VALUES
('bulk', 'blocker', 1, 17195958976203993484, '{"handler":"work","run_at_ms":1608901200000,"tenant":"shop-7"}', NULL, '2020-12-25 13:59:13.523', '2020-12-25 13:59:13.523'),
('bulk', 'low', 1, 2474297566946083469, '{"handler":"work","run_at_ms":1608901200000,"priority":-5}', NULL, '2020-12-25 13:59:15.962', '2020-12-25 13:59:15.962'),
('bulk', 'monthly', 1, 8944175951635859096, '{"handler":"work","schedule":"RRULE:FREQ=MONTHLY;BYMONTHDAY=1","starts_at":"2020-10-15T00:00:00Z","ends_at":"2020-11-15T00:00:00Z","calendar":"office","day_off":"next"}', NULL, '2020-12-25 13:59:16.042', '2020-12-25 13:59:16.042'),
('bulk', 'payday', 1, 6786962029322556500, '{"handler":"work","schedule":"0 2 * * *","starts_at":"2020-10-15T00:00:00Z","ends_at":"2020-11-15T00:00:00Z","calendar":"office","working_day":3}', NULL, '2020-12-25 13:59:16.140', '2020-12-25 13:59:16.140'),
('bulk', 'throttled', 1, 17482228810465040762, '{"handler":"work","run_at_ms":1608901200000,"tenant":"shop-7"}', NULL, '2020-12-25 13:59:15.765', '2020-12-25 13:59:15.765'),
('bulk', 'urgent', 1, 11451860261162766346, '{"handler":"work","run_at_ms":1608901200000,"priority":10}', NULL, '2020-12-25 13:59:15.890', '2020-12-25 13:59:15.890'),
('feed', 'delivered', 1, 390828826219442860, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:58:46.410', '2020-12-25 13:58:46.410'),
('shop', 'alarm', 1, 11982002350741898003, '{"handler":"work","depends_on":"[\\"retrying\\"]","run_if":"any_failed"}', NULL, '2020-12-25 13:59:11.809', '2020-12-25 13:59:11.809'),
('shop', 'behind', 1, 9756614151449648742, '{"handler":"work","run_at_ms":1608901200000,"routing_key":"customer-7"}', NULL, '2020-12-25 13:59:04.216', '2020-12-25 13:59:04.216'),
('shop', 'cancelled', 1, 14396568637901391134, '{"handler":"work","run_at_ms":1608901200000,"routing_key":"customer-7"}', NULL, '2020-12-25 13:59:05.945', '2020-12-25 13:59:05.945'),
('shop', 'clean-up', 1, 11879744962949176730, '{"handler":"work","depends_on":"[\\"retrying\\"]","run_if":"all_ended"}', NULL, '2020-12-25 13:59:11.752', '2020-12-25 13:59:11.752'),
('shop', 'discarded', 1, 17168384306615607685, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:58:57.883', '2020-12-25 13:58:57.883'),
('shop', 'failed', 1, 10774914764636690788, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:58:52.383', '2020-12-25 13:58:52.383'),
('shop', 'idle', 1, 16910399868676704947, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:58:49.023', '2020-12-25 13:58:49.023'),
('shop', 'marked', 1, 13533861761656199651, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:58:55.689', '2020-12-25 13:58:55.689'),
('shop', 'released', 1, 16366915369066125570, '{"handler":"work","run_at_ms":1608901200000}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 13:59:50.924', '2020-12-25 13:59:50.924'),
('shop', 'reported', 1, 861608508639688631, '{"handler":"work","run_at_ms":1608901200000}', NULL, '2020-12-25 13:59:08.777', '2020-12-25 13:59:08.777'),
('shop', 'resumed', 1, 16560481066560386829, '{"handler":"work","run_at_ms":1608901200000,"tenant":"shop-7"}', NULL, '2020-12-25 13:59:07.044', '2020-12-25 13:59:07.044'),
('shop', 'retrying', 1, 8238157090833658639, '{"handler":"work","run_at_ms":1608901200000,"max_attempts":2,"backoff":"1h"}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 13:59:00.883', '2020-12-25 13:59:00.883'),
('shop', 'running', 1, 12919803619335522121, '{"handler":"work","run_at_ms":1608901200000,"routing_key":"customer-7"}', NULL, '2020-12-25 13:59:02.687', '2020-12-25 13:59:02.687'),
('shop', 'sent', 1, 6327782499632689501, '{"handler":"work","run_at_ms":1608901200000}', '{"order": 123456789012345678901234567890, "note": "对账 ✅"}', '2020-12-25 13:59:52.115', '2020-12-25 13:59:52.115'),
('shop', 'sharded', 1, 14629138648118085992, '{"handler":"work","run_at_ms":1608901200000,"shards":2}', NULL, '2020-12-25 13:59:09.982', '2020-12-25 13:59:09.982'),
('shop', 'skipped', 1, 15996450106836115679, '{"handler":"work","run_at_ms":1608901200000,"expires_after":"1s"}', NULL, '2020-12-25 13:58:51.590', '2020-12-25 13:58:51.590'),
('shop', 'succeeded', 1, 2564667718393369282, '{"handler":"work","run_at_ms":1608901200000,"tags":"[\\"daily\\"]","deadline":"1h","alert_after":3,"metrics":true}', NULL, '2020-12-25 13:58:46.482', '2020-12-25 13:58:46.482');

REPLACE INTO tickline_watched_jobs (`line`, `name`, `edits`, `edited_at`, `judge_from`, `due_at`, `poll_at`) VALUES
('shop', 'succeeded', 1, '2020-12-25 13:58:46.482', '2020-12-25 12:58:46.482', '2020-12-25 14:00:02.000', '2020-12-25 13:58:46.511');

REPLACE INTO tickline_zone_data (`host`, `version`, `seen_at`) VALUES
('app-1', '2026f', '2020-12-25 13:59:49.924');

-- What an operator can give a run, and do to it. The payloads count only while given_bytes is above 0.

ALTER TABLE tickline_runs
  ADD COLUMN payload MEDIUMTEXT NULL,
  ADD COLUMN workflow_payload MEDIUMTEXT NULL,
  ADD COLUMN given_bytes INT UNSIGNED NOT NULL DEFAULT 0,
  ADD COLUMN discarded BOOLEAN NOT NULL DEFAULT FALSE;

-- Called `payload`, the column would make that name ambiguous in users' joins with tickline_jobs.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW tickline_run_history AS
SELECT line, name, run_key, fire_at, shard, shards, source, kind, parent_key, handler, version,
       CASE state WHEN 'queued' THEN 'released' WHEN 'joining' THEN 'running' ELSE state END AS state,
       reason, error, result,
       failures + (state IN ('running', 'joining', 'succeeded', 'delivered')) - (reason <=> 'marked_succeeded')
         + (reason <=> 'nothing_to_do') AS attempts,
       released_at, started_at, finished_at, worker, skipped_until, occurrences, priority, tenant,
       CAST(JSON_EXTRACT(progress, '$.done') AS UNSIGNED) AS progress_done,
       CAST(JSON_EXTRACT(progress, '$.total') AS UNSIGNED) AS progress_total,
       JSON_UNQUOTE(JSON_EXTRACT(progress, '$.note')) AS progress_note,
       IF(given_bytes > 0, payload, NULL) AS given_payload, discarded
FROM tickline_runs;

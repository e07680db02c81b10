-- The stable interface for other programs: columns may be added, but none is renamed or dropped.
-- Only functions that the stock sqlite3 has may be used.

-- +goose Up
CREATE VIEW run_history AS
SELECT
    w.name AS workspace_name,
    j.type AS type,
    nullif(coalesce(r.own_job_id, j.key), '') AS job_id,
    r.run_id AS run_id,
    r.own_name || (SELECT text FROM words WHERE id = r.name) AS job_name,
    CASE r.status
        WHEN 0 THEN 'queued' WHEN 1 THEN 'pending' WHEN 2 THEN 'running' WHEN 3 THEN 'canceling'
        WHEN 4 THEN 'succeeded' WHEN 5 THEN 'succeeded_with_failures' WHEN 6 THEN 'failed' WHEN 7 THEN 'timed_out'
        WHEN 8 THEN 'canceled' WHEN 9 THEN 'skipped' ELSE 'unknown'
    END AS status,
    (SELECT nullif(text, '') FROM words WHERE id = r.life_cycle) AS life_cycle_state,
    (SELECT nullif(text, '') FROM words WHERE id = r.result) AS result_state,
    (SELECT nullif(text, '') FROM words WHERE id = r.error_code) AS error_code,
    nullif(r.error, '') AS error_message,
    strftime('%Y-%m-%dT%H:%M:%fZ', nullif(r.start, 0) / 1000.0, 'unixepoch') AS start_time,
    strftime('%Y-%m-%dT%H:%M:%fZ', nullif(r.finish, 0) / 1000.0, 'unixepoch') AS end_time,
    date(r.day * 86400, 'unixepoch') AS business_date,
    nullif(r.own_url || (
        SELECT replace(replace(text, '{run}', r.run_id), '{job}', coalesce(r.own_job_id, j.key)) FROM words WHERE id = r.url
    ), '') AS run_url,
    j.tags AS tags,
    strftime('%Y-%m-%dT%H:%M:%fZ', max(r.ingested_at, j.changed_at) / 1000.0, 'unixepoch') AS ingested_at
FROM runs r JOIN jobs j ON j.id = r.job JOIN workspaces w ON w.id = j.workspace;

-- The column names are Lakehouse Plumber's, with workspace_name and total_written_rows added.
CREATE VIEW events_summary AS
SELECT *, CASE WHEN coalesce(total_upserted_rows, total_deleted_rows) IS NOT NULL
    THEN coalesce(total_upserted_rows, 0) + coalesce(total_deleted_rows, 0) END AS total_rows_affected
FROM (
    SELECT
        w.name AS workspace_name,
        (SELECT text FROM words WHERE id = r.name) AS pipeline_name,
        j.key AS pipeline_id,
        r.run_id AS update_id,
        strftime('%Y-%m-%dT%H:%M:%fZ', nullif(r.start, 0) / 1000.0, 'unixepoch') AS run_start_time,
        strftime('%Y-%m-%dT%H:%M:%fZ', nullif(r.finish, 0) / 1000.0, 'unixepoch') AS run_end_time,
        round((nullif(r.finish, 0) - r.start) / 60000.0, 2) AS duration_minutes,
        (SELECT nullif(text, '') FROM words WHERE id = r.life_cycle) AS run_status,
        (SELECT nullif(text, '') FROM words WHERE id = r.started_by) AS trigger_cause,
        json_extract(nullif(r.pipeline, ''), '$.FullRefresh') AS is_full_refresh,
        nullif(json_extract(nullif(r.pipeline, ''), '$.Runtime'), '') AS dbr_version,
        CASE json_extract(nullif(r.pipeline, ''), '$.Serverless') WHEN 1 THEN 'Serverless' WHEN 0 THEN 'Classic' END AS compute_type,
        (SELECT sum(1) FROM json_each(nullif(r.pipeline, ''), '$.Tables')
            WHERE coalesce(json_extract(value, '$.Written'), json_extract(value, '$.Upserted'), json_extract(value, '$.Deleted')) IS NOT NULL
        ) AS tables_processed,
        (SELECT sum(json_extract(value, '$.Written')) FROM json_each(nullif(r.pipeline, ''), '$.Tables')) AS total_written_rows,
        (SELECT sum(json_extract(value, '$.Upserted')) FROM json_each(nullif(r.pipeline, ''), '$.Tables')) AS total_upserted_rows,
        (SELECT sum(json_extract(value, '$.Deleted')) FROM json_each(nullif(r.pipeline, ''), '$.Tables')) AS total_deleted_rows,
        (SELECT sum(json_extract(value, '$.Dropped')) FROM json_each(nullif(r.pipeline, ''), '$.Tables')) AS total_dropped_records
    FROM jobs j CROSS JOIN runs r ON r.job = j.id JOIN workspaces w ON w.id = j.workspace
    WHERE j.type = 'pipeline'
);

CREATE VIEW jobs_stats AS
SELECT
    j.key AS pipeline_id,
    (SELECT text FROM words WHERE id = r.name) AS pipeline_name,
    r.run_id AS update_id,
    nullif(r.parent_job, '') AS job_id,
    nullif(r.parent_run, '') AS job_run_id,
    parent.own_name || (SELECT text FROM words WHERE id = parent.name) AS job_name,
    strftime('%Y-%m-%dT%H:%M:%fZ', nullif(parent.start, 0) / 1000.0, 'unixepoch') AS job_run_start_time,
    strftime('%Y-%m-%dT%H:%M:%fZ', nullif(parent.finish, 0) / 1000.0, 'unixepoch') AS job_run_end_time,
    (SELECT status FROM run_history h WHERE h.run_id = parent.run_id AND h.workspace_name = w.name) AS job_run_status,
    j.tags AS pipeline_tags,
    (SELECT tags FROM jobs WHERE id = parent.job) AS job_tags,
    w.name AS workspace_name
FROM jobs j CROSS JOIN runs r ON r.job = j.id JOIN workspaces w ON w.id = j.workspace
LEFT JOIN runs parent ON parent.run_id = r.parent_run AND parent.workspace = r.workspace
WHERE j.type = 'pipeline';

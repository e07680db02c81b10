-- Datasets for a Databricks dashboard over the table that `dbxwatch export delta` keeps. Each query is one dataset.
-- Replace monitoring.workflows.run_history with your delta.table, and give the date parameter :day the default Today.
-- As in dbxwatch, "failed" means failed or timed out, and a run belongs to the day on which it started.

-- KPIs
SELECT
  count(*) AS total,
  count_if(status = 'succeeded') AS succeeded,
  count_if(status IN ('failed', 'timed_out')) AS failed,
  count_if(status IN ('queued', 'pending', 'running', 'canceling')) AS running,
  count_if(status = 'canceled') AS canceled
FROM monitoring.workflows.run_history
WHERE business_date = :day;

-- Distribution
SELECT status, count(*) AS runs
FROM monitoring.workflows.run_history
WHERE business_date = :day
GROUP BY status
ORDER BY runs DESC, status;

-- Failed
SELECT
  workspace_name, type, job_name, status, error_code, error_message, start_time,
  round((unix_millis(end_time) - unix_millis(start_time)) / 60000, 1) AS minutes,
  tags['team'] AS team, run_url
FROM monitoring.workflows.run_history
WHERE business_date = :day AND status IN ('failed', 'timed_out')
ORDER BY start_time DESC;

-- Running at the last export, whenever it started
SELECT
  workspace_name, type, job_name, status, start_time,
  round((unix_millis(current_timestamp()) - unix_millis(start_time)) / 60000, 1) AS minutes,
  run_url
FROM monitoring.workflows.run_history
WHERE status IN ('queued', 'pending', 'running', 'canceling')
ORDER BY start_time;

-- Trend over 7 days, empty ones included
SELECT days.date, count(runs.run_id) AS total, count_if(runs.status IN ('failed', 'timed_out')) AS failed
FROM (SELECT explode(sequence(date_sub(:day, 6), date(:day))) AS date) AS days
LEFT JOIN monitoring.workflows.run_history AS runs
  ON runs.business_date = days.date AND runs.business_date BETWEEN date_sub(:day, 6) AND :day
GROUP BY days.date
ORDER BY days.date;

-- Failure rate by workspace over 7 days
SELECT
  workspace_name, count(*) AS total, count_if(status IN ('failed', 'timed_out')) AS failed,
  round(count_if(status IN ('failed', 'timed_out')) / count(*), 4) AS failure_rate
FROM monitoring.workflows.run_history
WHERE business_date BETWEEN date_sub(:day, 6) AND :day
GROUP BY workspace_name
ORDER BY failure_rate DESC, workspace_name;

-- Top failing workflows over 30 days, each under its latest name
SELECT
  workspace_name, max_by(job_name, start_time) AS job_name,
  count_if(status IN ('failed', 'timed_out')) AS failed, count(*) AS total
FROM monitoring.workflows.run_history
WHERE business_date BETWEEN date_sub(:day, 29) AND :day
GROUP BY workspace_name, type, job_id
HAVING failed > 0
ORDER BY failed DESC, total, job_name, workspace_name
LIMIT 10;

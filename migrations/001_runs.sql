-- Times are Unix milliseconds, and 0 for none. Durations are nanoseconds.

-- +goose Up
PRAGMA application_id = 0x64627877; -- "dbxw"

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE workspaces (
    id            INTEGER PRIMARY KEY,
    name          TEXT NOT NULL UNIQUE,
    host          TEXT NOT NULL,
    removed       INTEGER NOT NULL DEFAULT 0,
    first_read    INTEGER NOT NULL DEFAULT 0,
    last_read     INTEGER NOT NULL DEFAULT 0,
    due_by        INTEGER NOT NULL DEFAULT 0,
    failing_since INTEGER NOT NULL DEFAULT 0,
    error         TEXT NOT NULL DEFAULT '',
    warning       TEXT NOT NULL DEFAULT '',
    progress      TEXT NOT NULL DEFAULT '{}'
);

-- Text that many runs repeat: states, codes, users, names, URL patterns. A word never changes, and 0 is ''.
CREATE TABLE words (
    id   INTEGER PRIMARY KEY,
    text TEXT NOT NULL UNIQUE
);
INSERT INTO words VALUES (0, '');

-- One row per workflow. Questions read this table whole, so the bulky fields are in job_details.
CREATE TABLE jobs (
    id         INTEGER PRIMARY KEY,
    workspace  INTEGER NOT NULL REFERENCES workspaces,
    type       TEXT NOT NULL,
    key        TEXT NOT NULL, -- watch.Key's ID
    name       TEXT NOT NULL,
    gone       INTEGER NOT NULL,
    change     INTEGER NOT NULL DEFAULT 0, -- see runs.change
    changed_at INTEGER NOT NULL DEFAULT 0, -- when the tags last changed
    tags       TEXT NOT NULL, -- a JSON object
    UNIQUE (workspace, type, key)
);
CREATE INDEX jobs_by_change ON jobs (change) WHERE change > 0;

CREATE TABLE job_details (
    job          INTEGER PRIMARY KEY REFERENCES jobs,
    one_time     INTEGER NOT NULL,
    creator      TEXT NOT NULL,
    run_as       TEXT NOT NULL,
    created      INTEGER NOT NULL,
    url          TEXT NOT NULL,
    started_by   TEXT NOT NULL,
    quartz       TEXT NOT NULL,
    quartz_zone  TEXT NOT NULL,
    conditional  INTEGER NOT NULL,
    paused       INTEGER NOT NULL,
    paused_at    INTEGER NOT NULL,
    development  INTEGER NOT NULL,
    namespace    TEXT NOT NULL,
    bundle       INTEGER NOT NULL,
    health_limit INTEGER NOT NULL,
    unreadable   TEXT NOT NULL,
    notes        TEXT NOT NULL, -- JSON
    history      BLOB NOT NULL  -- packed
);

-- jobs.tags as filters compare them: the key through watch.TagKey, the value trimmed.
CREATE TABLE job_tags (
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    job   INTEGER NOT NULL REFERENCES jobs,
    spelt TEXT NOT NULL, -- the key as it is in Databricks
    PRIMARY KEY (key, value, job)
) WITHOUT ROWID;

CREATE TABLE runs (
    id          INTEGER PRIMARY KEY,
    workspace   INTEGER NOT NULL,
    run_id      TEXT NOT NULL,
    job         INTEGER NOT NULL,
    start       INTEGER NOT NULL,
    at          INTEGER NOT NULL, -- where periods in hours count it: its end, or while it has none its start
    day         INTEGER NOT NULL, -- the business date, in days since 1970
    status      INTEGER NOT NULL, -- a position in watch.Statuses
    sla         INTEGER NOT NULL, -- 0 not judged, 1 met, 2 breached
    creator     INTEGER NOT NULL, -- a word
    run_as      INTEGER NOT NULL, -- a word
    error_code  INTEGER NOT NULL, -- a word
    cause       INTEGER NOT NULL, -- a hash of a failure's watch.Signature, or 0
    finish      INTEGER NOT NULL,
    life_cycle  INTEGER NOT NULL, -- a word
    result      INTEGER NOT NULL, -- a word
    started_by  INTEGER NOT NULL, -- a word
    name        INTEGER NOT NULL, -- a word, or 0 where own_name has it
    url         INTEGER NOT NULL, -- a word with {job} and {run} for the IDs, or 0 where own_url has it
    own_name    TEXT NOT NULL,    -- text that no other run is likely to repeat
    own_url     TEXT NOT NULL,
    own_job_id  TEXT,             -- null unless it is a one-time run
    parent_run  TEXT NOT NULL,    -- the run_id of the job run that started it, or ''
    parent_job  TEXT NOT NULL,
    marks       INTEGER NOT NULL,
    tracked     INTEGER NOT NULL,
    detail_due  INTEGER NOT NULL,
    -- Change numbers come from one counter, settings.change, and none is given twice. A run gets a new one when a
    -- public field of its own changes, business date included. A job gets one when a field that all its runs show
    -- changes: its tags, or its workspace's name. So a run's number is the greater of its own and its job's.
    -- Tx.ChangedRuns walks the runs in that order.
    change      INTEGER NOT NULL,
    ingested_at INTEGER NOT NULL,
    error       TEXT NOT NULL,
    pipeline    TEXT NOT NULL,    -- watch.Update as JSON, or ''
    detail      BLOB NOT NULL     -- packed: parameters, tasks, repairs and the rest
);
CREATE UNIQUE INDEX runs_by_id ON runs (run_id, workspace);
CREATE INDEX runs_by_job ON runs (job, start, status);
CREATE INDEX runs_by_start ON runs (start, job, status);
CREATE INDEX runs_by_at ON runs (at, job, status);
CREATE INDEX runs_by_change ON runs (change);
CREATE INDEX runs_tracked ON runs (workspace) WHERE tracked;
CREATE INDEX runs_detail_due ON runs (workspace, start) WHERE detail_due;

-- Counts of runs and of expectations, by day and by hour. A row packs one job's counts for a block of days or
-- hours, so that a month of 3,000 jobs is 6,000 rows. The id is book << 56 | block << 32 | job.
CREATE TABLE rollup (
    id     INTEGER PRIMARY KEY,
    counts BLOB NOT NULL
);

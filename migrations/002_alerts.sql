-- +goose Up

-- Times are Unix milliseconds. Columns named detail or state hold JSON that no query looks into.

-- The poller writes detail; the alert loop writes due_at and held.
CREATE TABLE incidents (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces (id),
    type      TEXT NOT NULL,
    job       TEXT NOT NULL,
    kind      TEXT NOT NULL,
    opened_at INTEGER NOT NULL,
    closed_at INTEGER,
    detail    TEXT NOT NULL,
    acked_by  TEXT NOT NULL DEFAULT '',
    due_at    INTEGER,                    -- when the alert loop must next look at it; 0 if it has changed
    held      INTEGER NOT NULL DEFAULT 0  -- a mute is holding its messages back
);
CREATE INDEX incidents_closed ON incidents (closed_at, workspace);
CREATE INDEX incidents_due ON incidents (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX incidents_job ON incidents (job, kind);

-- Faults wait here between the poller's commit and the alert loop's.
CREATE TABLE faults (
    id       INTEGER PRIMARY KEY,
    incident INTEGER NOT NULL,
    detail   TEXT NOT NULL
);
CREATE INDEX faults_incident ON faults (incident);

-- A thread is one message at one destination, with what was said under it.
CREATE TABLE threads (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    medium    TEXT NOT NULL,
    address   TEXT NOT NULL,
    form      TEXT NOT NULL,
    cause     TEXT NOT NULL,
    active_at INTEGER NOT NULL,
    state     TEXT NOT NULL,
    root      TEXT                        -- where the message landed; null until it has
);
CREATE INDEX threads_active ON threads (form, active_at);

CREATE TABLE members (
    thread     INTEGER NOT NULL,
    incident   INTEGER NOT NULL,
    echo       INTEGER NOT NULL,          -- only shown here; its news goes to another thread
    run_id     TEXT NOT NULL,
    parent_run TEXT NOT NULL,
    cause      TEXT NOT NULL,
    active_at  INTEGER NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (thread, incident)
) WITHOUT ROWID;
CREATE INDEX members_incident ON members (incident);
CREATE INDEX members_run ON members (run_id);
CREATE INDEX members_parent ON members (parent_run);
CREATE INDEX members_cause ON members (cause, active_at);

-- A row is deleted once it is sent. One that is refused for good stays, with refused_at.
CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    key        TEXT NOT NULL,
    medium     TEXT NOT NULL,
    address    TEXT NOT NULL,
    thread     INTEGER NOT NULL,          -- 0 for a notice or a digest
    role       TEXT NOT NULL,
    rank       INTEGER NOT NULL,
    content    BLOB,
    created_at INTEGER NOT NULL,
    not_before INTEGER NOT NULL,
    doubt      INTEGER NOT NULL DEFAULT 0, -- when the first try began that may have got through
    failed_at  INTEGER NOT NULL DEFAULT 0,
    error      TEXT NOT NULL DEFAULT '',
    blocked    INTEGER NOT NULL DEFAULT 0, -- a person must fix: 1 the destination, 2 the whole medium
    diverted   INTEGER NOT NULL DEFAULT 0, -- another destination has been told meanwhile
    refused_at INTEGER
);
CREATE INDEX outbox_next ON outbox (medium, address, rank, id) WHERE refused_at IS NULL;
CREATE INDEX outbox_thread ON outbox (thread, role);

CREATE TABLE decisions (
    workspace INTEGER NOT NULL REFERENCES workspaces (id),
    run_id    TEXT NOT NULL,
    at        INTEGER NOT NULL,
    thread    INTEGER NOT NULL,
    text      TEXT NOT NULL
);
CREATE INDEX decisions_run ON decisions (run_id);

-- A key is said once. detail is null after the alert loop has queued it.
CREATE TABLE notices (
    key    TEXT PRIMARY KEY,
    at     INTEGER NOT NULL,
    detail TEXT
);
CREATE INDEX notices_new ON notices (at) WHERE detail IS NOT NULL;

-- The workspaces whose first summary has been queued.
CREATE TABLE summaries (workspace INTEGER PRIMARY KEY REFERENCES workspaces (id));

CREATE TABLE mutes (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    until  INTEGER NOT NULL,
    detail TEXT NOT NULL
);

-- Who pressed Repair, Cancel or Restart. The key makes a double click act once.
CREATE TABLE actions (
    workspace INTEGER NOT NULL REFERENCES workspaces (id),
    run_id    TEXT NOT NULL,
    verb      TEXT NOT NULL,
    attempt   TEXT NOT NULL,
    user      TEXT NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (workspace, run_id, verb, attempt)
) WITHOUT ROWID;

CREATE TABLE outages (
    workspace INTEGER NOT NULL REFERENCES workspaces (id),
    began     INTEGER NOT NULL,
    ended     INTEGER NOT NULL,
    reason    TEXT NOT NULL
);

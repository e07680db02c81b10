-- What the status routes need to find a workflow by its name, or by a table that it writes.

-- +goose Up
CREATE INDEX jobs_by_name ON jobs (name COLLATE NOCASE, workspace);

CREATE TABLE pipeline_tables (
    name  TEXT NOT NULL COLLATE NOCASE,
    job   INTEGER NOT NULL,
    start INTEGER NOT NULL, -- of the latest update that named the table
    PRIMARY KEY (name, job)
) WITHOUT ROWID;

-- A run that changes is replaced whole, so this sees every version of it.
-- +goose StatementBegin
CREATE TRIGGER note_pipeline_tables AFTER INSERT ON runs WHEN new.pipeline != '' BEGIN
    INSERT INTO pipeline_tables
    SELECT json_extract(value, '$.Name'), new.job, new.start FROM json_each(new.pipeline, '$.Tables') WHERE type = 'object'
    ON CONFLICT (name, job) DO UPDATE SET start = excluded.start WHERE excluded.start > start;
END;
-- +goose StatementEnd

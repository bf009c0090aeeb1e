"""What keeps the calibration report quick: each day's counts of submissions."""

from remit_common.migrations import run_sql

revision = "0040"
down_revision = ("0020", "0030")


def upgrade() -> None:
    run_sql(
        """
        -- Null until a person has confirmed or reopened the approved work.
        ALTER TABLE submissions ADD reopened boolean;
        UPDATE submissions s SET reopened = looks.reopened FROM (
            SELECT task_id, version, bool_or(transition = 'reopen') AS reopened FROM steps
            WHERE transition IN ('confirm', 'reopen') AND from_status <> 'cancelled' GROUP BY 1, 2
        ) AS looks WHERE (s.task_id, s.version) = (looks.task_id, looks.version);
        DROP INDEX second_looks;

        -- Differences that a timer has yet to add to `tallies`. Nobody waits for a row here.
        CREATE TABLE new_tallies (
            organization_id text NOT NULL,
            -- In UTC.
            day date NOT NULL,
            project_id text NOT NULL,
            agent_id text NOT NULL,
            trust text NOT NULL,
            stake text NOT NULL,
            method text NOT NULL,
            automatic boolean NOT NULL,
            strict_approves boolean NOT NULL,
            reviewed boolean NOT NULL,
            sent_back boolean NOT NULL,
            count bigint NOT NULL
        );
        CREATE TABLE tallies (
            LIKE new_tallies,
            PRIMARY KEY (
                organization_id, day, project_id, agent_id, trust, stake, method,
                automatic, strict_approves, reviewed, sent_back
            )
        );

        -- No row for a person's work.
        CREATE FUNCTION tally_of(s submissions, count bigint) RETURNS SETOF new_tallies
        LANGUAGE sql STABLE AS $$
            SELECT s.organization_id, (s.submitted_at AT TIME ZONE 'UTC')::date, project_id,
                s.author_id, s.gate->>'trust', s.gate->>'stake', s.gate->>'required',
                s.gate ? 'approved_with',
                (s.gate->'strict_approves')::boolean OR s.gate ? 'approved_with',
                s.reopened IS NOT NULL OR (s.decision IS NOT NULL AND NOT s.gate ? 'approved_with'),
                (s.decision = 'request_changes' OR s.reopened) IS TRUE, count
            FROM tasks WHERE id = s.task_id AND s.gate->>'trust' IS NOT NULL
        $$;

        CREATE FUNCTION tally_change() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO new_tallies
            SELECT * FROM tally_of(NEW, 1) UNION ALL SELECT * FROM tally_of(OLD, -1);
            RETURN NULL;
        END $$;
        CREATE TRIGGER tallied AFTER INSERT OR UPDATE OR DELETE ON submissions
            FOR EACH ROW EXECUTE FUNCTION tally_change();

        INSERT INTO new_tallies SELECT tally.* FROM submissions s, tally_of(s, 1) AS tally;
        """
    )

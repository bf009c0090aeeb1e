"""What keeps a statement's preview quick: the lines that no statement has billed yet."""

from remit_common.migrations import run_sql

revision = "0006"
down_revision = "0005"


def _add_to_sums(entries: str) -> str:
    return f"""
        INSERT INTO daily_sums AS sums
        SELECT organization_id, (used_at AT TIME ZONE coalesce(time_zone, 'UTC'))::date,
            project_id, client_id, agent_id, model,
            count(*) FILTER (WHERE kind = 'report'),
            sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens),
            coalesce(sum(cost), 0), coalesce(sum(revenue), 0),
            sum((cost IS NULL)::integer - (kind = 'pricing')::integer), sum(no_selling_price)
        FROM {entries} AS entries LEFT JOIN summed_zones USING (organization_id)
        GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 2, 3, 4, 5, 6
        ON CONFLICT (organization_id, day, project_id, client_id, agent_id, model) DO UPDATE
        SET runs = sums.runs + excluded.runs, tokens = sums.tokens + excluded.tokens,
            cost = sums.cost + excluded.cost, revenue = sums.revenue + excluded.revenue,
            unpriced = sums.unpriced + excluded.unpriced,
            no_selling_price = sums.no_selling_price + excluded.no_selling_price
    """


_MARK_PROJECTS = """
    INSERT INTO stale_subjects SELECT organization_id, id, true FROM copies WHERE kind = 'project'
"""


def upgrade() -> None:
    run_sql(
        f"""
        -- A line's subject is its task, or else its project.
        CREATE TABLE open_lines (
            client_id text NOT NULL,
            subject_id text NOT NULL,
            kind text NOT NULL,
            is_adjustment boolean NOT NULL,
            project_id text NOT NULL,
            project text NOT NULL,
            task_id text,
            task text,
            tokens bigint NOT NULL,
            hours numeric NOT NULL,
            exact_amount numeric NOT NULL,
            -- Of its work. An adjustment is due whatever the period, and has -infinity.
            first_day date NOT NULL,
            last_day date NOT NULL
        );
        CREATE INDEX ON open_lines (subject_id);
        CREATE INDEX ON open_lines (client_id, last_day);
        CREATE INDEX open_lines_in_order ON open_lines (
            client_id, is_adjustment, lower(project), project_id, left(lower(task), 200), task_id,
            kind
        );
        CREATE INDEX ON time_entries (coalesce(task_id, project_id));
        CREATE INDEX ON statement_lines (coalesce(task_id, project_id));

        -- The sum of a client's open lines, for each way in which a currency may round them.
        CREATE TABLE open_totals (
            client_id text,
            decimals integer,
            line_count bigint NOT NULL,
            total numeric NOT NULL,
            PRIMARY KEY (client_id, decimals)
        );

        -- Subjects whose open lines are out of date. A row commits with the change behind it.
        CREATE TABLE stale_subjects (
            organization_id text NOT NULL,
            subject_id text NOT NULL,
            -- For a project: all its tasks too.
            with_tasks boolean NOT NULL DEFAULT false
        );

        ALTER TABLE daily_sums ADD no_selling_price bigint NOT NULL DEFAULT 0;
        DELETE FROM daily_sums;
        {_add_to_sums("ledger")};

        CREATE OR REPLACE FUNCTION sum_new_entries() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_advisory_xact_lock_shared(hashtext('sums'), hashtext(organization_id))
            FROM added;
            WITH marked AS (
                INSERT INTO stale_subjects
                SELECT DISTINCT organization_id, task_id FROM added WHERE task_id IS NOT NULL
            ) {_add_to_sums("added")};
            RETURN NULL;
        END $$;

        CREATE OR REPLACE FUNCTION sum_again() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_advisory_xact_lock(hashtext('sums'), hashtext(NEW.organization_id));
            DELETE FROM daily_sums WHERE organization_id = NEW.organization_id;
            {_add_to_sums("(SELECT * FROM ledger WHERE organization_id = NEW.organization_id)")};
            {_MARK_PROJECTS} AND organization_id = NEW.organization_id;
            RETURN NULL;
        END $$;

        CREATE FUNCTION mark_hours() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE entry time_entries := coalesce(NEW, OLD);
        BEGIN
            INSERT INTO stale_subjects
            VALUES (entry.organization_id, coalesce(entry.task_id, entry.project_id));
            RETURN NULL;
        END $$;
        CREATE TRIGGER marked AFTER INSERT OR UPDATE OR DELETE ON time_entries
            FOR EACH ROW EXECUTE FUNCTION mark_hours();

        -- A task and its project are copied before any work on them, so a new copy changes no line.
        CREATE FUNCTION mark_copy() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO stale_subjects VALUES (NEW.organization_id, NEW.id, NEW.kind = 'project');
            RETURN NULL;
        END $$;
        CREATE TRIGGER marked AFTER UPDATE ON copies FOR EACH ROW WHEN (
            NEW.kind IN ('project', 'task')
            AND (NEW.fact->'name', NEW.fact->'title', NEW.fact->'client_id')
                IS DISTINCT FROM (OLD.fact->'name', OLD.fact->'title', OLD.fact->'client_id')
        ) EXECUTE FUNCTION mark_copy();

        {_MARK_PROJECTS};
        """
    )

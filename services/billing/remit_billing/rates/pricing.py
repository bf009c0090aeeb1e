"""Which rate and terms apply to a run, and what they make of its tokens."""

from decimal import Decimal
from typing import NamedTuple

from asyncpg import Record

from remit_billing.money import exactly


class Tokens(NamedTuple):
    """Each token is in exactly one of the four."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int

    @classmethod
    def of(cls, row: Record) -> Tokens:
        return cls(*(row[name] for name in cls._fields))


class Price(NamedTuple):
    rate_id: str
    cost: Decimal
    revenue: Decimal
    # Billable, though no rate or terms say for how much.
    no_selling_price: bool


# The terms in force for `run`, from its task's up to the organisation's. Terms that set no price
# leave it to those above them.
TERMS_OF_RUN = """
    SELECT DISTINCT ON (subject_id) *, array_position(
        ARRAY[run.task_id, run.parent_id, run.project_id, run.client_id], subject_id
    ) AS rank
    FROM selling_terms
    WHERE subject_id = ANY (
        ARRAY[run.task_id, run.parent_id, run.project_id, run.client_id, run.organization_id]
    ) AND effective_from <= run.used_at
    ORDER BY subject_id, effective_from DESC, seq DESC
"""

# The rate for `run`. A run that had none in its own time gets the first that came after it.
RATE_OF_RUN = """
    SELECT * FROM rates
    WHERE organization_id = run.organization_id AND withdrawn_at IS NULL
        AND applies_to = ANY (ARRAY[
            'model ' || lower(run.model), 'profile ' || lower(run.cost_profile), 'default'
        ])
        AND effective_from <= now()
    ORDER BY greatest(effective_from, run.used_at), model IS NULL, cost_profile IS NULL,
        effective_from DESC, seq DESC
    LIMIT 1
"""

# Joins `tariff` to a row `run` that has the ledger's columns.
TARIFF_OF_RUN = f"""
    LEFT JOIN LATERAL (
        WITH rate AS ({RATE_OF_RUN}), terms AS ({TERMS_OF_RUN})
        SELECT rate.id AS tariff_rate_id, input_per_1k, output_per_1k,
            coalesce(cache_read_per_1k, input_per_1k) AS cache_read_per_1k,
            coalesce(cache_write_per_1k, input_per_1k) AS cache_write_per_1k,
            NOT EXISTS (SELECT FROM terms WHERE NOT billable) AS billable,
            selling.sell_per_1k, selling.markup_percent,
            coalesce(selling.sell_cache_read_per_1k, selling.sell_per_1k) AS sell_cache_read_per_1k
        FROM rate LEFT JOIN LATERAL (
            SELECT * FROM (
                SELECT rank, sell_per_1k, sell_cache_read_per_1k, markup_percent FROM terms
                UNION ALL
                SELECT 5, rate.sell_per_1k, rate.sell_cache_read_per_1k, rate.markup_percent
            ) AS offers
            WHERE sell_per_1k IS NOT NULL OR markup_percent IS NOT NULL
            ORDER BY rank NULLS LAST LIMIT 1
        ) AS selling ON true
    ) AS tariff ON true
"""


def price_of(tokens: Tokens, tariff: Record, stated_cost: Decimal | None = None) -> Price | None:
    """None when no rate applies: a model is free only if a rate of zero says so."""
    if tariff["tariff_rate_id"] is None:
        return None
    with exactly():
        cost = _cost_of(tokens, tariff) if stated_cost is None else stated_cost
        revenue = _revenue_of(tokens, cost, tariff)
    lacks_price = revenue is None and any(tokens)
    return Price(tariff["tariff_rate_id"], cost, revenue or Decimal(0), lacks_price)


def _cost_of(tokens: Tokens, tariff: Record) -> Decimal:
    per_1k: Decimal = (
        tokens.input_tokens * tariff["input_per_1k"]
        + tokens.output_tokens * tariff["output_per_1k"]
        + tokens.cache_read_tokens * tariff["cache_read_per_1k"]
        + tokens.cache_write_tokens * tariff["cache_write_per_1k"]
    )
    return per_1k / 1000


def _revenue_of(tokens: Tokens, cost: Decimal, tariff: Record) -> Decimal | None:
    revenue: Decimal | None = None
    if not tariff["billable"]:
        revenue = Decimal(0)
    elif tariff["sell_per_1k"] is not None:
        revenue = (
            (sum(tokens) - tokens.cache_read_tokens) * tariff["sell_per_1k"]
            + tokens.cache_read_tokens * tariff["sell_cache_read_per_1k"]
        ) / 1000
    elif tariff["markup_percent"] is not None:
        revenue = cost * (100 + tariff["markup_percent"]) / 100
    return revenue

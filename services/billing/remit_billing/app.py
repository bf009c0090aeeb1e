from remit_billing import clients, currency
from remit_billing.exports import routes as exports
from remit_billing.hours import entries as time_entries
from remit_billing.hours import rates as hourly_rates
from remit_billing.ledger import costs, entries, missed_runs, recording, repricing, unpriced
from remit_billing.plans import rights, stripe
from remit_billing.plans import routes as plans
from remit_billing.rates import routes as rates
from remit_billing.rates import sync, terms
from remit_billing.reports import outcomes, spend
from remit_billing.reports import routes as reports
from remit_billing.settings import BillingSettings
from remit_billing.statements import due, open_lines
from remit_billing.statements import lines as statement_lines
from remit_billing.statements import routes as statements
from remit_common.copies import keep_copies
from remit_common.messages.identity import Actor, Organization
from remit_common.messages.tasks import Project, Task
from remit_common.service import Service

app = Service(
    name="billing",
    routers=[
        costs.router,
        entries.router,
        missed_runs.router,
        currency.router,
        repricing.router,
        unpriced.router,
        rates.router,
        sync.router,
        terms.router,
        clients.router,
        time_entries.router,
        hourly_rates.router,
        reports.router,
        outcomes.router,
        spend.router,
        statements.router,
        statement_lines.router,
        due.router,
        exports.router,
        plans.router,
        rights.router,
        stripe.router,
    ],
    consumers=[
        *(keep_copies(fact) for fact in (Organization, Actor, Project, Task)),
        outcomes.follow_outcomes,
    ],
    loops=[
        recording.record_waiting_reports,
        unpriced.follow_unpriced_usage,
        repricing.finish_repricings,
        open_lines.renew_open_lines,
    ],
    settings=BillingSettings,
).application()

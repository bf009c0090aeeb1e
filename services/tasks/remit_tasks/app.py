from remit_common.copies import keep_copies
from remit_common.diagnosis import object_store
from remit_common.gauges import Queue
from remit_common.messages.billing import Client
from remit_common.messages.identity import Actor, Organization
from remit_common.service import Service
from remit_tasks import subtasks
from remit_tasks.backlog import detail, listing, pickup, steering, writing
from remit_tasks.claims import claiming, holding, leases, revoking
from remit_tasks.claims.waiting_room import room
from remit_tasks.context import assembly, journal
from remit_tasks.conversation import comments, help
from remit_tasks.delivery import downloads, submitting, uploads, versions
from remit_tasks.imports import routes as imports
from remit_tasks.imports.jobs import prune_import_problems
from remit_tasks.projects import facts, members
from remit_tasks.projects import routes as projects
from remit_tasks.proof import calibration, later, validating
from remit_tasks.proof import views as proof
from remit_tasks.proof.tallies import add_up_tallies
from remit_tasks.reviews import afterwards, reviewing
from remit_tasks.settings import TasksSettings

app = Service(
    name="tasks",
    routers=[
        # The work loop's routes come first, since a request is matched against each in turn.
        claiming.router,
        holding.router,
        submitting.router,
        reviewing.router,
        assembly.router,
        journal.router,
        subtasks.router,
        help.router,
        comments.router,
        uploads.router,
        downloads.router,
        versions.router,
        afterwards.router,
        steering.router,
        pickup.router,
        listing.router,
        detail.router,
        writing.router,
        imports.router,
        projects.router,
        members.router,
        facts.router,
        validating.router,
        proof.router,
        calibration.router,
    ],
    consumers=[
        keep_copies(Actor),
        keep_copies(Client),
        keep_copies(Organization),
        leases.renew_on_cost,
        leases.follow_emergency_stops,
        revoking.end_overrun_claims,
        revoking.release_on_suspension,
        revoking.tell_of_stranded_tasks,
        later.follow_ci_results,
    ],
    loops=[
        leases.expire_leases,
        revoking.release_from_inactive,
        room.listen_for_work,
        room.give_turns,
        uploads.sweep_undelivered_files,
        later.stop_waiting_for_proof,
        add_up_tallies,
        prune_import_problems,
    ],
    queues=[
        Queue(
            "tasks",
            "tasks WHERE status = 'todo' AND blockers = 0 "
            "AND open_subtasks = 0 AND NOT out_of_attempts",
        ),
        Queue("proof", "tasks WHERE awaits IN ('ci', 'validation')"),
        Queue(
            "reviews",
            "tasks t JOIN submissions s ON (s.task_id, s.version) = (t.id, t.version) "
            "WHERE awaits = 'person'",
            reviewable_since="submitted_at",
        ),
    ],
    checks={"object store": object_store},
    settings=TasksSettings,
).application()

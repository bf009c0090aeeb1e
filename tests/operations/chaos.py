"""The long fault run, on Apache Kafka with two replicas of each service: `make chaos`."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.operations.harness.trial import Trial, break_outbox, stack_with_mail


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--kafka-down-seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--break-outbox", metavar="SERVICE", help="to see the run fail")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the data and the logs")
    return parser.parse_args()


def run(folder, asked):
    started = time.monotonic()

    def say(text):
        print(f"{time.monotonic() - started:5.0f} s  {text}", flush=True)

    with stack_with_mail(folder, broker="kafka", replicas=2) as (stack, smtp):
        trial = Trial(stack, smtp, seed=asked.seed)
        record, during_outage = trial.record, []
        if asked.break_outbox:
            break_outbox(stack, asked.break_outbox)

        def report(fault):
            count = trial.injected.total()
            say(f"fault {count}: {fault.signal.name} to {fault.target}, {record.finished} tasks")

        async def script():
            await trial.inject(asked.faults, over_tasks=asked.tasks, report=report)
            during_outage.append(await trial.keep_down("kafka", seconds=asked.kafka_down_seconds))
            say(f"{during_outage[0]} tasks with Kafka down for {asked.kafka_down_seconds} s")

        trial.under_load(script)
        say("waiting for the events to drain")
        broken = trial.broken_promises()
        if asked.kafka_down_seconds and not during_outage[0]:
            broken.append("no task was finished while Kafka was down")
        unconfirmed = trial.load.org.admin.items("/messages", status="unconfirmed")

    say(f"{trial.injected.total()} faults: {dict(trial.injected)}")
    say(f"calls sent again: {dict(trial.client.retries)}")
    say(
        f"{len(record.tasks)} tasks, {len(record.costs)} costs "
        f"({len(record.charged_late)} charged late), {len(record.holds)} holds, "
        f"{len(record.commits)} CI results, {len(record.messages)} messages "
        f"({len(record.approved_messages)} approved, {len(unconfirmed)} of them unconfirmed)"
    )
    if broken:
        raise SystemExit("\n".join(f"BROKEN {each}" for each in broken))
    say("every promise held")


if __name__ == "__main__":
    asked = options()
    with tempfile.TemporaryDirectory() as passing:
        folder = asked.keep or Path(passing)
        folder.mkdir(exist_ok=True)
        run(folder, asked)

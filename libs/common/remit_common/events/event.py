"""Events as their emitter writes them, and as a consumer receives them."""

from datetime import datetime
from typing import ClassVar

from pydantic import BaseModel

from remit_common.caller import ActorType


class Event(BaseModel):
    """Something that happened. Its first field is the id of its subject.

    It goes to the audit log as it is, so it holds no secret, and no long text.
    """

    event_type: ClassVar[str]
    # The service that emits it, or None if any may.
    owner: ClassVar[str | None] = None

    @classmethod
    def subject_field(cls) -> str:
        return next(iter(cls.__pydantic_fields__))

    @classmethod
    def event_types(cls) -> set[str]:
        """Its own type and its subclasses': a consumer of a class gets them all."""
        own = {cls.event_type} if "event_type" in vars(cls) else set()
        return own.union(*(subclass.event_types() for subclass in cls.__subclasses__()))


class Received[Data](BaseModel):
    """A CloudEvent. The attributes after `data` are extensions."""

    id: str
    source: str
    type: str
    time: datetime
    subject: str
    data: Data
    organization: str
    actorid: str
    actortype: ActorType
    actorname: str
    # An `Access` as JSON text, since CloudEvents attributes cannot nest.
    access: str | None = None
    traceparent: str | None = None

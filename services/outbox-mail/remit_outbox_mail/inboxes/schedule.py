"""Business hours and days, read off the inbox's wall clock."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from itertools import count
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from remit_common.shapes import Input

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
_QUARTER = timedelta(minutes=15)


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, ValueError, OSError:
        raise ValueError("Must be an IANA time zone, such as Europe/Paris") from None


class BusinessHours(Input):
    days: list[Day] = Field(default=list(DAYS[:5]), min_length=1, max_length=7)
    start: str = Field(default="09:00", pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")
    end: str = Field(default="17:00", pattern=r"^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$")
    """If it is not after `start`, it is on the next day."""
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The default is the organisation's."""

    def include(self, wall_clock: datetime) -> bool:
        time, weekday = f"{wall_clock:%H:%M}", wall_clock.weekday()
        if self.start < self.end:
            return DAYS[weekday] in self.days and self.start <= time < self.end
        if time >= self.start:
            return DAYS[weekday] in self.days
        return time < self.end and DAYS[weekday - 1] in self.days


def local_day(moment: datetime, zone: ZoneInfo) -> date:
    return moment.astimezone(zone).date()


def start_of_day_after(day: date, moment: datetime, zone: ZoneInfo) -> datetime:
    return _first(moment, zone, lambda wall_clock: wall_clock.date() > day)


def next_opening(hours: BusinessHours, moment: datetime, zone: ZoneInfo) -> datetime:
    """`moment` itself, if that is within the hours."""
    return _first(moment, zone, hours.include, minute=int(hours.start[3:]))


def _first(
    moment: datetime, zone: ZoneInfo, holds: Callable[[datetime], bool], *, minute: int = 0
) -> datetime:
    """Searches real time, since a wall-clock time may be skipped or come twice.

    Zones differ, and change, by whole quarters of an hour. So the answer is on a quarter, or as
    far past one as `minute` is.
    """
    moment = moment.astimezone(UTC)
    quarter = moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)
    candidates = (
        max(moment, quarter + step * _QUARTER + timedelta(minutes=past))
        for step in count()
        for past in (0, minute % 15)
    )
    return next(each for each in candidates if holds(each.astimezone(zone)))

"""The period that a report covers, read from the address, in the organisation's time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from remit_common.http.problems import invalid_fields
from remit_console.frame.visit import Visit

DAY = timedelta(days=1)
_YEARS = range(2000, 2200)
_LONGEST = 3660 * DAY


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    @property
    def days(self) -> dict[str, str]:
        return {"from": self.first.isoformat(), "to": self.last.isoformat()}

    @property
    def previous(self) -> Period:
        """As long as this one, and ending where it starts."""
        return Period(self.first - (self.last - self.first) - DAY, self.first - DAY)

    def instants(self, visit: Visit) -> dict[str, str | None]:
        return {"from": start_of(visit, self.first), "to": start_of(visit, self.last + DAY)}

    @property
    def step(self) -> Literal["day", "week", "month"]:
        length = (self.last - self.first).days
        return "day" if length <= 92 else "week" if length <= 200 else "month"

    def steps(self) -> dict[str, str]:
        """The label of each step, by its key in a report."""
        key, label = {
            "day": ("%Y-%m-%d", "%-d %b"),
            "week": ("%G-W%V", "%-d %b"),
            "month": ("%Y-%m", "%b %Y"),
        }[self.step]
        labels: dict[str, str] = {}
        for offset in range((self.last - self.first).days + 1):
            day = self.first + offset * DAY
            labels.setdefault(f"{day:{key}}", f"{day:{label}}")
        return labels


def today(visit: Visit) -> date:
    return datetime.now(ZoneInfo(visit.me["time_zone"])).date()


def start_of(visit: Visit, day: date | None) -> str | None:
    if day is None:
        return None
    return datetime.combine(day, time(), ZoneInfo(visit.me["time_zone"])).isoformat()


def day_in(typed: str | None, name: str) -> date | None:
    if not typed:
        return None
    try:
        day = date.fromisoformat(typed.strip())
    except ValueError:
        raise invalid_fields({name: "Enter a date, such as 2027-01-31"}) from None
    if day.year not in _YEARS:
        raise invalid_fields({name: f"Enter a year from {_YEARS[0]} to {_YEARS[-1]}"})
    return day


def period_of(visit: Visit, default: str = "30d") -> Period:
    """Dates in the address win over a named period."""
    now = today(visit)
    month = now.replace(day=1)
    named = {
        "7d": Period(now - 6 * DAY, now),
        "30d": Period(now - 29 * DAY, now),
        "90d": Period(now - 89 * DAY, now),
        "month": Period(month, now),
        "last-month": Period((month - DAY).replace(day=1), month - DAY),
        "year": Period(month.replace(month=1), now),
        "12m": Period((month - 320 * DAY).replace(day=1), now),
    }
    chosen = named.get(visit.query.get("period", ""), named[default])
    first, last = (day_in(visit.query.get(name), name) for name in ("from", "to"))
    if not first:
        return Period(last - (chosen.last - chosen.first), last) if last else chosen
    period = Period(*sorted((first, last or now)))
    if period.last - period.first > _LONGEST:
        raise invalid_fields({"from": "Choose a period of ten years at most"})
    return period

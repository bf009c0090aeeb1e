"""A claim id names its task and is signed for its holder, so any service reads it unaided."""

import hmac
import re
from dataclasses import dataclass

from remit_common.ids import RANDOM_LENGTH, short_text
from remit_common.keys import Keys
from remit_common.refusals import NotFound

_SHAPE = re.compile(rf"clm_(\w{{{RANDOM_LENGTH}}})(\d{{1,9}})v(\d{{1,9}})x\w+", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class ClaimRef:
    task_id: str
    # Counts the task's claims. A later one fences out all earlier ones.
    number: int
    # As it stood at the claim: a copy of the project that is older than this is stale.
    project_version: int

    def id_for(self, holder_id: str, keys: Keys) -> str:
        return self._ids(holder_id, keys)[0]

    @classmethod
    def read(cls, claim_id: str, holder_id: str, keys: Keys) -> ClaimRef:
        """The claim that was given to this holder, which may have ended since."""
        if parts := _SHAPE.fullmatch(claim_id):
            claim = cls(
                task_id=f"tsk_{parts[1]}", number=int(parts[2]), project_version=int(parts[3])
            )
            if any(hmac.compare_digest(claim_id, ours) for ours in claim._ids(holder_id, keys)):
                return claim
        raise NotFound(
            "You were given no such claim.", hint="Use the claim_id that claim_task answered."
        )

    def _ids(self, holder_id: str, keys: Keys) -> list[str]:
        text = f"clm_{self.task_id.removeprefix('tsk_')}{self.number}v{self.project_version}"
        return [f"{text}x{short_text(mac)}" for mac in keys.macs("claims", f"{text} {holder_id}")]

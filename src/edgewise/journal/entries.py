"""What the journal holds. Entries name things by label, so they apply to any release."""

import hashlib
from typing import Any, NamedTuple

from edgewise.graph.policy import plain_name

ENTITY, EDGE, RETRACTION, VERDICT, SAMPLE = "entity", "edge", "retraction", "verdict", "sample"
_SHOWN = ("version", "probability")


class Entry(NamedTuple):
    """`detail` has an entity's type and zone, an edge's time, a verdict's fields, or a sampled edge's draw and lift."""

    kind: str
    head: str  # or the entity's id
    relation: str = ""
    tail: str = ""  # empty for a slot
    detail: Any = None
    author: str = ""
    received: str = ""
    position: int = 0

    @property
    def subject(self) -> int:
        """Shared by all entries that could undo each other."""
        family = self.kind if self.kind in (ENTITY, SAMPLE) else EDGE
        text = "\0".join((family, plain_name(self.relation), *sorted((self.head, self.tail))))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)

    def repeats(self, earlier: "Entry") -> bool:
        """A retried verdict is the same one, even if another release has been promoted meanwhile."""
        if self[:4] != earlier[:4]:
            return False
        if self.kind != VERDICT:
            return self.detail == earlier.detail
        return self.author == earlier.author and all(
            x == earlier.detail[key] or key in _SHOWN for key, x in self.detail.items()
        )

"""The base of every value that is stored in a ledger or sent in a request."""

from typing import Any, Self

import msgspec


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It cannot be changed, and is checked against its declared fields when it is read."""

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

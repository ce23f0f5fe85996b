"""Each field's role and kind, as far as its name and the settings tell.

What only the values can tell, such as that numbers were handed out in series, is left to the
codebook. A state stores the schema with its records.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self, cast, get_args

from stream_fs.model.names import PRESSURE_PARTS, Hint, hint_of, patient_rank
from stream_fs.model.settings import Column, Reading

Role = Literal["feature", "outcome", "key", "patient", "time"]
"""Only features and outcomes are counted."""

IS_OUTCOME, IS_CATEGORY, IS_STATED, IS_CUT, IS_OUT = 1, 2, 4, 8, 16
IS_CODE = 32
"""The bits of `Field.flags`."""

UNSET = Column()


class Field(NamedTuple):
    role: Role = "feature"
    kind: str | None = None
    """number, category or cut (into the user's bins); None if the values are to decide. Any other
    kind says why the values are not kept: identifier, timestamp, text or excluded."""
    stated: bool = False
    """Whether the user gave the kind, so that the values cannot make it an identifier."""
    hint: Hint | None = None

    @classmethod
    def left_out_as(cls, reason: str) -> Self:
        return cls(cast(Role, reason)) if reason in get_args(Role) else cls(kind=reason)

    @property
    def left_out(self) -> str | None:
        """Why its values are not counted, or None if they are."""
        if self.role not in ("feature", "outcome"):
            return self.role
        return None if self.kind in (None, "number", "category", "cut") else self.kind

    @property
    def flags(self) -> int:
        """The field as a kernel takes it."""
        flags = IS_OUTCOME * (self.role == "outcome") | IS_CATEGORY * (self.kind == "category")
        flags |= IS_STATED * self.stated | IS_CUT * (self.kind == "cut")
        flags |= IS_CODE * (self.hint == "code")
        return flags | IS_OUT * bool(self.left_out)


def describe(name: str, reading: Reading, code_of: str | None = None) -> Field:
    """`code_of` names a list, if this is the presence column of one of its codes."""
    column = reading.columns.get(name, UNSET)
    stated = column.kind in ("number", "category")
    kind = "cut" if column.cuts else column.kind or ("category" if reading.categorical else None)
    if name in reading.targets:
        return Field("outcome", kind if stated or not column.kind else None, stated)
    named: dict[str | None, Role] = {
        reading.patient: "patient",
        reading.time_column: "time",
        reading.key: "key",
    }
    if name in named:
        return Field(named[name])
    whole = name.rpartition(".")[0] if name.endswith(PRESSURE_PARTS) else name
    if (reading.exclude or reading.include) and reading.excludes(name, code_of or whole):
        return Field(kind="excluded")
    hint = None if column.kind or column.cuts or code_of else hint_of(name)
    return Field("feature", "identifier" if hint == "identifier" else kind, stated, hint)


def patient_column(left_out: Mapping[str, str], reading: Reading) -> str | None:
    """Which of some left-out fields, each with its reason, says whose a record is.

    Without `--patient` it is the identifier whose name says so most plainly. It has a bearing on
    the tests only if its values repeat. Excluding it only says that it is no feature.
    """
    if reading.patient is not None:
        return reading.patient if left_out.get(reading.patient) == "patient" else None
    ranks = {
        name: patient_rank(name)
        for name, why in left_out.items()
        if why == "identifier" or (why == "excluded" and name not in reading.columns)
    }
    return min((name for name in ranks if ranks[name]), key=lambda n: (ranks[n], n), default=None)

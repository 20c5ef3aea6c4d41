"""Which column of a table is the user, the item, the event and the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from alsolike.config.spelling import folded
from alsolike.errors import DataError, did_you_mean, listed, shown

# In order of preference, compared without letter case and separators.
_USUAL_NAMES = {
    "user": "user userid entityid uid visitorid visitor customerid customer memberid clientid shopperid accountid "
    "username sessionid session",
    "item": "item itemid targetentityid productid product sku skuid stockcode articleid article movieid contentid "
    "bookid trackid songid videoid asin isbn iid",
    "event": "event eventname eventtype action actiontype behavior behaviortype behaviour behaviourtype interaction "
    "interactiontype indicator activity",
    "time": "time timestamp eventtime eventtimestamp datetime ts createdat date eventdate invoicedate orderdate",
    "value": "value eventvalue rating quantity",
}
# What an event line of Harness or PredictionIO holds besides. Only a table with an `entityId` has these roles.
LINE_ROLES = ("entityType", "targetEntityType", "eventId", "properties")

ColumnNames = Mapping[str, str] | str


class MissingColumnError(DataError):
    """A required column is not there, so this may not be the header."""


@dataclass(frozen=True)
class Layout:
    """The roles that a reader looks for."""

    usual: Mapping[str, Sequence[str]]
    required: tuple[str, ...]
    named: Mapping[str, str] = field(default_factory=dict)  # the user's own choices
    keeps_other_columns: bool = False

    @property
    def by_position(self) -> bool:
        """Whether the user gave column numbers, for a file with no header."""
        return all(self.named.get(role, "").isdecimal() for role in self.required)

    def resolve(self, names: Sequence[str], source: str) -> dict[str, str]:
        """The column that plays each role."""
        by_fold: dict[str, list[str]] = {}
        for name in names:
            by_fold.setdefault(folded(name), []).append(name)

        def only(spelling: str) -> str:
            matches = [name for name in names if name == spelling] or by_fold[folded(spelling)]
            if len(matches) > 1:
                raise DataError(f"{source} has more than one column called {listed(matches)}. Rename or remove one.")
            return matches[0]

        roles = {}
        for role, name in self.named.items():
            if folded(name) not in by_fold:
                raise MissingColumnError(
                    f"{source} has no column {shown(name)} to use as {role}. "
                    f"Its columns are {listed(names)}.{did_you_mean(name, names)}"
                )
            roles[role] = only(name)
        for role, spellings in self.usual.items():
            free = (only(spelling) for spelling in spellings if folded(spelling) in by_fold)
            if role not in roles and (column := next((name for name in free if name not in roles.values()), None)):
                roles[role] = column
        if missing := [role for role in self.required if role not in roles]:
            raise MissingColumnError(
                f"{source} has no {' or '.join(missing)} column. Its columns are {listed(names)}. {self._fix(missing)}"
            )
        if folded(roles.get("user")) == "entityid":
            roles |= {role: only(role) for role in LINE_ROLES if folded(role) in by_fold}
        return roles

    def _fix(self, missing: list[str]) -> str:
        if len(self.required) == 1:
            return f"Put the header {missing[0]!r} above the ids."
        return (
            f"Say which to use with --columns {','.join(f'{role}=NAME' for role in missing)}, "
            "or give numbers if there is no header line (--columns user=1,item=2)."
        )


def event_layout(named: ColumnNames | None = None) -> Layout:
    usual = {role: names.split() for role, names in _USUAL_NAMES.items()}
    return Layout(usual, ("user", "item"), _parse_names(named))


def item_layout(named: ColumnNames | None = None) -> Layout:
    """The id column may have any name that it could have among the events, or be `id`."""
    own_name = [name for role, name in _parse_names(named).items() if role == "item"]
    names = [*own_name, *_USUAL_NAMES["item"].split(), "id"]
    return Layout({"item": names}, ("item",), keeps_other_columns=True)


def id_layout(role: str) -> Layout:
    """A list of users or items."""
    return Layout({role: [*_USUAL_NAMES[role].split(), "id"]}, (role,))


def _parse_names(named: ColumnNames | None) -> dict[str, str]:
    pairs = [part.partition("=")[::2] for part in named.split(",")] if isinstance(named, str) else (named or {}).items()
    roles = {role.strip().lower(): str(name).strip() for role, name in pairs}
    for role, name in roles.items():
        if role not in _USUAL_NAMES or not name:
            raise DataError(
                f"--columns cannot use {shown(role)}. Write ROLE=NAME with commas between, such as "
                f"user=customer,item=sku. The roles are {listed(_USUAL_NAMES)}."
            )
    if len(set(roles.values())) < len(roles):
        raise DataError("--columns gives one column two roles. Name a different column for each.")
    return roles

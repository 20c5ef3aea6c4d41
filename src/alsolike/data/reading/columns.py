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
DETAIL_ROLES = ("prId", "creationTime")  # these play no part in training, but a store keeps them
_OFTEN_TITLES = ("product", "article")
_ITEMS_KEY = "items"  # the role of the items table's id column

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
    keeps_details: bool = False  # the `DETAIL_ROLES`, and the properties of every event

    @property
    def by_position(self) -> bool:
        """Whether the user gave column numbers, for a file with no header."""
        return all(self.named.get(role, "").isdecimal() for role in self.required)

    @property
    def line_roles(self) -> tuple[str, ...]:
        return LINE_ROLES + DETAIL_ROLES * self.keeps_details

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
        if folded(roles.get("time")) == "time" and "date" in by_fold and only("date") not in roles.values():
            roles["date"] = only("date")  # in case `time` is only the time of day
        if folded(roles.get("user")) == "entityid":
            roles |= {role: only(role) for role in self.line_roles if folded(role) in by_fold}
        return roles

    def _fix(self, missing: list[str]) -> str:
        if self.keeps_other_columns:
            return f"Say which holds the ids with --columns {_ITEMS_KEY}=NAME."
        if len(self.required) == 1:
            return f"Put the header {missing[0]!r} above the ids."
        return (
            f"Say which to use with --columns {','.join(f'{role}=NAME' for role in missing)}, "
            "or give numbers if there is no header line (--columns user=1,item=2)."
        )


def event_layout(named: ColumnNames | None = None) -> Layout:
    usual = {role: names.split() for role, names in _USUAL_NAMES.items()}
    return Layout(usual, ("user", "item"), {role: name for role, name in _parse_names(named).items() if role in usual})


def item_layout(named: ColumnNames | None = None) -> Layout:
    """The id column may have any name that it could have among the events, or be `id`."""
    given = _parse_names(named)
    names = [name for name in _USUAL_NAMES["item"].split() if name not in _OFTEN_TITLES]
    usual = [*filter(None, [given.get("item")]), *names, "id", *_OFTEN_TITLES]
    return Layout({"item": usual}, ("item",), {"item": given[_ITEMS_KEY]} if _ITEMS_KEY in given else {}, True)


def id_layout(role: str) -> Layout:
    """A list of users or items."""
    return Layout({role: [*_USUAL_NAMES[role].split(), "id"]}, (role,))


def _parse_names(named: ColumnNames | None) -> dict[str, str]:
    if not isinstance(named, str | Mapping | None):
        raise DataError(f"columns cannot be {shown(named)}. Map roles to names, such as {{'user': 'customer'}}.")
    known = [*_USUAL_NAMES, _ITEMS_KEY]
    pairs = [part.partition("=")[::2] for part in named.split(",")] if isinstance(named, str) else (named or {}).items()
    roles = {role.strip().lower(): str(name).strip() for role, name in pairs}
    for role, name in roles.items():
        if role not in known or not name:
            raise DataError(
                f"--columns cannot use {shown(role)}. Write ROLE=NAME with commas between, such as "
                f"user=customer,item=sku. The roles are {listed(known)}."
            )
    if len(set(of_events := [name for role, name in roles.items() if role != _ITEMS_KEY])) < len(of_events):
        raise DataError("--columns gives one column two roles. Name a different column for each.")
    return roles

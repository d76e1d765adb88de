"""What the user can say about a vote file, where the file alone can't."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name, and the `option` of a `ChoiceNeeded`."""

    item_column: Sequence[str] = ()  # several are joined; in other tools' files, the key that holds the file name
    observer_column: Sequence[str] = ()  # one column of names, or one column for each observer
    label_column: str = ""
    sheet: str = ""
    workflow: str = ""  # Zooniverse
    task: str = ""  # a Zooniverse task, a Label Studio control or a Potato schema
    anonymous: bool = False  # keep Zooniverse volunteers who were not signed in
    map_label: Mapping[str, str] = field(default_factory=dict)  # an empty new name leaves the votes out
    map_observer: Mapping[str, str] = field(default_factory=dict)
    labels: Sequence[str] = ()  # all the labels, in order, with any that nobody gave

    def __post_init__(self) -> None:
        for name in ("item_column", "observer_column", "labels"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(map(str, value)))

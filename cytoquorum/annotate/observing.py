"""All that an observer is ever sent about the images: tokens and pixels. Blinding is kept here."""

from collections.abc import Collection
from typing import Any

from cytoquorum.annotate import dealing, pictures
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study


def queue_for(observer: Observer, have: Collection[str] = ()) -> dict[str, Any]:
    """The observer's next turns, with the pictures of those whose tokens are not in `have`.

    The state is open, finished, paused, closed, or instructions when there is a version to accept.
    """
    study = observer.study
    if study.state != Study.State.OPEN:
        state, turns = study.state, []
    elif observer.accepted_version != study.instructions_version:
        state, turns = "instructions", []
    else:
        turns = dealing.next_turns(observer)
        state = "open" if turns else "finished"
    return {
        "state": state,
        "answered": observer.answered,
        "turns": [
            {
                "token": turn.token,
                "may_decline": turn.may_decline,
                "correction": turn.corrects_id is not None,
                "picture": None if turn.token in have else pictures.for_observer(observer, turn),
            }
            for turn in turns
        ],
    }

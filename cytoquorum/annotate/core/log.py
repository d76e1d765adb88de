"""A study's log. A line is stored as an action and its values, and is worded only when it is shown."""

import enum
import string
from typing import Any

from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.studies import Event, Study


@enum.unique
class Action(enum.Enum):
    """The name is stored, so changing it takes a migration. The value is the wording, which can change freely.

    Someone's name goes in `person` or `other_person` and nowhere else, so that erasing their account finds it.
    `{count:vote}` gives "1 vote" or "1,200 votes".
    """

    STORED_AS_TEXT = "{text}"  # by a release that stored sentences; it names nobody

    CREATED_STUDY = "Created the study."
    DELETED_STUDY = "Deleted the study."
    RECOVERED_STUDY = "Brought the deleted study back."
    STARTED_FOLLOW_UP = "Started the follow-up study “{title}” from {count:image} of “{label}” ({item_set})."
    FOLLOWED_UP = "Took {count:image} of “{label}” ({item_set}) from “{title}”."
    CHANGED_SETTING = "Changed {setting:setting} from {before} to {after}."
    CHANGED_RULE_LATE = "Changed the rule for final labels from {before} to {after}, after results had been seen."
    SENT_JPEG = "Began to show colour images of over {side} pixels to observers as JPEG of quality {quality}."
    CHANGED_LABELS = "Changed the labels from {before} to {after}."
    ADDED_LABEL = "Added the label “{label}”."
    REMOVED_LABEL = "Removed the label “{label}”."
    RENAMED_LABEL = "Renamed the label “{before}” to “{label}”."
    MOVED_LABELS = "Changed the order of the labels from {before} to {after}."
    CHANGED_KEY = "Changed the key of “{label}” from {before} to {after}."
    CHANGED_COLOUR = "Changed the colour of “{label}” from {before} to {after}."
    CHANGED_POSITIVE = "Changed the positive label from {before} to {after}."
    ADDED_QUESTION = "Added the question “{question}”"
    REMOVED_QUESTION = "Removed the question “{question}”"
    CHANGED_QUESTION = "Changed {setting:setting} from {before} to {after}, for “{question}”"
    CHANGED_CONDITION = "Set “{question}” to be asked after: {answers}."
    WROTE_INSTRUCTIONS = "Wrote version {version} of the instructions."
    ADDED_EXAMPLES = "Added {count:example} of {label}."
    REMOVED_EXAMPLE = "Removed an example of {label}."
    ADDED_KNOWN_ITEM = "Added {item} to {place}."
    ADDED_UNANIMOUS_ITEMS = "Added {count:unanimous image} to {place}."
    CHANGED_KNOWN_ANSWER = "Changed the known answer of {item}."
    REMOVED_KNOWN_ITEM = "Removed {item} from {place}."
    ADDED_TRUE_ITEMS = "Added {count:image} from the truth table to {place}."
    STARTED_ROUND = "Started round “{name}”, of {count:image} ({item_set})."
    MADE_TEST = "Made the test “{name}”, of {count:image}, with a pass mark of {pass_percent}%."
    REMOVED_ROUND = "Removed “{name}”, which had no answers."
    PUT_IN_ROUND = "Put {person} in “{name}”."
    TOOK_OUT_OF_ROUND = "Took {person} out of “{name}”."
    COUNTED_ROUND = "Let round “{name}” give the final labels."
    COUNTED_AIDED_ROUND = "Let round “{name}”, which is aided, give the final labels."
    PUBLISHED_PAGE = "Published the public page."
    EDITED_PAGE = "Edited the public page."
    TOOK_DOWN_PAGE = "Took down the public page."

    ADDED_IMAGES = "Added {count:image}."
    DESCRIBED_ITEMS = "Described {count:image} from a table."
    EXCLUDED_ITEM = "Excluded {item}: {reason}"
    PUT_ITEM_BACK = "Put {item} back in."
    PUT_ITEMS_BACK = "Put {count:excluded image} back in."
    HELD_BACK_ITEMS = "Excluded {count:image} that the study's display can't show."
    DELETED_ITEM = "Deleted {item}, which had no votes."
    DELETED_ITEMS = "Deleted {count:image} that had no votes."
    ADDED_FIELDS = "Added {count:microscope field}."
    DESCRIBED_FIELD = "Gave the field {field} the group {group} and the pixel size {pixel_size}."
    REMOVED_FIELD = "Removed the field {field}."
    CUT_FIELDS = "Cut {count:object} out of {fields:field}."
    UNDID_CUTTING = "Took out the {count:cutout} of the field {field}."
    PROPOSED_DISPLAY = "Set the display afresh from the images."
    CHANGED_DISPLAY = "Changed the display to {channels}."

    INVITED = "Invited {person}."
    INVITED_COORDINATOR = "Invited a co-coordinator."
    OPENED_JOIN_LINK = "Opened a join link."
    WITHDREW_LINK = "Withdrew a link ({kind})."
    MADE_PASSWORD_LINK = "Made a password link for {person}."
    BECAME_COORDINATOR = "Became a coordinator."
    REMOVED_COORDINATOR = "Removed {person} as a coordinator."
    DELETED_ACCOUNT = "Deleted their account."
    OPENED_RESULTS = "Opened the results. Their later votes are marked as unblinded."
    SET_COHORT = "Put {person} in {cohort}."
    LEFT_OUT = "Left out {person}: {reason}"
    PAUSED = "Paused {person}.{reason:if given}"
    COUNTED_AGAIN = "Counted {person} again{reason:as an ending}"
    REMOVED_OBSERVER = "Removed {person}."
    RENAMED = "Renamed {person} to {other_person}."
    MERGED = "Merged {person} into {other_person}."
    WAIVED_PRACTICE = "Let {person} in without a pass in the practice."

    NAMED_ADJUDICATOR = "Named {person} to adjudicate, without the tallies."
    NAMED_ADJUDICATOR_WITH_TALLIES = "Named {person} to adjudicate, with the tallies."
    DISMISSED_ADJUDICATOR = "Ended the adjudication by {person}."
    WITHDREW_DECISION = "Withdrew the decision of {person} on {item}."

    LEARNING_FROM_ALL_VOTES = "Set the models to learn from all votes."
    LEARNING_FROM_CONSENSUS = "Set the models to learn from the final labels alone."
    SENT_DOUBTFUL = "Sent {count:image} that a model doubted to the observers."  # by an earlier release
    PINNED_MODEL = "Pinned the model “{title}”."
    ASKED_REVIEWER = "Asked {person} to review."
    DISMISSED_REVIEWER = "Closed a review to {person}."
    SIGNED_OFF = "Signed off the counts of “{title}”."
    REOPENED_COUNT = "Took back the signature on the counts of “{title}”."
    DELETED_SAMPLE = "Deleted the sample “{title}”."
    SET_PIXEL_CLASSES = "Set the pixel classes: {classes}."
    DELETED_STROKES = "Deleted the {count:brush stroke} of {pixel_class}."
    CUT_PIXEL_CLASS = "Cut out {count:object} of the pixel class {pixel_class}."

    IMPORTED_VOTES = "Imported {count:vote} from {file}."
    UNDID_IMPORT = "Undid the import of {file}."
    IMPORTED_DESIGN = "Took the settings, labels, instructions and observers from an export."
    ADDED_TRUTH = "Added the truth table {file}, which names {count} of the study's images."
    MAPPED_TRUTH = "Said which of the study's labels those of the truth table {file} are."
    REMOVED_TRUTH = "Removed the truth table {file}."
    EXPORTED = "Exported {file}."
    RELEASED = "Made release {number}, “{name}”."
    RELEASED_WITH_NEW_SPLITS = "Made release {number}, “{name}”, and drew its splits afresh."


SETTING_NAMES = {
    "title": "the title",
    "alpha": "α",
    "rule": "the declared rule for final labels",
    "planned_votes": "the votes planned for each image",
    "text": "the wording",
    "name": "the short name",
    "kind": "the kind of answer",
    "leads": "whether it leads",
    "ordered": "whether the labels are ordered",
    "minimum": "the lowest answer",
    "maximum": "the highest answer",
    "step": "the step",
    "unit": "the unit",
    "cutoffs": "the cut-offs",
    "cutoff": "the clinical cut-off",
    "uncounted_cohorts": "the cohorts that don't count",
    "mode": "who sees which image",
    "state": "the study's state",
    "least_sure_first": "whether the model's doubtful images come first",
    "ask_sure": "whether observers say how sure they are",
    "pass_percent": "the pass mark of the practice (%)",
    "test_percent": "the share of hidden tests (%)",
    "repeat_percent": "the share of hidden repeats (%)",
}


def log(study: Study, by: User | None, action: Action, **values: Any) -> None:
    """`values` are plain JSON: those that the action's wording names."""
    Event.objects.create(study=study, by=by.name if by else "Command line", action=action.name, values=values)


def sentence(event: Event) -> str:
    return _Wording().vformat(Action[event.action].value, (), event.values)


class _Wording(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec, value:
            case "setting", _:
                return SETTING_NAMES[value]
            case "if given", _:
                return f" {value}" if value else ""
            case "as an ending", _:
                return f": {value}" if value else "."
            case "", bool():
                return "yes" if value else "no"
            case "", int():
                return f"{value:,}"
            case "", [_, *_]:
                return ", ".join(str(entry) or "(none)" for entry in value)
            case "", _:
                return f"{value:.15g}" if isinstance(value, float) else str(value or "none")
        return counted(value, format_spec)

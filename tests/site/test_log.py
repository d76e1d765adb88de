"""The log holds actions and values, from which a name can be erased whatever the wording."""

import importlib
import string

import pytest

from cytoquorum.annotate.core.log import Action, log, sentence
from cytoquorum.annotate.exchange.imports import imported_names
from cytoquorum.annotate.hosting import erasing_accounts
from cytoquorum.annotate.labelling import adjudication
from cytoquorum.annotate.models.accounts import Link
from cytoquorum.annotate.models.studies import Event
from cytoquorum.annotate.people import accounts, members
from tests.build import make_observer, make_user

typed = importlib.import_module("cytoquorum.annotate.migrations.0006_typed_log").typed


def fields_of(action):
    return {name: spec for _, name, spec, _ in string.Formatter().parse(action.value) if name}


def test_every_line_about_a_person_loses_their_name(study, coordinator):
    seat = make_observer(study, "Zelda")
    for action in Action:
        values = {name: "mode" if spec == "setting" else 2 for name, spec in fields_of(action).items()}
        values |= {name: "Zelda" for name in ("person", "other_person") if name in values}
        log(study, seat.user, action, **values | ({"reason": "Zelda said so"} if "person" in values else {}))
    erasing_accounts.delete_account(user=seat.user)
    lines = [f"{event.by} {sentence(event)}" for event in study.events.all()]
    assert len(lines) > len(Action) and not [line for line in lines if "Zelda" in line]


def test_a_dismissed_adjudicator_and_a_coordinator_who_left_lose_their_names(study, coordinator):
    expert, deputy = make_observer(study, "Zelda").user, make_user("Zeno")
    adjudication.dismiss(
        adjudicator=adjudication.appoint(study=study, by=None, user=expert, sees_tallies=False), by=None
    )
    accounts.accept_link(link=accounts.open_link(study=study, by=coordinator, kind=Link.Kind.COORDINATE), user=deputy)
    members.remove_coordinator(study=study, by=coordinator, user=deputy)
    for user in expert, deputy:
        erasing_accounts.delete_account(user=user)
    lines = [f"{event.by} {sentence(event)}" for event in study.events.all()]
    assert "Z" not in " ".join([*lines, study.adjudicators.get().name])


def test_someone_who_was_removed_before_their_first_answer_loses_their_name(study, coordinator):
    seat = make_observer(study, "Zelda")
    user = seat.user
    imported_names.rename(observer=seat, by=coordinator, name="Dr Z")
    members.remove_observer(observer=seat, by=coordinator)
    members.remove_observer(observer=make_observer(study, "Ann"), by=coordinator)
    erasing_accounts.delete_account(user=user)
    said = " ".join(map(sentence, study.events.all()))
    assert "Z" not in said and "Removed Ann." in said


def test_names_from_before_a_renaming_or_a_merge_go_too(study, coordinator):
    seat, imported = make_observer(study, "Zelda"), study.observers.create(name="Z. Fitzgerald")
    imported_names.rename(observer=imported, by=coordinator, name="Zelda F")
    imported_names.merge(observer=imported, into=seat, by=coordinator)
    erasing_accounts.delete_account(user=seat.user)
    assert "Z" not in " ".join(map(sentence, study.events.all()))


@pytest.mark.parametrize(
    ("text", "person"),
    [
        ("Invited Dr. Lee.", "Dr. Lee"),
        ("Paused Dr. Lee. Too fast.", "Dr. Lee"),
        ("Paused Bo.", "Bo"),
        ("Counted Bo again.", "Bo"),
        ("Counted Bo again: it was meant", "Bo"),
        ("Left out Bo: said: no {time}\nat all", "Bo"),
        ("Removed Bo as a coordinator.", "Bo"),
        ("Removed Ann from the lab.", "Ann from the lab"),
        ("Put Bo in no cohort.", "Bo"),
        ("Merged B. into Bo.", "B."),
        ("Named Bo to adjudicate, with the tallies.", "Bo"),
        ("Withdrew the decision of Bo on a.png.", "Bo"),
        ("Invited a co-coordinator.", None),
        ("Put a.png back in.", None),
        ("Removed the field a.tif.", None),
        ("Removed a.png from the practice.", None),
        ("Changed α from 0.05 to {0.01}.", None),
    ],
)
def test_a_line_stored_as_a_sentence_reads_the_same(text, person):
    action, values = typed(text, {"Dr. Lee", "Ann from the lab"})
    assert (sentence(Event(action=action, values=values)), values.get("person")) == (text, person)

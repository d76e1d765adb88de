"""How a study was run, which its votes can't show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.wording import counted, listed, quoted

Aid = Literal["none", "model", "tallies", "other"]
AIDS = {"model": "a model's suggestion", "tallies": "the votes of an earlier round", "other": "an aid"}


class RuleChange(NamedTuple):
    before: Rule
    after: Rule
    on: date


class Jpeg(NamedTuple):
    side: int  # in pixels; colour images that are longer were shown as JPEG
    quality: int


@dataclass(frozen=True, kw_only=True)
class Design:
    """None means not known, as for any table of votes from elsewhere. The report then asks its author for it."""

    question: str | None = None
    blind: bool | None = None  # to the images' names and groups, and to each other's answers
    unblinded: int = 0  # observers who answered after they had seen results
    imported: int = 0  # answers that were collected elsewhere, of which the rest of this says nothing
    random_order: bool | None = None  # each observer had their own
    aid: Aid | None = None
    washout_days: int | None = None  # the least time since an observer's earlier round; None also for a first round
    practice_images: int | None = None
    jpeg: Jpeg | None = None  # None also if every picture was lossless
    rule_changes: Sequence[RuleChange] | None = None  # only those made after someone had seen results
    # Of the observers whose answers count, by their own word.
    experts: int | None = None
    newcomers: int | None = None
    colour_deficient: int = 0
    simulated: bool = False

    def procedure(self) -> list[str]:
        """How the images were read."""
        said = []
        if self.random_order is not None:
            order = "their own random order" if self.random_order else "an order that was not random"
            said.append(f"Observers saw the images one at a time, in {order}.")
        if self.blind is not None:
            apart = ", apart from the aid" if self.blind and self.aid in AIDS else ""
            said.append(
                f"{'They' if said else 'Observers'} were {'' if self.blind else 'not '}blind to each image's name and "
                f"origin, and to each other's answers{apart}."
            )
        if self.aid in AIDS:
            said.append(f"Observers were shown {AIDS[self.aid]}, so their readings were not independent.")
        elif self.aid:
            said.append("They had no aid.")
        if self.washout_days is not None:
            gap = f"At least {counted(self.washout_days, 'day')}" if self.washout_days else "No set time"
            said.append(f"{gap} lay between an observer's earlier round and this one.")
        if self.practice_images:
            practice = counted(self.practice_images, "image")
            said.append(f"Observers first practised on {practice} with feedback, and those answers were not counted.")
        if self.jpeg:
            said.append(
                f"Colour images of over {self.jpeg.side:,} pixels were shown as JPEG of quality {self.jpeg.quality} "
                "without chroma subsampling, with pan and zoom to full resolution."
            )
        if self.unblinded:
            said.append(f"{counted(self.unblinded, 'observer')} gave some answers after having seen results.")
        if self.imported and said:
            said.append(f"This does not describe {counted(self.imported, 'answer')} collected elsewhere.")
        if self.question:
            said.insert(0, f"The question was {quoted(self.question)}{'' if self.question[-1] in '.?!' else '.'}")
        return said

    def rule_history(self) -> list[str]:
        if self.rule_changes is None:
            return []
        changes = [f"from {one.before.name} to {one.after.name} on {one.on:%Y-%m-%d}" for one in self.rule_changes]
        if not changes:
            return ["The rule was not changed after results had been seen."]
        return [f"The rule was changed after results had been seen, {listed(changes, len(changes))}."]

    def observers(self, number: int) -> list[str]:
        """What is known of the experience of so many observers."""
        if not (self.experts or self.newcomers):
            return []
        kinds = {
            "judged such images in their work": self.experts or 0,
            "had no experience of them": self.newcomers or 0,
            "did not state their experience": number - (self.experts or 0) - (self.newcomers or 0),
            "had trouble telling some colours apart": self.colour_deficient,
        }
        return [f"By their own account, {listed([f'{count:,} {kind}' for kind, count in kinds.items() if count > 0])}."]

    def unknown(self) -> list[str]:
        """What GRRAS asks for (Kottner et al., 2011) and only the study's authors can say, with its items' numbers."""
        elsewhere = bool(self.imported)
        wanted = {
            "How the images were made, and which patients and observers they stand for (2 to 4).": True,
            "How the numbers of images and observers were chosen, and how each were sampled (6 and 7).": True,
            "The question and the instructions that observers were given (8).": self.question is None,
            "What observers were blind to (8).": self.blind is None or elsewhere,
            "The order of the images, and the time between repeated readings (8).": self.random_order is None
            or elsewhere,
            "Whether observers had an aid, such as a model's suggestion (8).": self.aid is None or elsewhere,
            "Whether observers worked alone, without conferring (9).": True,
            "Whether the analysis was chosen before any results were seen (10).": self.rule_changes is None,
            "The observers' training and experience (12).": not (self.experts or self.newcomers),
        }
        return [text for text, missing in wanted.items() if missing]

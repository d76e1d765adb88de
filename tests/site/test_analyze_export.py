import json
import zipfile

import pytest
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.report.summary import summary
from cytoquorum.analysis.results import analyze_votes
from cytoquorum.annotate.exchange.exports import archive
from cytoquorum.annotate.exchange.exports.contents import Contents
from cytoquorum.annotate.exchange.exports.export_jobs import make_export
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.items import details
from cytoquorum.annotate.models.studies import Study
from tests.build import make_observer, make_study, vote_all


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("changes", [{}, {"state": Study.State.CLOSED}, {"mode": Study.Mode.EARLY}], ids=str)
def test_an_exports_votes_give_its_figures_again(coordinator, tmp_path, monkeypatch, changes, public):
    study = make_study(coordinator, items=12, labels=["low", "mid", "high"])
    stored = list(study.items.order_by("name"))
    for number, item in enumerate(stored):
        study.items.filter(pk=item.pk).update(group=f"patient {number // 2}")
    for seat in range(5):
        vote_all(make_observer(study, f"o{seat}"), lambda item, seat=seat: "high" if item.pk % 4 > seat else "low")
    details.exclude(item=stored[0], by=None, reason="torn")
    study.votes.filter(item=stored[1]).delete()
    study.labels.update(positive=False)
    study.labels.filter(name="low").update(positive=True)
    Study.objects.filter(pk=study.pk).update(alpha=0.02, planned_votes=9, **changes)
    study.questions.update(ordered=True, cutoff=1)
    study.refresh_from_db()
    mid, expert = study.labels.get(name="mid"), study.adjudicators.create(name="Eve")
    expert.cases.create(item=stored[2], label=mid, reason="Seen up close", decided_at=timezone.now())
    review = study.reviews.create(kind="unlabelled")
    review.tiles.create(item=stored[1], suggested=mid.pk, answer=mid.pk, confidence=1, answered_at=timezone.now())
    monkeypatch.setattr(archive, "report_files", lambda *_, **__: [])
    with (tmp_path / "export.zip").open("w+b") as file:
        make_export(study=study, options=Options(public=public), file=file)
        zipfile.ZipFile(file).extractall(tmp_path)

    own = summary(Contents(study, Options(public=public)).analysis)
    again = analyze_votes(tmp_path / "votes.csv").summary()
    assert (own["items"], own["positive"], own["labels"]) == (11, "low", ["low", "mid", "high"])
    assert own["final_counts"]["mid"] == 2  # which nobody voted for
    assert {key: again[key] for key in own} == own
    assert analyze_votes(tmp_path / "votes.csv", alpha=0.05).analysis.settings.alpha == 0.05

    (tmp_path / "study.json").write_text(json.dumps({"cytoquorum_export": 1}))
    with pytest.raises(InputError, match="damaged"):
        analyze_votes(tmp_path / "votes.csv")

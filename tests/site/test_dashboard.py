import csv
import html
import io
import re
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import Image

from cytoquorum.analysis.report.sections import SECTIONS
from cytoquorum.annotate.core import charts
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.models.results import Snapshot
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results import result_pages, snapshots, truths
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.views.results import downloads
from cytoquorum.annotate.views.results.dashboard import TABS
from cytoquorum.commands import import_
from tests.build import make_observer, make_study, run_jobs, vote_all
from tests.site.results import cast, opened, quick_charts, text_of  # noqa: F401

PAPER = Path(__file__).parents[1] / "data" / "paper-figures.csv"
DASHBOARD = "/studies/pilot/dashboard/"


def column(page, table, heading):
    """The cells under a heading, by the name that starts each row."""
    block = re.search(rf'id="table-{table}".*?</table>', page, re.S)[0]
    rows = [list(map(text_of, re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S))) for row in block.split("<tr")[1:]]
    return {row[0]: row[rows[0].index(heading)] for row in rows[1:]}


def test_the_papers_table_gives_the_papers_figures(signed_in, coordinator):
    assert CliRunner().invoke(import_.command, ["paper", "--votes", str(PAPER)]).exit_code == 0
    Study.objects.get(slug="paper").coordinators.add(coordinator)
    page = opened(signed_in, "/studies/paper/dashboard/")
    for figure in [
        "Agreement 85.5% median 86.5%, highest 90.6%",
        "Fleiss' kappa 0.709",
        "Krippendorff's alpha 0.710",
        "Consensus images 502 242 CTC and 260",
        "Consensus limit 9 of 11 chance level 0.0327 for one label, 0.0654 for any",
        "Unanimous images 365 250.2 expected if all were equally hard",
    ]:
        assert figure in text_of(page)

    def in_order(cells):
        return [cells[name] for name in sorted(cells, key=lambda name: int(re.sub(r"\D", "", name)))]

    assert " ".join(in_order(column(page, "counts", "CTC"))) == "307 281 303 354 223 327 221 347 318 330 294"
    within = in_order(column(page, "counts", "CTC in the consensus set"))
    assert " ".join(within) == "244 244 248 258 206 257 210 260 255 250 245"
    deltas = in_order(column(page, "bias", "Bias Δ"))
    assert " ".join(deltas) == "+7.2 −21.4 +2.8 +58.9 −85.2 +29.2 −87.4 +51.2 +19.3 +32.5 −7.1"
    apart = in_order(column(page, "bias", "Stands apart by"))
    assert [number for number, reason in enumerate(apart, start=1) if reason] == [5, 7]
    snapshots.watch(Study.objects.get(slug="paper"), "figures")
    run_jobs()
    assert Snapshot.objects.get(page="figures").content["as_json"]["fleiss_kappa"] == pytest.approx(0.709483, abs=1e-6)
    for tab in TABS:
        assert "could not be worked out" not in opened(signed_in, f"/studies/paper/dashboard/{tab}/")


def test_every_section_of_the_report_is_on_the_site():
    assert set(SECTIONS) - set(TABS) == {"left-out", "appendix"}  # on the summary, and in the report alone


@pytest.mark.parametrize(
    ("votes", "said"),
    [
        ({}, "No votes count yet"),
        ({"a": "yyn"}, "Agreement is undefined, because no image has votes from two observers"),
        ({"a": "yyy...", "b": "...nnn"}, "Agreement is undefined"),
        ({"a": "yynnyn", "b": "nnyyny"}, "the same label 0% of the time"),
        (dict.fromkeys("abcde", "nnnnnn"), "Kappa and alpha are undefined"),
        ({"a": "yyn.yn", "b": "y.nnyy", "c": "yynn..", "d": "y.n.n.", "e": "y.n..."}, "2 of 6 images (33%) have"),
    ],
    ids=["no votes", "one observer", "no overlap", "two observers, all ties", "one label", "holes"],
)
def test_thin_tables_are_shown_honestly_on_every_page(signed_in, study, votes, said):
    cast(study, votes)
    assert said in text_of(opened(signed_in, DASHBOARD))
    pages = [f"dashboard/{tab}/" for tab in TABS] + ["gallery/", "people/"]
    for path in pages + [f"observers/{observer.pk}/" for observer in study.observers.all()[:1]]:
        text = text_of(opened(signed_in, f"/studies/pilot/{path}"))
        assert not re.search(r"\b(nan|inf)\b|Working out|could not be worked out", text), path


def test_a_study_with_no_labels_and_no_items_has_its_pages(signed_in, coordinator):
    design.create_study(by=coordinator, title="Pilot", labels=[])
    for path, said in {"dashboard": "No votes count", "gallery": "No images yet", "people": "Invite observers"}.items():
        assert said in opened(signed_in, f"/studies/pilot/{path}/")


def test_nothing_is_worked_out_until_someone_watches(signed_in, study):
    vote_all(make_observer(study, "a"), "yes")
    assert not snapshots.refresh.jobs(study).exists()
    for _ in range(3):
        assert "Working out the results" in signed_in.get(DASHBOARD).text
    assert snapshots.refresh.jobs(study).count() == 1
    run_jobs()
    assert "1 observer cast 6 votes" in signed_in.get(DASHBOARD).text
    assert not snapshots.refresh.jobs(study).exists()


def test_the_last_snapshot_shows_while_the_next_waits_its_turn(signed_in, study):
    cast(study, {"a": "yyy"})
    state = re.search(r'data-state="(.*?)"', opened(signed_in, DASHBOARD))[1]
    assert signed_in.get(DASHBOARD, headers={"X-Shown": state}).status_code == 204
    Snapshot.objects.update(started_at=timezone.now())
    cast(study, {"b": "yyn"})
    snapshots.refresh.enqueue(study, page="summary")  # as by a poll just before that snapshot was stored
    run_jobs()
    assert "cast 3 votes" in signed_in.get(DASHBOARD).text
    assert snapshots.refresh.jobs(study).get().run_after >= Snapshot.objects.get().started_at + timedelta(seconds=1.5)
    run_jobs()
    assert "cast 6 votes" in signed_in.get(DASHBOARD, headers={"X-Shown": state}).text


def test_numbers_come_before_charts_and_charts_give_way_to_waiting_work(signed_in, study, monkeypatch):
    cast(study, {"a": "yyn", "b": "ynn"})
    seen, store = [], charts.store

    def watching(*arguments, **options):
        seen.append(signed_in.get(DASHBOARD).text)
        snapshots.refresh.enqueue(study, page="gallery")  # other work, to which the charts give way
        return store(*arguments, **options)

    monkeypatch.setattr(charts, "store", watching)
    monkeypatch.setattr(snapshots, "CHARTS_SHARE", 0)
    assert opened(signed_in, DASHBOARD).count("Drawing…") == 2
    assert "cast 6 votes" in seen[0] and seen[0].count("Drawing…") == 3
    opened(signed_in, DASHBOARD)
    assert "Drawing…" not in opened(signed_in, DASHBOARD)


def test_old_snapshots_and_their_charts_are_removed(signed_in, study, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_KEPT", 1)
    for name in "abcd":
        cast(study, {name: "yyn"})
        for tab in ("summary", "agreement", "cohorts"):
            opened(signed_in, f"{DASHBOARD}{tab}/")
    assert {row.page for row in Snapshot.objects.all()} == {"summary", "cohorts"}
    summary = Snapshot.objects.get(page="summary")
    kept = {chart["key"] for chart in [*summary.charts.values(), *summary.retired.values()]}
    assert {name.split(".")[0] for name in default_storage.listdir(f"{study.folder}/charts")[1]} == kept
    snapshots.forget(study=study)
    assert not Snapshot.objects.exists() and not default_storage.listdir(f"{study.folder}/charts")[1]


def test_a_snapshot_in_another_format_is_worked_out_again(signed_in, study):
    cast(study, {"a": "yyn"})
    opened(signed_in, DASHBOARD)
    Snapshot.objects.update(format=0, content={"of": "another release"})
    assert "Working out" in signed_in.get(DASHBOARD).text
    assert "cast 3 votes" in opened(signed_in, DASHBOARD)


def test_a_failure_is_shown_and_can_be_tried_again(signed_in, study, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(result_pages, "build", lambda *_: 1 / 0)
        assert "could not be worked out.</strong> ZeroDivisionError" in opened(signed_in, DASHBOARD)
    assert [job.state for job in snapshots.refresh.jobs(study)] == [Job.State.FAILED]
    signed_in.post(f"{DASHBOARD}try-again/")
    assert "No votes count yet" in opened(signed_in, DASHBOARD)


def test_figures_can_be_restricted_to_one_cohort(signed_in, study):
    cast(study, {"a": "yyn", "b": "yyn"}, cohort="staff & co")
    cast(study, {"c": "nny"})
    assert "3 observers cast 9 votes" in opened(signed_in, DASHBOARD)
    staff = text_of(opened(signed_in, f"{DASHBOARD}?cohort=staff+%26+co"))
    assert "2 observers cast 6 votes" in staff and "Agreement 100.0%" in staff
    assert "3 votes are kept but not counted: cohort not counted (3)" in staff
    assert "1 observer cast 3 votes" in opened(signed_in, f"{DASHBOARD}?cohort=+")
    observer = f"/studies/{study.slug}/observers/{study.observers.get(name='a').pk}/"
    for path in DASHBOARD, f"/studies/{study.slug}/people/":
        assert f'href="{observer}?cohort=staff+%26+co"' in opened(signed_in, f"{path}?cohort=staff+%26+co")
    assert '?cohort=staff+%26+co">← All' in opened(signed_in, f"{observer}?cohort=staff+%26+co")
    left_out = signed_in.post(f"{observer}leave-out/?cohort=staff+%26+co", {"reason": "tired"})
    assert left_out.url == f"{observer}?cohort=staff+%26+co"
    assert "Cohorts compared" in opened(signed_in, f"{DASHBOARD}cohorts/")
    assert signed_in.get(f"{DASHBOARD}?cohort=nobody").status_code == 400


def test_grades_groups_and_the_cut_off(signed_in, coordinator):
    study = make_study(coordinator, labels=("high", "mid", "low"), ordered_labels=True, cutoff=2, planned_votes=3)
    for number, item in enumerate(study.items.order_by("name")):
        study.items.filter(pk=item.pk).update(group=f"patient {number // 3}")
    cast(study, {"a": "hhmhll", "b": "hhlmll", "c": "hhmmll"})
    assert "Ordinal alpha" in opened(signed_in, f"{DASHBOARD}agreement/")
    assert "Who grades high or low" in opened(signed_in, f"{DASHBOARD}observers/")
    page = opened(signed_in, f"{DASHBOARD}groups/")
    assert column(page, "groups", "2 or more") == {"patient 0": "positive", "patient 1": "negative"}


def test_a_study_that_closed_short_of_its_plan_states_the_limit_that_was_applied(signed_in, coordinator):
    cast(make_study(coordinator, planned_votes=11), dict.fromkeys("abcde", "yn"))
    Study.objects.update(state=Study.State.CLOSED)
    assert "Consensus images 2 1 yes and 1 no Consensus limit 5 of 5" in text_of(opened(signed_in, DASHBOARD))


def test_under_early_stopping_the_rule_stands_in_for_the_limit(signed_in, coordinator):
    cast(make_study(coordinator, planned_votes=11, mode=Study.Mode.EARLY), dict.fromkeys("abcdef", "yn"))
    page = text_of(opened(signed_in, DASHBOARD))
    assert "Consensus images 2 " in page and "Stop early 5 of 5" in page and "after the image was decided (2)" in page


def test_a_truth_scores_the_observers_and_outlives_a_renamed_label(signed_in, study, coordinator, tmp_path):
    cast(study, {"a": "yynn", "b": "ynnn"})
    table = tmp_path / "truth.csv"
    table.write_text("Image;Truth\ncell_0;YES\ncell_1;yes\ncell_2;no\ncell_3;yes\nelsewhere;no\n")
    report = truths.set_truth(study=study, by=coordinator, source=table, name="truth.csv")
    assert report == {"matched": 4, "unmatched": 1, "unknown_labels": []}
    first, second = design.label_drafts(study)
    design.edit_study(study=study, by=None, labels=[design.LabelDraft("tumour", positive=True, id=first.id), second])
    page = opened(signed_in, f"{DASHBOARD}truth/")
    assert column(page, "truth-observers", "Accuracy") == {"a": "75.0%", "b": "50.0%"}
    assert signed_in.post(f"{DASHBOARD}truth/remove/", {"edition": "an earlier table's"}).status_code == 400
    signed_in.post(f"{DASHBOARD}truth/remove/", {"edition": re.search(r'name="edition" value="(.*?)"', page)[1]})
    assert "Score the votes against a truth" in opened(signed_in, f"{DASHBOARD}truth/")


def test_charts_and_tables_download(signed_in, study, monkeypatch):
    monkeypatch.setattr(downloads.time, "sleep", lambda seconds: run_jobs())
    cast(study, {"=a": "yyn", "b": "ynn"})
    page = opened(signed_in, DASHBOARD)

    def fetched(label):
        return signed_in.get(html.unescape(re.search(rf'href="([^"]+)"[^>]*aria-label="{label}"', page)[1])).getvalue()

    assert round(Image.open(io.BytesIO(fetched("How the votes split as PNG"))).info["dpi"][0]) == 300
    rows = list(csv.reader(io.StringIO(fetched("What each observer found as CSV").decode("utf-8-sig"))))
    assert rows == [["Observer", "Votes", "yes", "no"], ["'=a", "3", "2", "1"], ["b", "3", "1", "2"]]


def test_the_report_downloads_with_the_journal_figures(signed_in, study):
    cast(study, {"a": "yyn"})
    job = signed_in.post(f"{DASHBOARD}report/").url
    run_jobs()
    page, everything = (signed_in.get(url) for url in re.findall(r'href="(\S+report\.\w+)"', signed_in.get(job).text))
    assert "attachment" in page["Content-Disposition"] and b"1 observer cast 3 votes" in page.getvalue()
    names = zipfile.ZipFile(io.BytesIO(everything.getvalue())).namelist()
    assert {"report.html", "methods.txt", "figures/vote-splits.pdf", "figures/vote-splits.png"} <= set(names)

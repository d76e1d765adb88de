"""Backing up, restoring and upgrading, by the commands, from the sites that earlier versions wrote."""

import contextlib
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.config.home import occupy
from cytoquorum.annotate.core import jobs
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.count import count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.hosting.backups import restoring
from cytoquorum.annotate.hosting.backups.backing_up import MANIFEST, back_up
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.studies import Study
from faults.site import COMMAND, free_port, run
from tests.build import PASSWORD, make_observer, make_study, run_jobs, vote_all
from tests.conftest import need

SITES = sorted((Path(__file__).parents[1] / "data" / "sites").glob("*.zip"))
DATABASE = "cytoquorum.sqlite3"

# A later version, which adds a column: its migrations are ours and one more.
LATER_VERSION = """
from cytoquorum.annotate.config import settings
settings.MIGRATION_MODULES = {"annotate": "later_migrations"}
from cytoquorum.__main__ import main
main()
"""
LATER_MIGRATION = """
from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("annotate", "{last}")]
    operations = [migrations.AddField("study", "later", models.IntegerField(null=True))]
"""


@pytest.fixture(autouse=True)
def earlier_sites():
    need(SITES, "tests/data/sites holds no site: write one with tests/every_table.py")


def rows(database):
    """Each table's rows, with JSON parsed, since PostgreSQL has an order of its own for keys."""

    def parsed(value):
        with contextlib.suppress(ValueError, TypeError):
            return json.loads(value)
        return value

    with contextlib.closing(sqlite3.connect(database)) as tables:
        tables.row_factory = lambda cursor, row: {c[0]: parsed(v) for c, v in zip(cursor.description, row, strict=True)}
        names = [row["name"] for row in tables.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: list(tables.execute(f"SELECT * FROM {name} ORDER BY id")) for name in names if "annotate" in name}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("files/studies/**/*") if path.is_file()}


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    return folder


def succeeds(*arguments, **environment):
    ended = run(*arguments, **{name: str(value) for name, value in environment.items()})
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.parametrize("site", SITES, ids=lambda path: path.stem)
def test_a_site_of_an_earlier_version_is_restored_and_works(site, transactional_db, client):
    restoring.restore(site)
    study = Study.objects.get(slug="shapes")
    count = count_votes(load_votes(study))
    assert (study.votes.count(), len(count.observers), int(count.consensus.pick("unanimous")[0].sum())) == (250, 6, 33)
    assert client.post("/sign-in/", {"username": "coordinator", "password": PASSWORD}).url == "/"
    pages = [
        "dashboard/",
        "gallery/",
        "models/",
        "models/download/svm/",
        "models/apply/1/",
        "export/1/",
        "painter/1/1/",
    ]
    pages += ["images/1.png", "fields/1.png", *(f"jobs/{job.pk}/" for job in study.jobs.all())]
    assert {page: client.get(f"/studies/shapes/{page}").status_code for page in pages} == dict.fromkeys(pages, 200)
    vote_all(study.observers.get(name="Ben"), "disc", most=1)
    assert study.votes.count() == 251


@pytest.mark.parametrize("site", SITES, ids=lambda path: path.stem)
def test_a_data_folder_of_an_earlier_version_opens(site, tmp_path):
    succeeds("export", "shapes", "--out", tmp_path / "votes.csv", CYTOQUORUM_HOME=unpacked(site, tmp_path / "home"))
    assert len((tmp_path / "votes.csv").read_text().splitlines()) == 1 + 250


FIRST_NAMES_OF_TASKS = {
    "candidates.preview": "quick",
    "cutting.cut": "files",
    "downloads.make_report": "files",
    "field_uploads.add": "files",
    "image_uploads.add_upload": "files",
    "snapshots.refresh": "results",
    "training.retrain": "models",
    "training.retrain_paper": "models",
    "truths.read_upload": "files",
    "vote_uploads.import_upload": "files",
    "classifiers.experiments.run_experiment": "models",
    "painter.experiments.experiment": "models",
    "painter.experiments.improve_classifier": "models",
}


def test_stored_jobs_follow_their_tasks_to_other_modules_and_queues(tmp_path):
    home = unpacked(SITES[0], tmp_path / "home")
    copied = "study_id, title, arguments, state, attempts, step, done, total, error, created_at, run_after"
    with contextlib.closing(sqlite3.connect(home / DATABASE)) as tables, tables:
        tables.executemany(
            f"INSERT INTO annotate_job (task, queue, {copied}) SELECT ?, ?, {copied} FROM annotate_job LIMIT 1",
            [(f"cytoquorum.annotate.{name}", queue) for name, queue in FIRST_NAMES_OF_TASKS.items()],
        )
    succeeds("invite", "shapes", "Newcomer", CYTOQUORUM_HOME=home)
    stored = rows(home / DATABASE)["annotate_job"]
    assert len(stored) > len(FIRST_NAMES_OF_TASKS)
    assert [job["queue"] for job in stored] == [jobs.named(job["task"]).queue for job in stored]


def test_a_site_moves_to_postgres_and_s3_and_back_unchanged(tmp_path, on_servers):
    succeeds("restore", SITES[-1], CYTOQUORUM_HOME=tmp_path / "laptop")
    server = {**on_servers, "CYTOQUORUM_HOME": tmp_path / "server"}
    of_items = "WHERE name = 'annotate_item'"
    with contextlib.closing(sqlite3.connect(tmp_path / "laptop" / DATABASE)) as laptop, laptop:
        laptop.execute(f"UPDATE sqlite_sequence SET seq = 500 {of_items}")  # as after deleting the last images
    succeeds("backup", tmp_path / "laptop.zip", CYTOQUORUM_HOME=tmp_path / "laptop")
    succeeds("restore", tmp_path / "laptop.zip", **server)
    votes = len(rows(tmp_path / "laptop" / DATABASE)["annotate_vote"])
    assert f", {votes} votes" in succeeds("backup", tmp_path / "server.zip", **server)
    back = unpacked(tmp_path / "server.zip", tmp_path / "back")
    assert rows(back / DATABASE) == rows(tmp_path / "laptop" / DATABASE)
    assert files(back) == files(tmp_path / "laptop") != {}
    with contextlib.closing(sqlite3.connect(back / DATABASE)) as returned:
        assert returned.execute(f"SELECT seq FROM sqlite_sequence {of_items}").fetchall() == [(500,)]
    assert "/link/" in succeeds("invite", "shapes", "Newcomer", **server)  # new rows get ids that are free
    assert not (tmp_path / "server" / "files").exists()


TO_THE_RELEASED_TABLES = """
import django
from django.core.management import call_command
from django.core.management.commands.migrate import Command
django.setup()
call_command(Command(), "annotate", "0004")
"""


def test_the_released_tables_are_upgraded_on_postgres_as_on_sqlite(tmp_path, on_servers):
    import psycopg

    released = SITES[0].with_stem("0004")
    laptop, server = (unpacked(released, tmp_path / name) for name in ("laptop", "server"))
    there = {"DATABASE_URL": on_servers["DATABASE_URL"], "CYTOQUORUM_HOME": str(server)}
    settings = {"DJANGO_SETTINGS_MODULE": "cytoquorum.annotate.config.settings"}
    subprocess.run([sys.executable, "-c", TO_THE_RELEASED_TABLES], env=os.environ | there | settings, check=True)
    with contextlib.closing(sqlite3.connect(laptop / DATABASE)) as old, psycopg.connect(there["DATABASE_URL"]) as new:
        new.execute("SET TIME ZONE 'UTC'")
        for table in rows(laptop / DATABASE):
            found = old.execute(f"SELECT * FROM {table}")
            columns = ", ".join(f'"{column[0]}"' for column in found.description)
            with new.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in found:
                    copy.write_row(row)
            new.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), MAX(id)) FROM {table}")
    for name, site in ("laptop", {"CYTOQUORUM_HOME": laptop}), ("server", there):
        succeeds("export", "shapes", "--table", "consensus", "--out", tmp_path / f"{name}.csv", **site)
    assert (tmp_path / "server.csv").read_text() == (tmp_path / "laptop.csv").read_text()
    succeeds("backup", tmp_path / "server.zip", **there)
    upgraded, expected = rows(unpacked(tmp_path / "server.zip", tmp_path / "back") / DATABASE), rows(laptop / DATABASE)
    for tables in upgraded, expected:
        tables["annotate_event"].pop()  # the export, at its own time
    assert upgraded == expected


def test_an_upgrade_keeps_a_copy_and_the_old_version_then_refuses_the_data(tmp_path):
    migrations = shutil.copytree(Path(restoring.__file__).parents[2] / "migrations", tmp_path / "later_migrations")
    last = max(path.stem for path in migrations.glob("0*.py"))
    (migrations / "9999_later.py").write_text(LATER_MIGRATION.format(last=last))
    home = unpacked(SITES[-1], tmp_path / "home")
    before = rows(home / DATABASE)

    def later(*arguments, home):
        command = [sys.executable, "-c", LATER_VERSION, *arguments]
        subprocess.run(command, env=os.environ | {"CYTOQUORUM_HOME": str(home)}, cwd=tmp_path, check=True)
        return rows(home / DATABASE)["annotate_study"][0]

    assert "later" in later("invite", "shapes", "Newcomer", home=home)
    (copy,) = (home / "backups").iterdir()
    assert rows(copy) == before
    assert "later version" in run("invite", "shapes", "Another", CYTOQUORUM_HOME=str(home)).stderr
    assert "later" in later("restore", SITES[-1], home=tmp_path / "new")


def test_restoring_over_a_site_takes_asking_and_keeps_what_was_there(transactional_db, study, tmp_path):
    back_up(tmp_path / "first.zip")
    vote_all(make_observer(study, "observer"), "yes")
    other = make_study(study.coordinators.get(), title="Other")
    study.refresh_from_db()
    with pytest.raises(InputError, match="not empty"):
        restoring.restore(tmp_path / "first.zip")
    contents, earlier = restoring.restore(tmp_path / "first.zip", replace=True)
    run_jobs()
    assert (str(contents), Study.objects.get().votes.count()) == ("1 study, 0 votes and 6 files", 0)
    assert not list(default_storage.walk(other.folder)) and Study.objects.get().revision > study.revision
    assert str(restoring.check(earlier)) == "2 studies, 6 votes and 12 files"


@pytest.mark.parametrize("where", ["this machine", "another machine"])
def test_a_running_site_is_not_replaced(where, tmp_path, request):
    servers = request.getfixturevalue("on_servers") if where == "another machine" else {}
    site = servers | {"CYTOQUORUM_HOME": str(tmp_path / "home")}
    ours = site | {"CYTOQUORUM_HOME": str(tmp_path / "elsewhere")} if servers else site
    succeeds("restore", SITES[-1], **site)
    command = [*COMMAND, "serve", "--no-workers", "--port", str(free_port())]
    with subprocess.Popen(command, env=os.environ | site, stdout=subprocess.PIPE) as server:
        try:
            assert b"cytoquorum is at" in server.stdout.readline()
            refused = run("restore", SITES[-1], "--replace", **ours)
        finally:
            server.kill()  # however it ends, it leaves nothing that stops a restore
    assert refused.returncode == 1 and "The site is running" in refused.stderr
    assert not list(tmp_path.glob("*/backups/before-restore*"))
    assert "What the site held before" in succeeds("restore", SITES[-1], "--replace", **ours)


def test_a_site_does_not_start_during_a_restore(tmp_path):
    with occupy(tmp_path, alone=True):
        assert "is being restored" in run("serve", "--port", free_port(), CYTOQUORUM_HOME=str(tmp_path)).stderr


def test_a_file_that_is_deleted_during_a_backup_is_still_in_it(transactional_db, study, tmp_path):
    doomed = study.items.first().file

    def delete_it(step, done, total):
        default_storage.delete(doomed)

    back_up(tmp_path / "backup.zip", delete_it)
    assert f"files/{doomed}" in zipfile.ZipFile(tmp_path / "backup.zip").namelist()
    assert len(list(default_storage.walk(""))) == 5


def changed(change):
    with zipfile.ZipFile(SITES[-1]) as whole, zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        entries = {name: whole.read(name) for name in whole.namelist()}
        for name, content in change(entries, next(name for name in entries if "/images/" in name)).items():
            if content is not None:
                archive.writestr(name, content)
    return result.getvalue()


DAMAGED = {
    "cut short": (lambda: SITES[-1].read_bytes()[:-100], "cut short"),
    "a flipped bit": (lambda: changed(lambda all, _: all).replace(b"IHDR", b"IHDS", 1), "Bad CRC"),
    "a missing file": (lambda: changed(lambda all, one: all | {one: None}), "should hold"),
    "a way out": (lambda: changed(lambda all, one: all | {one: None, "files/studies/../../x": b""}), "no place"),
    "an export": (lambda: changed(lambda *_: {"votes.csv": b""}), "cytoquorum import"),
    "broken tables": (lambda: changed(lambda all, _: all | {DATABASE: all[DATABASE][:50_000]}), "damaged"),
    "no tables": (lambda: changed(lambda all, _: all | {DATABASE: b""}), "damaged"),
    "a later format": (lambda: changed(lambda all, _: all | {MANIFEST: '{"format": 2}'}), "later version"),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_bad_archive_changes_nothing(db, tmp_path, fault):
    make, message = DAMAGED[fault]
    (tmp_path / "bad.zip").write_bytes(make())
    with pytest.raises(InputError, match=message):
        restoring.restore(tmp_path / "bad.zip")
    assert not User.objects.exists() and not list(default_storage.walk(""))


def test_backup_overwrites_nothing_and_notices_a_wrong_data_folder(tmp_path):
    (tmp_path / "old.zip").write_text("precious")
    assert "exists" in run("backup", tmp_path / "old.zip").stderr
    assert "no site" in run("backup", tmp_path / "old.zip", "--replace", CYTOQUORUM_HOME=str(tmp_path / "typo")).stderr
    assert (tmp_path / "old.zip").read_text() == "precious"

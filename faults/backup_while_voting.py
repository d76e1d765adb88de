"""A backup while 8 observers vote, a reviewer works in the grid and the workers draw charts, restored on a new site."""

import collections
import contextlib
import re
import sqlite3
import threading
import zipfile

from faults import voters
from faults.site import Person, holds, new_site, options, run, wait_for


def main() -> None:
    chosen = options(__doc__)
    with new_site(chosen) as site:
        study = voters.build(items=5000, observers=8, votes=5000 if chosen.quick else 200_000, voters=40)
        site.serve()
        crowd, coordinator = voters.sign_in(site, study), Person(site, study["coordinator"])
        archive, home, ended = site.scratch / "backup.zip", site.scratch / "restored", threading.Event()

        def watch() -> None:
            """While the dashboard is open, its charts are replaced and deleted."""
            while not ended.wait(0.5):
                coordinator.get("/studies/benchmark/dashboard/")

        threading.Thread(target=watch, daemon=True).start()
        with voters.voting(crowd):
            voters.until_all_have_answered(crowd)
            if not chosen.quick:
                wait_for(lambda: ".svg" in coordinator.get("/studies/benchmark/dashboard/").text, "a chart", pause=1)
            before, accepted = voters.acknowledged(crowd), dict(crowd[-1].accepted)
            made = run("backup", archive)
            during = len(voters.acknowledged(crowd)) - len(before)
        ended.set()
        errors = [error for voter in crowd for error in voter.errors]
        holds(not made.returncode and not errors, f"{during:,} votes came during the backup", made.stderr or errors)

        restored = run("restore", archive, CYTOQUORUM_HOME=str(home), DATABASE_URL="", CYTOQUORUM_S3_BUCKET="")
        holds(not restored.returncode, "it can be restored", restored.stderr)
        with contextlib.closing(sqlite3.connect(home / "cytoquorum.sqlite3")) as tables:
            answers = "SELECT token, question, COALESCE(label_id, value) FROM annotate_vote"
            votes = tables.execute(f"{answers} JOIN annotate_turn t ON t.id = turn_id")
            stored = collections.Counter(votes)
            (answered,) = tables.execute("SELECT COUNT(*) FROM annotate_turn WHERE answered").fetchone()
            (totals,) = tables.execute("SELECT SUM(answered) FROM annotate_observer WHERE user_id > 0").fetchone()
            rounds = {number for (number,) in tables.execute("SELECT round FROM annotate_vote")}
            reviewed = dict(tables.execute("SELECT id, answer FROM annotate_tile WHERE answered_at IS NOT NULL"))
            images = {name for (name,) in tables.execute("SELECT file FROM annotate_item")}
            charts = re.findall(
                r'"key": "(\w+)"', str(tables.execute("SELECT charts FROM annotate_snapshot").fetchall())
            )
        whole = not collections.Counter(before) - stored and rounds == {1, 2}
        holds(whole, "it holds every answer, in both rounds, that was acknowledged before it began")
        holds(accepted.items() <= reviewed.items(), f"and the {len(accepted):,} labels that were accepted in the grid")
        turns = len({token for token, *_ in stored})
        holds(turns == answered == totals, "its tables are of one moment", (turns, answered, totals))
        named = images | {f"studies/1/charts/{key}.svg" for key in charts}
        missing = [name for name in named if not (home / "files" / name).exists()]
        holds(
            not missing and not zipfile.ZipFile(archive).testzip(),
            f"all {len(named)} files that they name are there",
            missing,
        )


if __name__ == "__main__":
    main()

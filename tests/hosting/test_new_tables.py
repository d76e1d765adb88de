import zipfile
from pathlib import Path

from django.core.management import call_command

from cytoquorum.annotate.hosting.backups import databases

RELEASED = Path(__file__).parents[1] / "data" / "sites" / "0004.zip"


def schema(database):
    """Columns come in another order, and Django's own names for indexes recall those that a column once had."""
    with database.cursor() as cursor:
        look = database.introspection
        found = {"applied": sorted(cursor.execute("SELECT app, name FROM django_migrations").fetchall())}
        for table in look.table_names():
            columns = {column.name: column._asdict() for column in look.get_table_description(cursor, table)}
            rules = sorted(repr(sorted(rule.items())) for rule in look.get_constraints(cursor, table).values())
            found[table] = columns, rules
        return found


def test_a_new_site_has_the_tables_of_an_upgraded_one_whose_own_rows_are_upgraded(db, tmp_path):
    call_command("makemigrations", check=True, dry_run=True)
    with zipfile.ZipFile(RELEASED) as backup:
        released = Path(backup.extract("cytoquorum.sqlite3", tmp_path))
    with databases.sqlite_file(tmp_path / "new") as new, databases.sqlite_file(released) as old, old.cursor() as cursor:
        cursor.execute("UPDATE annotate_sourceimage SET origin = 'a.tif; the maximum of 5 slices'")
        databases.migrate(new)
        databases.migrate(old)
        assert schema(new) == schema(old)
        assert set(cursor.execute("SELECT z FROM annotate_sourceimage")) == {('"max"',)}

import re
from typing import Any

from django.db import migrations, models

PROJECTIONS = {"the maximum of": "max", "the mean of": "mean", "as channels, the": "channels"}
CHOICE = re.compile(rf"; (?:number (\d+) of|({'|'.join(PROJECTIONS)})) \d+ (slices|time points)(?=;|$)")


def note_planes(apps: Any, editor: Any) -> None:
    """Until now, only a field's origin in words said where in a stack it comes from."""
    fields = apps.get_model("annotate", "SourceImage").objects.using(editor.connection.alias)
    for field in fields.filter(origin__contains=";"):
        for number, projection, axis in CHOICE.findall(field.origin):
            setattr(field, "z" if axis == "slices" else "time", int(number) if number else PROJECTIONS[projection])
        field.save(update_fields=["z", "time"])


class Migration(migrations.Migration):
    dependencies = [("annotate", "0014_snapshot_selection")]

    operations = [
        migrations.AddField("sourceimage", "z", models.JSONField(null=True)),
        migrations.AddField("sourceimage", "time", models.JSONField(null=True)),
        migrations.AddField("item", "cut", models.PositiveBigIntegerField(null=True)),
        migrations.RunPython(note_planes, migrations.RunPython.noop),
    ]

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import cytoquorum.annotate.models.accounts
import cytoquorum.annotate.models.items


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("username", models.CharField(max_length=150, unique=True)),
                ("name", models.CharField(max_length=100)),
                ("may_create_studies", models.BooleanField(default=False)),
                ("is_owner", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=60)),
                ("key", models.CharField(max_length=1)),
                ("colour", models.CharField(max_length=7)),
                ("position", models.PositiveSmallIntegerField()),
                ("positive", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="PixelClass",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveSmallIntegerField()),
                ("name", models.CharField(max_length=40)),
                ("colour", models.CharField(max_length=7)),
                (
                    "role",
                    models.CharField(
                        blank=True,
                        choices=[("", "Not in the index"), ("positive", "Positive"), ("negative", "Negative")],
                        max_length=8,
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="SourceImage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("origin", models.TextField(blank=True)),
                ("group", models.CharField(blank=True, max_length=255)),
                ("width", models.PositiveIntegerField()),
                ("height", models.PositiveIntegerField()),
                ("pixel_size_um", models.FloatField(null=True)),
                ("digest", models.CharField(max_length=64)),
                ("file", models.CharField(max_length=200)),
                ("overview", models.CharField(max_length=200)),
                ("thumbnail", models.CharField(max_length=200)),
                ("given", models.CharField(blank=True, max_length=200)),
                ("added", models.JSONField(default=list)),
                ("removed", models.JSONField(default=list)),
                ("is_cut", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("password_digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file", models.CharField(max_length=200)),
                ("caption", models.CharField(blank=True, max_length=200)),
                (
                    "label",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="examples", to="annotate.label"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Observer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("cohort", models.CharField(blank=True, max_length=60)),
                (
                    "experience",
                    models.CharField(
                        blank=True,
                        choices=[("expert", "I judge images like these in my work"), ("new", "I am new to them")],
                        max_length=10,
                    ),
                ),
                (
                    "colour_vision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("normal", "Normal"),
                            ("deficient", "I have trouble telling some colours apart"),
                            ("unknown", "I don't know"),
                        ],
                        max_length=10,
                    ),
                ),
                ("accepted_version", models.PositiveIntegerField(default=0)),
                ("unblinded", models.BooleanField(default=False)),
                ("left_out_reason", models.TextField(blank=True)),
                ("paused", models.BooleanField(default=False)),
                (
                    "practice",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("running", "Running"),
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("waived", "Waived"),
                        ],
                        max_length=8,
                    ),
                ),
                ("practice_scores", models.JSONField(default=list)),
                ("blocks_dealt", models.PositiveIntegerField(default=0)),
                ("rank_reached", models.IntegerField(default=0)),
                ("active_at", models.FloatField(default=0)),
                ("answered", models.PositiveIntegerField(default=0)),
                ("checks", models.PositiveIntegerField(default=0)),
                ("timed", models.PositiveIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                (
                    "removed_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="seats",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "observer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="consent", to="annotate.observer"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Painter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("settings", models.JSONField(default=dict)),
                ("unguided", models.BooleanField(default=False)),
                ("diameter", models.FloatField(null=True)),
                ("revision", models.PositiveIntegerField(default=1)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Painting",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("part", models.PositiveSmallIntegerField(default=1)),
                ("version", models.CharField(blank=True, max_length=16)),
                ("picture", models.CharField(blank=True, max_length=64)),
                ("overlay", models.JSONField(default=dict)),
                ("overlay_revision", models.PositiveIntegerField(default=0)),
                ("details", models.JSONField(default=dict)),
                ("details_revision", models.PositiveIntegerField(default=0)),
                (
                    "painter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="paintings", to="annotate.painter"
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="paintings", to="annotate.sourceimage"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("file", models.CharField(blank=True, max_length=200)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("group", models.CharField(blank=True, max_length=255)),
                ("pixel_size_um", models.FloatField(null=True)),
                ("columns", models.JSONField(default=dict)),
                ("x", models.FloatField(null=True)),
                ("y", models.FloatField(null=True)),
                ("outline", models.JSONField(null=True)),
                ("excluded_reason", models.TextField(blank=True)),
                ("rank", models.IntegerField(default=cytoquorum.annotate.models.items.random_rank)),
                ("block", models.PositiveIntegerField(null=True)),
                ("deal_after", models.FloatField(default=0, null=True)),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="items",
                        to="annotate.sourceimage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Stroke",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.CharField(max_length=32)),
                ("size", models.PositiveSmallIntegerField()),
                ("points", models.JSONField()),
                (
                    "painting",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="strokes", to="annotate.painting"
                    ),
                ),
                (
                    "pixel_class",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="strokes",
                        to="annotate.pixelclass",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=60, unique=True)),
                ("title", models.CharField(max_length=120)),
                ("question", models.CharField(max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("paused", "Paused"), ("closed", "Closed")],
                        default="open",
                        max_length=8,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[("panel", "Panel"), ("fixed", "Fixed"), ("early", "Early")],
                        default="panel",
                        max_length=5,
                    ),
                ),
                ("alpha", models.FloatField(default=0.05)),
                ("planned_votes", models.PositiveIntegerField(default=11)),
                ("ordered_labels", models.BooleanField(default=False)),
                ("cutoff", models.PositiveIntegerField(blank=True, null=True)),
                ("uncounted_cohorts", models.JSONField(default=list)),
                ("display", models.JSONField(default=dict)),
                ("simulated", models.BooleanField(default=False)),
                ("instructions_version", models.PositiveIntegerField(default=0)),
                ("blocks", models.PositiveIntegerField(default=0)),
                ("revision", models.PositiveBigIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(null=True)),
                ("former_slug", models.CharField(blank=True, max_length=60)),
                (
                    "coordinators",
                    models.ManyToManyField(related_name="coordinated_studies", to=settings.AUTH_USER_MODEL),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="follow_ups",
                        to="annotate.study",
                    ),
                ),
                ("seen_results", models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddField(
            model_name="sourceimage",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="fields", to="annotate.study"
            ),
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("page", models.CharField(max_length=40)),
                ("cohort", models.CharField(max_length=60)),
                ("format", models.PositiveSmallIntegerField()),
                ("revision", models.PositiveBigIntegerField()),
                ("content", models.JSONField()),
                ("arrays", models.BinaryField(default=b"")),
                ("charts", models.JSONField(default=dict)),
                ("undrawn", models.JSONField(default=list)),
                ("retired", models.JSONField(default=dict)),
                ("edition", models.PositiveBigIntegerField(default=0)),
                ("started_at", models.DateTimeField()),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="snapshots", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SignUp",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address", models.CharField(max_length=64)),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Retraining",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.BigIntegerField(default=-1)),
                ("due", models.DateTimeField(null=True)),
                ("paper_due", models.DateTimeField(null=True)),
                ("missing", models.TextField(blank=True)),
                ("all_votes", models.BooleanField(default=True)),
                ("recipe", models.JSONField(default=dict)),
                ("charts", models.JSONField(default=dict)),
                (
                    "study",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="retraining", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PublicPage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("published", models.BooleanField(default=False)),
                ("organiser", models.CharField(max_length=200)),
                ("description", models.TextField()),
                ("consent", models.TextField()),
                ("cohort", models.CharField(blank=True, max_length=60)),
                (
                    "study",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="public_page", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="pixelclass",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="pixel_classes", to="annotate.study"
            ),
        ),
        migrations.AddField(
            model_name="painter",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="painters", to="annotate.study"
            ),
        ),
        migrations.AddField(
            model_name="observer",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="observers", to="annotate.study"
            ),
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "token",
                    models.CharField(default=cytoquorum.annotate.models.accounts.new_token, max_length=32, unique=True),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("set-up", "Set Up"),
                            ("invite", "Invite"),
                            ("join", "Join"),
                            ("coordinate", "Coordinate"),
                            ("reset", "Reset"),
                            ("demo", "Demo"),
                        ],
                        max_length=12,
                    ),
                ),
                ("cohort", models.CharField(blank=True, max_length=60)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "issued_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "observer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="annotate.observer",
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="annotate.study",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="label",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="labels", to="annotate.study"
            ),
        ),
        migrations.CreateModel(
            name="KnownItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(choices=[("practice", "Practice"), ("test", "Test")], max_length=8)),
                ("explanation", models.TextField(blank=True)),
                ("since", models.FloatField()),
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="known", to="annotate.item"
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotate.label"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="known_items", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.CharField(max_length=200)),
                ("title", models.CharField(max_length=200)),
                (
                    "queue",
                    models.CharField(
                        choices=[("quick", "Quick"), ("results", "Results"), ("files", "Files"), ("models", "Models")],
                        max_length=10,
                    ),
                ),
                ("arguments", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("step", models.CharField(blank=True, max_length=200)),
                ("done", models.PositiveBigIntegerField(default=0)),
                ("total", models.PositiveBigIntegerField(default=0)),
                ("result", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("run_after", models.DateTimeField(default=django.utils.timezone.now)),
                ("heartbeat", models.DateTimeField(null=True)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="jobs", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="item",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="items", to="annotate.study"
            ),
        ),
        migrations.CreateModel(
            name="Instructions",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField()),
                ("question", models.CharField(max_length=200)),
                ("text", models.TextField(blank=True)),
                ("when_unsure", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="instructions", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["version"],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("writing", "Writing"), ("complete", "Complete"), ("withdrawn", "Withdrawn")],
                        default="writing",
                        max_length=10,
                    ),
                ),
                ("planned_votes", models.PositiveIntegerField(default=0)),
                ("report", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="imports", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(null=True)),
                ("options", models.JSONField()),
                ("file", models.CharField(max_length=200)),
                ("download_name", models.CharField(max_length=200)),
                ("size", models.PositiveBigIntegerField()),
                ("sha256", models.CharField(max_length=64)),
                ("items", models.PositiveIntegerField()),
                ("votes", models.PositiveBigIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="export",
                        to="annotate.job",
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="exports", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("by", models.CharField(max_length=100)),
                ("text", models.TextField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="CuttingPlan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("settings", models.JSONField(null=True)),
                ("size", models.PositiveIntegerField(null=True)),
                (
                    "study",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Crowd",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("least_sure_first", models.BooleanField(default=False)),
                ("ask_sure", models.BooleanField(default=False)),
                ("pass_percent", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("test_percent", models.PositiveSmallIntegerField(default=5)),
                ("repeat_percent", models.PositiveSmallIntegerField(default=0)),
                ("reviewed_events", models.PositiveIntegerField(default=0)),
                ("ordered_by_training", models.PositiveBigIntegerField(default=0)),
                (
                    "study",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="crowd", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Application",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("title", models.CharField(max_length=200)),
                ("model", models.CharField(max_length=10)),
                ("revision", models.PositiveBigIntegerField()),
                ("labels", models.JSONField()),
                ("counts", models.JSONField(null=True)),
                ("notes", models.JSONField(default=list)),
                ("from_upload", models.BooleanField(default=False)),
                ("sent", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="applications", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Adjudicator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("sees_tallies", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="adjudicating",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="adjudicators", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Training",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("features", models.CharField(max_length=10)),
                ("revision", models.PositiveBigIntegerField()),
                ("inputs", models.CharField(max_length=64)),
                ("items", models.PositiveIntegerField()),
                ("scores", models.JSONField()),
                ("summary", models.JSONField(null=True)),
                ("folder", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trainings", to="annotate.study"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Truth",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("file", models.CharField(max_length=200)),
                ("items", models.PositiveIntegerField()),
                (
                    "study",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="truth", to="annotate.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "token",
                    models.CharField(default=cytoquorum.annotate.models.accounts.new_token, max_length=32, unique=True),
                ),
                (
                    "kind",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Regular"), (1, "Repeat"), (2, "Test"), (3, "Practice"), (4, "Set Aside")],
                        default=0,
                    ),
                ),
                ("place", models.IntegerField()),
                ("orientation", models.PositiveSmallIntegerField(default=0)),
                ("may_decline", models.BooleanField(default=False)),
                ("answered", models.BooleanField(default=False)),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="annotate.item",
                    ),
                ),
                (
                    "observer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="turns", to="annotate.observer"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Regular"), (1, "Repeat"), (2, "Test"), (3, "Practice"), (4, "Set Aside")],
                        default=0,
                    ),
                ),
                ("instructions_version", models.PositiveIntegerField(null=True)),
                ("seconds", models.FloatField(null=True)),
                ("cast_at", models.FloatField(null=True)),
                ("unblinded", models.BooleanField(default=False)),
                ("display_changed", models.BooleanField(default=False)),
                ("sure", models.BooleanField(null=True)),
                (
                    "corrects",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="correction",
                        to="annotate.vote",
                    ),
                ),
                (
                    "imported",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="votes",
                        to="annotate.import",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="votes",
                        to="annotate.item",
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="votes",
                        to="annotate.label",
                    ),
                ),
                (
                    "observer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="votes", to="annotate.observer"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="votes", to="annotate.study"
                    ),
                ),
                (
                    "turn",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="vote", to="annotate.turn"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="turn",
            name="corrects",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="correction_turn",
                to="annotate.vote",
            ),
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "token",
                    models.CharField(default=cytoquorum.annotate.models.accounts.new_token, max_length=32, unique=True),
                ),
                ("saw_tallies", models.BooleanField(default=False)),
                ("passed_at", models.DateTimeField(null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("replaced", models.BooleanField(default=False)),
                (
                    "adjudicator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="annotate.adjudicator"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="annotate.item"
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="cases",
                        to="annotate.label",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("decided_at", None), models.Q(("reason", ""), _negated=True), _connector="OR"
                        ),
                        name="a_decision_has_a_reason",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("note", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="annotate.item"
                    ),
                ),
                (
                    "observer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="annotate.observer"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("item", "observer"), name="one_flag_from_an_observer")],
            },
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("file", models.CharField(max_length=200)),
                ("group", models.CharField(blank=True, max_length=255)),
                ("pixel_size_um", models.FloatField(null=True)),
                ("guess", models.PositiveSmallIntegerField()),
                ("outcome", models.PositiveSmallIntegerField()),
                ("confidence", models.FloatField()),
                ("probabilities", models.JSONField()),
                (
                    "application",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="predictions",
                        to="annotate.application",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="annotate.item"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["application", "confidence"], name="predictions_least_sure_first")],
            },
        ),
        migrations.AddConstraint(
            model_name="painting",
            constraint=models.UniqueConstraint(fields=("painter", "field", "part"), name="one_painting_of_a_part"),
        ),
        migrations.AddConstraint(
            model_name="stroke",
            constraint=models.UniqueConstraint(fields=("painting", "token"), name="one_stroke_of_a_token"),
        ),
        migrations.AddConstraint(
            model_name="study",
            constraint=models.CheckConstraint(
                condition=models.Q(("alpha__gt", 0), ("alpha__lt", 1)), name="alpha_is_a_probability"
            ),
        ),
        migrations.AddConstraint(
            model_name="study",
            constraint=models.CheckConstraint(condition=models.Q(("planned_votes__gte", 1)), name="a_vote_is_planned"),
        ),
        migrations.AddConstraint(
            model_name="sourceimage",
            constraint=models.UniqueConstraint(fields=("study", "name"), name="one_field_of_a_name"),
        ),
        migrations.AddConstraint(
            model_name="sourceimage",
            constraint=models.CheckConstraint(
                condition=models.Q(("pixel_size_um__gt", 0)), name="a_field_s_pixels_have_a_size"
            ),
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(fields=("study", "page", "cohort"), name="one_snapshot_of_a_page"),
        ),
        migrations.AddConstraint(
            model_name="pixelclass",
            constraint=models.UniqueConstraint(fields=("study", "number"), name="one_pixel_class_of_a_number"),
        ),
        migrations.AddConstraint(
            model_name="pixelclass",
            constraint=models.CheckConstraint(
                condition=models.Q(("number__range", (1, 255))), name="a_pixel_class_fits_a_mask"
            ),
        ),
        migrations.AddConstraint(
            model_name="painter",
            constraint=models.UniqueConstraint(fields=("study", "user"), name="one_painter_for_an_account"),
        ),
        migrations.AddConstraint(
            model_name="observer",
            constraint=models.UniqueConstraint(fields=("study", "name"), name="one_observer_of_a_name"),
        ),
        migrations.AddConstraint(
            model_name="observer",
            constraint=models.UniqueConstraint(fields=("study", "user"), name="one_seat_for_an_account"),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(fields=("study", "name"), name="one_label_of_a_name"),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(
                condition=models.Q(("positive", True)), fields=("study",), name="one_positive_label"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "queue"], name="jobs_by_state"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state", "running"), _negated=True), ("heartbeat__isnull", False), _connector="OR"
                ),
                name="a_running_job_has_a_heartbeat",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["study", "block", "rank"], name="items_in_dealing_order"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("deal_after", 0), ("excluded_reason", ""), models.Q(("file", ""), _negated=True)),
                fields=["study", "rank"],
                name="open_items",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("deal_after__gt", 0)), fields=["study", "deal_after"], name="held_items"
            ),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.UniqueConstraint(fields=("study", "name"), name="one_item_of_a_name"),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.CheckConstraint(condition=models.Q(("pixel_size_um__gt", 0)), name="pixels_have_a_size"),
        ),
        migrations.AddConstraint(
            model_name="instructions",
            constraint=models.UniqueConstraint(fields=("study", "version"), name="one_text_for_a_version"),
        ),
        migrations.AddConstraint(
            model_name="export",
            constraint=models.UniqueConstraint(fields=("study", "number"), name="one_release_of_a_number"),
        ),
        migrations.AddConstraint(
            model_name="adjudicator",
            constraint=models.UniqueConstraint(fields=("study", "user"), name="one_appointment_of_an_account"),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(fields=["item", "observer"], name="votes_on_an_item"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("answered", False)), fields=["observer", "place"], name="waiting_turns"
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["item", "observer"], name="turns_of_an_item"),
        ),
    ]

"""Whole microscope fields, from which items are cut."""

from django.db import models

from cytoquorum.annotate.models.studies import Study


class SourceImage(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="fields")
    name = models.CharField(max_length=255)

"""Tokens with which programs use the API."""

from django.db import models

from cytoquorum.annotate.models.accounts import User


class ApiToken(models.Model):
    """Only a digest is stored, so a backup gives away no token."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    # A new password ends the token, as it ends sessions: whoever had the account before must not keep a way in.
    password_digest = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

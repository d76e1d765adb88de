"""Accounts, and the links that let people in."""

import hashlib
import secrets
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


def new_token() -> str:
    return secrets.token_urlsafe(18)


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=User.normalize_username(username or ""))

    def create_user(self, username: str, password: str | None = None, **details: Any) -> "User":
        user = User(username=User.normalize_username(username), **details)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, username: str, password: str | None = None) -> "User":
        """For `manage.py createsuperuser`. No account sees a study that it is not a member of."""
        return self.create_user(username, password, name=username, may_create_studies=True, is_owner=True)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    name = models.CharField(max_length=100)
    may_create_studies = models.BooleanField(default=False)
    is_owner = models.BooleanField(default=False)  # coordinates the studies that are made on the command line

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    @classmethod
    def normalize_username(cls, username: Any) -> Any:
        # Phones capitalise the first letter and add a space.
        return super().normalize_username(username).strip().casefold()

    @property
    def password_digest(self) -> str:
        """Kept with each API token, so that a new password ends it."""
        return hashlib.sha256(self.password.encode()).hexdigest()

    def check_password(self, raw_password: str) -> bool:
        """A newer Django hashes the right password afresh. It is still the same one, so the tokens stay."""
        before = self.password_digest
        is_right = super().check_password(raw_password)
        if self.password_digest != before:
            self.tokens.filter(password_digest=before).update(password_digest=self.password_digest)
        return is_right


class Link(models.Model):
    """A secret address that lets whoever holds it do one thing."""

    class Kind(models.TextChoices):
        SET_UP = "set-up"  # create the site's first coordinator
        INVITE = "invite"  # take one observer's seat
        JOIN = "join"  # become an observer; many people may use it
        COORDINATE = "coordinate"
        REVIEW = "review"  # become one reviewer
        RESET = "reset"  # choose a new password
        DEMO = "demo"  # sign in to a simulated account

    token = models.CharField(max_length=32, unique=True, default=new_token)
    kind = models.CharField(max_length=12, choices=Kind)
    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="links")
    observer = models.ForeignKey("Observer", models.CASCADE, null=True, related_name="links")
    reviewer = models.ForeignKey("Reviewer", models.CASCADE, null=True, related_name="links")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    cohort = models.CharField(max_length=60, blank=True)
    issued_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")  # None: a command, or deleted
    used_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # it still leads them to the study
    expires_at = models.DateTimeField(null=True)

    def get_absolute_url(self) -> str:
        return f"/link/{self.token}/"  # `reverse` would make a command load every view


class Submission(models.Model):
    """A form that was sent in the last few minutes, so that a repeat of it does nothing: see `views/once.py`."""

    digest = models.CharField(max_length=64, unique=True)  # of all that was sent
    at = models.DateTimeField(auto_now_add=True)
    location = models.TextField(blank=True)  # where it led; empty while it is being worked on
    notes = models.JSONField(default=list)  # the level and text of each message that it left
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    signed_in = models.BooleanField(default=False)  # it began their session

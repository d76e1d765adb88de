"""Making, checking and revoking API tokens."""

import hashlib
import secrets

from django.db.models import QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.tokens import ApiToken

MOST_TOKENS = 50


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def tokens_of(user: User) -> QuerySet[ApiToken]:
    return user.tokens.filter(password_digest=user.password_digest)


def create_token(*, user: User, name: str) -> str:
    """Returns the secret, which is never shown again."""
    secret = f"cq_{secrets.token_urlsafe(32)}"
    with writing():
        if tokens_of(user).count() >= MOST_TOKENS:
            raise InputError(f"An account can have {MOST_TOKENS} tokens. Revoke one first.")
        ApiToken.objects.create(user=user, name=name, digest=_digest(secret), password_digest=user.password_digest)
    return secret


def revoke(*, token: ApiToken) -> None:
    with writing():
        token.delete()


def owner_of(secret: str) -> User | None:
    token = ApiToken.objects.filter(digest=_digest(secret)).select_related("user").first()
    return token.user if token and token.password_digest == token.user.password_digest else None

"""Filters and tags that every template has."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django import template
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from cytoquorum.analysis.wording import plural
from cytoquorum.annotate.core import log
from cytoquorum.annotate.people import addresses

register = template.Library()
register.filter("sentence", log.sentence)
register.filter("plural", plural)


@cache
def _markdown_parser() -> MarkdownIt:
    # HTML stays text, script links are refused, and there are no images, which would call other sites.
    # People who don't know Markdown expect a new line where they typed one.
    return MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("image")


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(_markdown_parser().render(text))


@register.filter
def under(cells: Sequence[Any], headings: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """A row's last cells, each with its heading, which a phone shows beside it."""
    return zip(cells, headings[len(headings) - len(cells) :], strict=True)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} hours"


@register.simple_tag(takes_context=True)
def full_url(context: Any, path: str) -> str:
    return addresses.full_url(path, context["request"])


@register.simple_tag(takes_context=True)
def links_are_local(context: Any) -> bool:
    return addresses.is_loopback(urlsplit(full_url(context, "/")).hostname)

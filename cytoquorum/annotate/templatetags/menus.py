"""The sidebar, a page's heading and tabs, and its Help link, all from `views/navigation.py`."""

from typing import Any

from django import template
from django.urls import reverse

from cytoquorum.annotate.views.navigation import SIDEBAR, Tab, place

register = template.Library()


def _place(context: Any) -> tuple[str, Tab]:
    return place(context["study"].slug, context.get("section_url") or context["request"].path)


@register.inclusion_tag("parts/links.html", takes_context=True)
def sidebar_links(context: Any) -> dict[str, Any]:
    here, _ = _place(context)
    return {"links": [(entry, tabs[0].url(context["study"].slug), entry == here) for entry, tabs in SIDEBAR.items()]}


@register.simple_tag(takes_context=True)
def entry_title(context: Any) -> str:
    return _place(context)[0]


@register.simple_tag(takes_context=True)
def tab_title(context: Any) -> str:
    entry, tab = _place(context)
    return entry if tab.title == entry else f"{tab.title} · {entry}"


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def tabs(context: Any) -> dict[str, Any]:
    """`context["carried"]` is a query that the links keep, such as the chosen cohort."""
    study, (entry, here) = context["study"], _place(context)
    shown = [tab for tab in SIDEBAR[entry] if tab is here or tab.is_useful(study)]
    query = context.get("carried", "")
    return {"entry": entry, "links": [(tab.title, tab.url(study.slug) + query, tab is here) for tab in shown]}


@register.inclusion_tag("parts/heading.html", takes_context=True)
def heading(context: Any) -> dict[str, Any]:
    return tabs(context)


@register.simple_tag(takes_context=True)
def help_url(context: Any, part: str = "") -> str:
    """Of that part of the manual, or else of the one for the coordinator's page that this is."""
    name, mark, anchor = (part or _place(context)[1].help).partition("#")
    return reverse("help", args=[name]) + mark + anchor

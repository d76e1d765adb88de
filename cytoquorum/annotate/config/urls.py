"""Where each module of views is mounted. The API adds its own addresses: see `api.py`."""

from django.urls import include, path

from cytoquorum.annotate.views import (
    accounts,
    classifiers,
    crowd,
    deleting,
    exports,
    fields,
    images,
    jobs,
    links,
    observe,
    painter,
    people,
    results,
    studies,
    study_settings,
    tokens,
    viewer,
    volunteers,
    vote_imports,
)

STUDY_PAGES = [
    study_settings,
    images,
    fields,
    vote_imports,
    people,
    crowd,
    results,
    classifiers,
    painter,
    exports,
    jobs,
]

urlpatterns = [
    *[path("observe/<slug:slug>/", include(module)) for module in (observe, viewer)],
    *[path("", include(module)) for module in (accounts, links, studies, deleting, volunteers, tokens)],
    *[path("studies/<slug:slug>/", include(module)) for module in STUDY_PAGES],
]

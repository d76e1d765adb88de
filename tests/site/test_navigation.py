"""The sidebar, the tabs and Help."""

import re

from cytoquorum.annotate.views import manual
from cytoquorum.annotate.views.navigation import SIDEBAR
from tests.build import make_observer, make_study, vote_all


def links_in(page, css_class):
    found = re.search(rf'class="{css_class}".*?</(nav|div)>', page.text, re.S)
    return re.findall(r">([^<]+)</a>", found[0]) if found else []


def test_a_tab_appears_once_it_has_something_to_show(signed_in, coordinator):
    study = make_study(coordinator, items=0)
    page = signed_in.get("/studies/pilot/dashboard/")
    assert (len(links_in(page, "sections")), links_in(page, "tabs")) == (9, [])
    study = make_study(coordinator, title="Second")
    vote_all(make_observer(study, "ann"), "yes")
    tabs = links_in(signed_in.get("/studies/second/dashboard/"), "tabs")
    assert "Agreement" in tabs and "Cohorts" not in tabs


def test_a_page_is_titled_as_its_tab(signed_in, study):
    for tab in (tab for tabs in SIDEBAR.values() for tab in tabs if tab.route != "study" and tab.is_useful(study)):
        assert f"<title>{tab.title} · " in signed_in.get(tab.url(study.slug)).text, tab


def test_help_on_every_tab_opens_a_heading_of_the_manual(signed_in, study, client):
    for tab in (tab for tabs in SIDEBAR.values() for tab in tabs):
        page = signed_in.get(tab.url(study.slug), follow=True)
        address, _, heading = re.search(r'href="([^"]+)">Help<', page.text)[1].partition("#")
        opened = signed_in.get(address)
        assert opened.status_code == 200 and (not heading or f'id="{heading}"' in opened.text), tab


def test_the_site_serves_the_whole_manual_with_its_pictures(client, db, settings):
    assert set(manual.PAGES) == {file.stem for file in settings.MANUAL.glob("*.md")}
    for name in manual.PAGES:
        for link in re.findall(r'(?:href|src)="([^/#":][^#":]*)[#"]', client.get(f"/help/{name}.md").text):
            assert client.get(f"/help/{link}").status_code == 200, (name, link)
    assert client.get("/help/README.md").status_code == 404

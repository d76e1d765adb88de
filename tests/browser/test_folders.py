"""A coordinator adds two patients' folders, with votes and a truth table, and deletes a wrong image."""

from playwright.sync_api import expect

from tests.build import make_study, make_user, noise_png


def test_two_patients_with_the_same_file_names(open_page, workers, tmp_path):
    coordinator = make_user("coordinator")
    study = make_study(coordinator, items=0)
    for number in (1, 2):
        (tmp_path / f"patient{number}").mkdir()
        for cell in range(3):
            (tmp_path / f"patient{number}/c{cell}.png").write_bytes(noise_png(10 * number + cell))
    (tmp_path / "votes.csv").write_text("item,A,B\npatient1/c0.png,yes,no\npatient2/c0.png,no,no\n")
    (tmp_path / "truth.csv").write_text("item,label\npatient1/c0.png,1\npatient2/c0.png,0\n")
    page = open_page(coordinator)
    page.on("dialog", lambda dialog: dialog.accept())

    def drop(address, what, name):
        page.goto(study.get_absolute_url() + address)
        page.get_by_label(what).set_input_files(tmp_path / name)

    # An upload outlasts a restart of the site, and the end of another job, which would load the page afresh.
    held = []
    page.route("**/uploads/**", lambda route: held.append(route), times=1)
    page.route("**/ended/", lambda route: route.fulfill(headers={"HX-Refresh": "true"}))
    drop("images/", "Choose a folder", "patient1")
    expect(page.get_by_text("Sending 3 files")).to_be_visible()
    page.evaluate("htmx.ajax('GET', '/ended/', {swap: 'none'})")
    held[0].fulfill(status=502)
    expect(page.get_by_text("Added 3 images.")).to_be_visible()
    drop("import/", "Choose files", "votes.csv")
    expect(page.locator("#matched").get_by_text("not patient1/c0.png")).to_be_visible()
    page.get_by_role("button", name="Import these votes").click()
    expect(page.get_by_text("Still without a file: 1 image.")).to_be_visible()
    drop("images/", "Choose a folder", "patient2")
    expect(page.get_by_text("Each folder is a group")).to_be_visible()

    page.get_by_role("button", name="See the images").click()
    page.get_by_role("button", name="Delete patient2/c1.png").click()
    expect(page.get_by_text("Deleted patient2/c1.png.")).to_be_visible()
    page.get_by_role("button", name="Delete those without votes").click()
    expect(page.get_by_text("Deleted 3 images.")).to_be_visible()

    drop("dashboard/truth/", "Choose files", "truth.csv")
    page.get_by_role("button", name="Say which label is which").click()
    page.get_by_label("The study's label for 0").select_option(label="no")
    page.get_by_label("The study's label for 1").select_option(label="yes")
    page.get_by_role("button", name="Save and see the scores").click()
    expect(page.get_by_text("The truth is truth.csv, for 2 images.")).to_be_visible()

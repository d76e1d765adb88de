import os
import time

import psutil
import pytest

from cytoquorum.analysis.figures import two_cores
from cytoquorum.analysis.figures.chart import KINDS, Chart, render, render_each


def chart_of(text, first=lambda: None):
    def draw(figure):
        first()
        figure.subplots().set(xlabel=text, xticks=[], yticks=[])

    return Chart("name", "", "", [], [], draw, (2, 1))


@pytest.mark.parametrize("elsewhere", [lambda: None, lambda: 1 / 0, lambda: time.sleep(60)])
def test_the_files_are_the_same_whatever_becomes_of_the_second_process(elsewhere, monkeypatch):
    monkeypatch.setattr(two_cores, "PATIENCE_SECONDS", 0.2)
    here, children = os.getpid(), psutil.Process().children()
    wanted = [(chart_of(str(number), lambda: os.getpid() == here or elsewhere()), KINDS) for number in range(3)]
    with two_cores.drawn(wanted) as drawn:
        alone = [render_each(*one) for one in wanted]
        assert list(drawn) == alone
    assert psutil.Process().children() == children


@pytest.mark.parametrize("text", ["Bias Δ for “é”", "Жанна"])
def test_a_pdf_embeds_an_editable_font_whatever_the_script(text):
    pdf = render(chart_of(text), "pdf")
    assert b"/FontFile2" in pdf and b"+DejaVuSans" in pdf and b"LastResort" not in pdf

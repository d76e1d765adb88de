import pytest

from cytoquorum.analysis.wording import counted


@pytest.mark.parametrize(
    ("noun", "several"),
    [("slide", "slides"), ("biopsy", "biopsies"), ("day", "days"), ("batch", "batches"), ("mouse", "mice")],
)
def test_a_columns_own_word_is_counted(noun, several):
    assert (counted(1, noun), counted(1200, noun)) == (f"1 {noun}", f"1,200 {several}")

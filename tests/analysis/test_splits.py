from collections import Counter, defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from cytoquorum.analysis.splits import split_items


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcdefghijkl"), st.sampled_from(["", "yes", "no"]))))
def test_groups_stay_whole_and_only_consensus_items_are_tested(items):
    splits = split_items([unit for unit, _ in items], [label for _, label in items])
    of_group = defaultdict(set)
    for (unit, label), split in zip(items, splits, strict=True):
        assert (split == "test") <= bool(label)
        assert (split == "other") <= (not label)
        of_group[unit].add("test" if split == "other" else split)
    assert all(len(found) == 1 for found in of_group.values())


def test_a_rare_label_is_shared_out_like_the_rest():
    labels = ["rare"] * 20 + ["common"] * 980
    splits = split_items([str(number) for number in range(1000)], labels)
    assert Counter(splits[:20]) == {"train": 14, "validation": 3, "test": 3}
    assert Counter(splits[20:]) == {"train": 686, "validation": 147, "test": 147}


def test_without_a_consensus_there_is_no_test_split():
    assert set(split_items([str(number) for number in range(50)], [""] * 50)) == {"train", "validation"}

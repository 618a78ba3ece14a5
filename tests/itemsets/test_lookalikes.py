"""Mining warns of just the items that a profile reports as lookalikes."""

import pyarrow as pa
import pytest
from samples import baskets_of

import dbaudit


@pytest.mark.parametrize(
    ("other", "alike"),
    [("icetea", True), (" ICE  TEA", True), ("ice\u00a0tea", True), ("ice\ttea", True), ("ice-tea", False)],
)
def test_the_warning_and_the_profile_agree(caplog, other, alike):
    baskets = baskets_of([["ice tea"], [other]], pa.string())
    dbaudit.itemsets.mine(baskets, min_count=1)
    assert ("differ only by case or spaces" in caplog.text) == alike
    assert dbaudit.itemsets.profile(baskets)["lookalikes"] == alike

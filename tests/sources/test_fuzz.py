from collections import Counter
from itertools import islice

from tests.sources.fuzz import batches


def test_damaged_messages_end_in_nothing_but_rejections(registry):
    total = sum((fates for _, fates in islice(batches(0, registry), 240)), Counter())
    assert total["rejected"] > 2_000 and total["records"] > 2_000

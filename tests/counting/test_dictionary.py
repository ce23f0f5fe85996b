import numpy as np
import pytest

from stream_fs.counting.dictionary import Dictionary
from stream_fs.records.batch import FIRST_WORD, box


@pytest.mark.parametrize("distinct", [3, 5_000])
def test_each_symbol_stands_for_its_cell(distinct):
    """Words and numbers mix, columns share words, and the dictionary grows on the way."""
    random, dictionary = np.random.default_rng(0), Dictionary()
    dictionary.widen(3)
    for _ in range(2):
        words = box(FIRST_WORD + random.permutation(distinct)).view(np.int64)
        which = random.integers(distinct, size=(2_000, 3))
        worded = random.random(which.shape) < 0.7
        cells = np.where(worded, box(FIRST_WORD + which), which)
        symbols = np.zeros(cells.shape, np.uint16)
        dictionary.encode(cells, np.arange(3), words, symbols)
        expected = np.where(worded, words[which], which.astype(float).view(np.int64))
        assert (dictionary.values[dictionary.start[:-1] + symbols] == expected).all()

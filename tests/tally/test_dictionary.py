import numpy as np
import pytest

from stream_fs.cells.batch import FIRST_WORD, box
from stream_fs.engine import Engine
from stream_fs.ledger.dictionary import MOST_NUMBERS, Dictionary
from stream_fs.model.settings import Reading
from stream_fs.sources.frames.arrays import from_frame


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


def test_fractions_are_coarsened_on_the_way_and_end_the_same_in_any_order():
    random, reading = np.random.default_rng(0), Reading(("x2",))
    fractions, serials = random.normal(size=30_000), random.permutation(900_000)[:30_000]
    X, kept = np.column_stack([fractions, serials, fractions > 0]), []
    for order, parts in ((np.arange(len(X)), 1), (np.argsort(fractions), 7)):
        engine = Engine(reading)
        for part in np.array_split(X[order], parts):
            engine.add(from_frame(part, reading))
        dictionary = engine.tally.dictionary
        assert dictionary.size[0] < 3 * MOST_NUMBERS and dictionary.dropped_bits[1] == 0
        engine.select()
        kinds = {column.name: column.kind for column in engine.columns()}
        assert kinds == {"x0": "number", "x1": "identifier", "x2": "outcome"}
        values = dictionary.values[dictionary.column(0)][engine.records.ledger.symbols[: len(X), 0]]
        kept.append(values[np.argsort(order)])
    assert (kept[0] == kept[1]).all() and len(set(kept[0])) <= MOST_NUMBERS

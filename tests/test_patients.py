from stream_fs import patients as generated
from stream_fs.patients import patients


def test_a_longer_run_begins_with_a_shorter_one():
    assert list(patients(2_500, seed=3))[:1_200] == list(patients(1_200, seed=3))
    assert list(patients(5, seed=3)) != list(patients(5, seed=4))


def test_the_late_cause_joins_where_asked():
    carried = [generated.LATE_CAUSE in record for record in patients(5, late_from=3)]
    assert carried == [False, False, False, True, True]


def test_every_field_has_one_stated_role():
    roles = [generated.IDENTIFIER, generated.OUTCOME, *generated.KEY_FEATURES]
    roles += [*generated.PROXIES, *generated.NOISE]
    assert sorted(roles) == sorted(next(patients(late_from=0)))

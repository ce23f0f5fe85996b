"""`make test` runs this file alone and first, since the demo compiles nearly every kernel."""

from stream_fs import patients
from tests.commands import stream_fs


def test_the_demo_finds_the_true_set_and_writes_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = stream_fs("demo")
    assert result.code == 0, result.err
    assert "Found 6 of the 6 true key features, and no false ones." in result.out

    (arrival,) = (line for line in result.out.splitlines() if f"+{patients.LATE_CAUSE}" in line)
    assert int(arrival.split()[2].replace(",", "")) > patients.LATE_FROM

    (page,) = tmp_path.iterdir()
    assert page.name == "stream-fs-demo.html"
    assert all(name in page.read_text(encoding="utf-8") for name in patients.KEY_FEATURES)


def test_the_demo_overwrites_nobodys_records(tmp_path):
    mine = tmp_path / "stays.csv"
    mine.write_text("a,b\n")
    assert stream_fs("demo", "--save-records", mine).code == 2
    assert stream_fs("demo", "--output", mine).code == 2
    assert mine.read_text() == "a,b\n"

"""Text is read in its own encoding, or refused with the setting that settles it."""

import pytest

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import FileReader, read_files
from tests.batches import file_records, records_of, saved

PLAIN = b"North,1\n" * 150_000
"""More than is looked at first."""

WORDS = [
    *(
        (word, "cp1252")
        for word in ("temp °C", "µmol/L °F", "m² ± ½", "Süd", "niño", "fièvre", "€5")
    ),
    ("mężczyzna", "cp1250"),
    ("Łódź", "cp1250"),
    ("Хирургическое отделение", "cp1251"),
    ("άνδρας", "cp1253"),
    ("yaş", "cp1254"),
    ("心血管内科病房", "gbk"),
    ("男性 女性", "cp932"),
]


@pytest.mark.parametrize(("word", "encoding"), WORDS)
def test_a_code_page_is_detected_from_one_name_and_said(tmp_path, caplog, word, encoding):
    text = f"age,{word},y\n" + "".join(f"{n},{n % 7}.5,no\n" for n in range(300))
    assert list(file_records(saved(tmp_path, text.encode(encoding)))[0]) == ["age", word, "y"]
    assert "is not UTF-8" in caplog.text and "--encoding" in caplog.text


@pytest.mark.parametrize(("word", "encoding"), [WORDS[1], WORDS[9], WORDS[12], ("Süd", "utf-8")])
def test_an_encoding_that_shows_only_late_in_a_file(tmp_path, word, encoding):
    content = b"ward,y\n" + PLAIN + f"{word},0\n".encode(encoding) * 3
    *_, last = read_files([saved(tmp_path, content)], Reading())
    assert word in last.words


@pytest.mark.parametrize("encoding", ["cp850", "mac_roman", "cp037", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize(
    "text", ["ward,y\nSüd,1\n", '{"ward": "Süd", "y": 1}\n', '[\n{"ward": "Süd", "y": 1}\n]']
)
def test_a_stated_encoding_is_used_for_every_text_format(tmp_path, caplog, text, encoding):
    path = saved(tmp_path, text.encode(encoding))
    assert file_records(path, encoding=encoding) == [{"ward": "Süd", "y": 1}]
    assert not caplog.records


GOOD, BAD = "Süd,1\n".encode(), b"S\xffd,0\n"
REFUSED = {
    "one bad byte": (b"ward,y\n" + GOOD + BAD + GOOD, "Line 3 is not valid utf-8"),
    "late": (b"ward,y\n" + GOOD + PLAIN * 4 + BAD, "Line 600,003 is not valid utf-8"),
    "before the first accent": (b"ward,y\n" + BAD + PLAIN * 4 + GOOD * 9, "partly UTF-8"),
    "utf-16": ("ward,y\n\ud800,1\n".encode("utf-16", "surrogatepass"), "not valid utf-16"),
    "a JSON document": ('[\n{"ward": "Süd"}\n]'.encode("cp1252"), "not valid UTF-8"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_byte_that_does_not_fit_is_refused(tmp_path, case):
    content, complaint = REFUSED[case]
    with pytest.raises(InputError, match=f"{complaint}.*--encoding"):
        list(read_files([saved(tmp_path, content)], Reading()))


def test_a_json_line_with_a_bad_byte_is_rejected_with_the_setting(tmp_path, caplog):
    assert file_records(saved(tmp_path, b'{"y": 1}\n{"y": "\xfc"}\n')) == [{"y": 1}]
    assert "line 2 is rejected" in caplog.text and "--encoding" in caplog.text


def test_a_byte_order_mark_that_contradicts_the_setting_is_refused(tmp_path):
    with pytest.raises(InputError, match="It is in utf-16, so leave out --encoding"):
        file_records(saved(tmp_path, "y\nSüd\n".encode("utf-16")), encoding="cp1252")


def test_a_position_holds_when_the_encoding_is_given_later(tmp_path):
    first = FileReader(saved(tmp_path, "ward,y\nNé,1\n".encode("cp850")), Reading())
    list(first.batches(9, None))
    path = saved(tmp_path, "ward,y\nNé,1\nSüd,2\n".encode("cp850"))
    rest = FileReader(path, Reading(encoding="cp850"), position=first.position)
    assert records_of(*rest.batches(9, None)) == [{"ward": "Süd", "y": 2}]

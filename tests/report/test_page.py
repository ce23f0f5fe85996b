"""The report as a browser shows it."""

import csv
import json
import re
import shlex

import numpy as np
import pytest

from stream_fs import patients
from tests.commands import stream_fs
from tests.report.browser import DESKTOP, PHONE, chromium, opened

QUESTIONS = [
    "Which features matter, and how much?",
    "In which direction?",
    "How sure is that?",
    "How did the set change over the stream?",
    "Why not the others?",
    "Do other methods agree, and how well does each set predict?",
    "What happened to the records?",
    "Which settings reproduce this?",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def report(page, *arguments):
    result = stream_fs("report", *arguments, "--output", page)
    assert result.code == 0, result.err
    return page


def write_csv(file, records):
    with file.open("w", newline="", encoding="utf-8") as out:
        writer = csv.DictWriter(out, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return file


def assert_complete(browser, file):
    for width in (DESKTOP, PHONE):
        page = opened(browser, file, width)
        assert page.locator("h2").all_inner_texts() == QUESTIONS
    return page


def test_a_streams_report_answers_every_question(browser, tmp_path):
    stays, state = (
        patients.write_csv(tmp_path / "stays.csv", 5_000, late_from=0),
        tmp_path / "state",
    )
    run = ("run", stays, "--target", "readmitted", "--state", state, "--batch-size", 500)
    events = stream_fs(*run).lines
    page = assert_complete(browser, report(tmp_path / "page.html", "--state", state))

    def rows(question):
        section = page.locator("section", has=page.get_by_text(question))
        return {row.split()[0]: row for row in section.locator("tbody tr").all_inner_texts()}

    features = rows(QUESTIONS[0])
    assert features.keys() == patients.KEY_FEATURES.keys()
    assert "Rises with higher values" in features["age"]
    assert re.search(
        "% when it is “nursing”, against .*% when it is “home”", features["discharged_to"]
    )
    assert "100%" in rows(QUESTIONS[2])["heart_failure"]
    assert list(rows(QUESTIONS[3])) == [str(event["revision"]) for event in events]
    assert "diuretic" in rows(QUESTIONS[4])["heart_failure"]
    assert rows(QUESTIONS[5])["heart_failure"].count("✓") == 3
    assert "about 5,000" in rows(QUESTIONS[6])["Counted"]
    assert page.locator("svg").count() == len(features) + 2
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("table", "arguments", "said"),
    [
        (
            "diabetes130/diabetic_data.csv.gz",
            ("readmitted", "--positive", "<30"),
            "number_inpatient",
        ),
        (
            "physionet2012-a.csv.gz",
            ("In-hospital_death",),
            "Survival all but gives",
        ),
    ],
)
def test_reports_on_real_tables(table, arguments, said, browser, data, tmp_path):
    file = report(tmp_path / "page.html", data / table, "--target", *arguments)
    assert said in assert_complete(browser, file).locator("header").inner_text()


def test_a_number_is_shown_by_medians_and_the_page_says_that_tests_went_by_patient(
    browser, tmp_path
):
    random = np.random.default_rng(0)
    records = [
        {"patient_id": f"p{n // 3}", "age": age, "idle": idle, "cost": np.exp(7 + age / 50 + luck)}
        for n, (age, idle, luck) in enumerate(random.normal([60, 0, 0], [15, 1, 0.5], (900, 3)))
    ]
    file = report(
        tmp_path / "page.html", write_csv(tmp_path / "in.csv", records), "--target", "cost"
    )
    text = assert_complete(browser, file).locator("article").inner_text()
    assert re.search(r"Rises with higher values, from [12],\d00 .*to [4-9],\d00", text)
    assert "the tests went by patient (patient_id)" in text and "Evidence: regression." in text


def test_every_copy_of_a_leak_is_named(browser, tmp_path):
    records = [
        record | dict.fromkeys(("billed", "coded"), record["readmitted"])
        for record in patients.patients(1_000)
    ]
    file = write_csv(tmp_path / "in.csv", records)
    page = opened(browser, report(tmp_path / "page.html", file, "--target", "readmitted"))
    assert page.locator(".warning code").inner_text() == "--exclude billed --exclude coded"


def test_the_settings_on_the_page_make_the_same_page(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stays = patients.write_csv(tmp_path / "my stays.csv", 1_200)
    options = ("--target", "ward", "--positive", "north", "--target", "sex", "--alpha", 0.2)
    first = report(tmp_path / "first.html", stays, *options, "--include", "[ah]*", "--window", 900)
    settings, command = opened(browser, first).locator("pre").all_inner_texts()
    (tmp_path / "settings.toml").write_text(settings)
    assert stream_fs(*shlex.split(command)[1:]).code == 0
    assert (tmp_path / "report.html").read_text() == first.read_text()


def test_pages_of_records_that_differ_in_small_counts_are_the_same_to_the_byte(tmp_path):
    """Each kind of small count is varied: a cell, a value, an outcome class and two totals."""

    def page(small):
        groups = {
            ("negative", "lived"): 700 - small,
            ("negative", "died"): small,
            ("positive", "lived"): 30,
            ("positive", "died"): 90 - small,
            ("RAREVALUE", "lived"): small,
            ("negative", "RARECLASS"): small,
            ("negative", None): small,
        }
        lines = [
            json.dumps({"test": test, "fate": fate})
            for (test, fate), count in groups.items()
            for _ in range(count)
        ]
        np.random.default_rng(0).shuffle(lines)
        file, state = tmp_path / "ward.jsonl", tmp_path / f"state{small}"
        file.write_text("\n".join([*lines, *["{broken"] * small, ""]))
        assert stream_fs("run", file, "--target", "fate", "--state", state).code == 0
        return report(tmp_path / "page.html", "--state", state).read_text(encoding="utf-8")

    (html,) = {page(small) for small in (1, 4, 10)}
    assert "≤1.4%" in html and "about 820" in html and html.count("fewer than 11") == 2
    assert not re.search("rarevalue|rareclass", html, re.IGNORECASE)


@pytest.mark.parametrize(
    ("records", "said"),
    [
        ([{"x": i % 2, "y": i % 2} for i in range(7)], "too few records"),
        ([{"x": i % 2, "y": 0} for i in range(300)], "same outcome"),
        ([{"x": i % 2, "y": i // 2 % 2} for i in range(2_000)], "beyond chance"),
    ],
)
def test_a_page_with_no_features_says_why(records, said, browser, tmp_path):
    file = report(tmp_path / "page.html", write_csv(tmp_path / "in.csv", records), "--target", "y")
    page = opened(browser, file, PHONE)
    assert said in page.locator(".lead").inner_text()
    assert not re.search(r"\b7\b", page.locator("article").inner_text())


HOSTILE = {
    "heart_failure": "<img src=x onerror=alert(1)>",
    "discharged_to": "[bold red]a[/] :smile: $x^$ \"'&amp;",
    "diuretic": "\x1b[2J\x1b]0;b\x07\x9b1m\u202e",
    "ward": "</style></svg><script>alert(1)</script>",
    "readmitted": "</title><u>{{7*7}}",
}
VALUES = {"nursing": "<u>$\\frac$", "rehab": "\x1b[31m[link=x]", "yes": "</text><u>肺"}


def test_names_and_values_stay_text_in_the_page_and_the_terminal(browser, tmp_path):
    records = [
        {HOSTILE.get(name, name): VALUES.get(value, value) for name, value in record.items()}
        for record in patients.patients(1_500)
    ]
    file, state = write_csv(tmp_path / "<u>.csv", records), tmp_path / "state"
    source = (file, "--target", HOSTILE["readmitted"])
    spelled = r"\x1b[2J\x1b]0;b\x07\x9b1m\u202e"
    names = [spelled if "\x1b" in name else name for name in HOSTILE.values()]

    page = opened(browser, report(tmp_path / "page.html", *source), PHONE)
    assert page.locator("script, img, u, a").count() == 0
    assert all(name in page.locator("body").inner_text() for name in names)
    labels = page.locator("svg text").all_text_contents()
    assert {"<u>$\\frac$", r"\x1b[31m[link=x]", "</text><u>肺"} <= set(labels)

    results = [
        stream_fs("inspect", file),
        stream_fs("explain", *source),
        stream_fs("select", *source),
        stream_fs("explain", *source, "--json"),
        stream_fs("run", *source, "--state", state),
        stream_fs("status", "--state", state),
        stream_fs("select", file, "--target", HOSTILE["diuretic"] + "x"),
    ]
    assert all(name in result.out for name in names for result in results[:2])
    assert spelled in results[-1].err
    for result in results:
        assert (result.out + result.err).replace("\n", "").isprintable()

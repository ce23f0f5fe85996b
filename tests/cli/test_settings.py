"""Options from the command line, the environment and a file."""

import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
import typer.main

from stream_fs import SettingsError, Stream
from stream_fs.cli import settings_file
from stream_fs.cli.app import app
from stream_fs.cli.options import with_options
from stream_fs.model import units
from stream_fs.model.options import Option
from stream_fs.model.settings import Column, Reading, Search
from stream_fs.service import loop
from stream_fs.service.config import KafkaConfig, RunConfig
from tests.commands import stream_fs

RUN = typer.main.get_command(app).commands["run"]
MINIMAL = ("stays.csv", "--target", "y", "--state", "s")
EVERYTHING = {
    "state": "s",
    "target": ["y", "died early"],
    "positive": [1],
    "blank-is-no": ["y"],
    "exclude": ["a*", "b"],
    "include": ["*"],
    "kind": ["ward=category"],
    "categorical": True,
    "key": "id",
    "window": "90d",
    "time-column": "at",
    "patient": "who",
    "label-separator": "|",
    "no-header": True,
    "encoding": "cp1252",
    "sheet": 2,
    "selector": "g2-classic",
    "alpha": 0.01,
    "max-features": 4,
    "min-information": 0.002,
    "brokers": ["a:1", "b:2"],
    "security-protocol": "SASL_SSL",
    "sasl-mechanism": "PLAIN",
    "sasl-username": "me",
    "sasl-password-file": "secret",
    "ssl-cafile": "secret",
    "ssl-certfile": "secret",
    "ssl-keyfile": "secret",
    "ssl-password-file": "secret",
    "registry-file": "secret",
    "topic": ["t", "u"],
    "until-end": True,
    "name": "ward 7",
    "changes-topic": "c",
    "rejects-topic": "r",
    "reevaluations-topic": "e",
    "batch-size": 50,
    "batch-seconds": 0.5,
    "reevaluate-every": 1000,
    "reevaluator": ["su-msu"],
    "memory": "2GB",
    "accept-gap": True,
    "metrics-host": "localhost",
    "metrics-port": 1234,
    "log-format": "json",
    "log-level": "error",
}
SECRET = Path("secret")
EXPECTED = RunConfig(
    state=Path("s"),
    reading=Reading(
        targets=("y", "died early"),
        positive=("1",),
        blank_is_no=("y",),
        label_separator="|",
        key="id",
        window=timedelta(days=90),
        time_column="at",
        patient="who",
        include=("*",),
        exclude=("a*", "b"),
        columns={"ward": Column("category")},
        categorical=True,
    ),
    search=Search("g2-classic", 0.01, 4, 0.002),
    name="ward 7",
    no_header=True,
    kafka=KafkaConfig(("a:1", "b:2")),
    topics=("t", "u"),
    registry="hunter2",
    changes_topic="c",
    rejects_topic="r",
    reevaluations_topic="e",
    until_end=True,
    accept_gap=True,
    batch_size=50,
    batch_seconds=0.5,
    reevaluate_every=1000,
    reevaluators=("su-msu",),
    memory=2 << 30,
    metrics_host="localhost",
    metrics_port=1234,
)


@pytest.fixture
def configured(monkeypatch, tmp_path):
    """Calls `run`, and gives the settings that reach the service or else the failed result."""
    monkeypatch.chdir(tmp_path)
    SECRET.write_text("hunter2\n")
    reached = []
    monkeypatch.setattr(loop, "run", lambda config, **_: reached.append(config))

    def call(*arguments, toml=None):
        if toml is not None:
            Path("settings.toml").write_text(toml, encoding="utf-8")
            arguments += ("--config", "settings.toml")
        result = stream_fs("run", *arguments)
        return reached.pop() if result.code == 0 else result

    return call


@pytest.mark.parametrize("way", ["typed", "environment", "file"])
def test_every_option_can_come_by_every_way(way, configured, monkeypatch):
    arguments, lines = [], []
    for key, value in EVERYTHING.items():
        values = [str(item) for item in (value if isinstance(value, list) else [value])]
        if way == "typed":
            arguments += [f"--{key}"] if value is True else [f"--{key}={item}" for item in values]
        elif way == "environment":
            monkeypatch.setenv(f"STREAM_FS_{key.upper().replace('-', '_')}", ",".join(values))
        else:
            lines.append(f"{key} = {'true' if value is True else repr(value)}")
    kafka = KafkaConfig(
        ("a:1", "b:2"), "SASL_SSL", "PLAIN", "me", "hunter2", SECRET, SECRET, SECRET, "hunter2"
    )
    config = configured(*arguments, toml="\n".join(lines))
    assert vars(config) == vars(EXPECTED) | {"kafka": kafka}
    assert (config.reading.encoding, config.reading.sheet) == ("cp1252", "2")
    assert "hunter2" not in repr(config)


def test_that_leaves_out_only_options_that_contradict_the_rest():
    names = {option.name.replace("_", "-") for option in RUN.params}
    others = {"config", "files", "message-key", "registry", "workers", "ray-address"}
    assert names - EVERYTHING.keys() == others


def test_with_no_options_the_defaults_are_the_services(configured):
    assert configured(*MINIMAL) == RunConfig(Path("s"), Reading(("y",)), files=("stays.csv",))


def test_the_command_line_beats_the_environment_which_beats_the_file(configured, monkeypatch):
    toml = (
        'files = ["a.csv"]\ntarget = "y"\nstate = "s"\nbatch_size = 1\nmax-features = 1\nkey = "k"'
    )
    monkeypatch.setenv("STREAM_FS_BATCH_SIZE", "2")
    monkeypatch.setenv("STREAM_FS_MAX_FEATURES", "2")
    config = configured("--max-features", 3, toml=toml)
    assert (config.reading.key, config.batch_size, config.search.max_features) == ("k", 2, 3)
    assert config.files == ("a.csv",)


def test_exclusions_from_every_source_apply(configured, monkeypatch):
    toml = 'exclude = ["a", "b"]'
    assert configured(*MINIMAL, "--exclude", "c", toml=toml).reading.exclude == ("a", "b", "c")
    monkeypatch.setenv("STREAM_FS_EXCLUDE", "b, d")
    assert configured(*MINIMAL, toml=toml).reading.exclude == ("a", "b", "d")
    assert configured(*MINIMAL, "--exclude", "c", toml=toml).reading.exclude == tuple("abdc")


def test_a_secret_s_file_beats_the_environment(configured, monkeypatch):
    monkeypatch.setenv("STREAM_FS_REGISTRY", "http://127.0.0.1:1")
    assert configured(*MINIMAL).registry == "http://127.0.0.1:1"
    assert configured(*MINIMAL, "--registry-file", SECRET).registry == "hunter2"


def test_one_new_field_is_an_option_a_variable_and_a_dumped_key(monkeypatch):
    @dataclass(frozen=True)
    class Extended(Reading):
        patient_id: Annotated[str | None, Option("COL", "Identifies a patient.")] = None

    def run(reading: Extended):
        given.append(reading.patient_id)

    given, program = [], typer.Typer()
    for name in ("run", "other"):
        program.command(name)(with_options(run, configurable=True))
    program(["run", "--patient-id", "typed"], standalone_mode=False)
    monkeypatch.setenv("STREAM_FS_PATIENT_ID", "set")
    program(["run"], standalone_mode=False)
    assert given == ["typed", "set"]
    assert 'patient-id = "mrn"' in settings_file.dump(Extended(patient_id="mrn"), Search())


@pytest.mark.parametrize(
    ("typed", "keywords", "option", "keyword"),
    [
        (("--window", "3d"), {"window": timedelta(3)}, "needs --time-column", "needs time_column"),
        (("--max-features", 0), {"max_features": 0}, "--max-features must", "^max_features must"),
        (("--window", 1.5), {"window": 1.5}, "--window must", "^window must"),
        (("--memory", "lots"), {"memory": "lots"}, "--memory takes", "^memory takes"),
    ],
)
def test_errors_use_the_caller_s_names(typed, keywords, option, keyword, configured):
    assert option in configured(*MINIMAL, *typed).err
    with pytest.raises(SettingsError, match=keyword):
        Stream("y", **keywords)


def test_the_environment_can_name_the_file_and_hold_the_password(configured, monkeypatch):
    Path("ward.toml").write_text(
        '\ufeffsecurity-protocol = "SASL_SSL"\r\nsasl-mechanism = "PLAIN"\r\nsasl-username = "me"',
        encoding="utf-8",
    )
    monkeypatch.setenv("STREAM_FS_CONFIG", "ward.toml")
    monkeypatch.setenv("STREAM_FS_SASL_PASSWORD", "a, b")
    kafka = configured(*MINIMAL, "--brokers", "a:1, b:2").kafka
    assert (kafka.brokers, kafka.sasl_password) == (("a:1", "b:2"), "a, b")


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("batchsize = 5", "Did you mean batch-size"),
        ('sasl-password = "hunter2"', "STREAM_FS_SASL_PASSWORD"),
        ("alpha = ", "not valid TOML"),
        ("alpha = [0.1, 0.2]", "takes one alpha"),
        ("[window]\ndays = 3", "not a table"),
        ('window = "3 months"', "90d"),
        ('encoding = "hex"', "not a known encoding"),
        ('memory = "lots"', "512MB"),
        ('columns = ["age"]', "table of its own"),
        ('[columns.age]\ncuts = ["old"]', "must be numbers"),
        ("[columns.age]\ncuts = [2, 1]", "increasing"),
        ("[columns.age]\nalpha = 0.1", "above the first [columns] table"),
        ('[columns.labs.na]\nkind = "number"', "quote a column name"),
        ('kind = "ward"', "COL=KIND"),
        ('kind = "ward=colour"', "one of number"),
        ('batch-size = "many"', "batch-size"),
    ],
)
def test_a_bad_file_is_refused_with_the_way_out(toml, said, configured):
    result = configured(*MINIMAL, toml=toml)
    assert result.code == 2
    assert said in result.err
    assert "hunter2" not in result.err


def test_dumped_settings_read_back_the_same(configured):
    columns = {'a."b"': Column("number", (0.0, 1.5), missing=()), "y": Column(positive=("µ",))}
    reading = Reading(**vars(EXPECTED.reading) | {"columns": columns})
    toml = settings_file.dump(reading, EXPECTED.search, header=False)
    config = configured("stays.csv", "--state", "s", toml=toml)
    assert (config.reading, config.search, config.no_header) == (reading, EXPECTED.search, True)


@pytest.mark.parametrize("text", ["45s", "1.5s", "10m", "36h", "90d"])
def test_spans_go_there_and_back(text):
    assert units.spell(units.records_or_span(text)) == text


def test_the_manual_has_every_option_of_run_and_an_example_that_loads(configured):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`(--[a-z-]+)", page))
    assert {option.opts[0] for option in RUN.params} - documented == {"files"}

    config = configured(toml=re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert config.reading.columns["labs.creatinine"].cuts == (0.7, 1.3, 2.0)

"""The three ways to give a command its settings. Each returns the arguments to pass."""

import json


def _listed(value):
    return value if isinstance(value, list) else [value]


def as_options(settings, directory, monkeypatch):
    arguments = [str(file) for file in settings.get("files", ())]
    for name, value in settings.items():
        if name != "files":
            for item in _listed(value):
                arguments += [f"--{name}"] if item is True else [f"--{name}", str(item)]
    return arguments


def as_variables(settings, directory, monkeypatch):
    for name, value in settings.items():
        text = "true" if value is True else ",".join(map(str, _listed(value)))
        monkeypatch.setenv(f"STREAM_FS_{name.upper().replace('-', '_')}", text)
    return []


def as_file(settings, directory, monkeypatch):
    lines = [f"{name} = {json.dumps(value, default=str)}" for name, value in settings.items()]
    (directory / "settings.toml").write_text("\n".join(lines))
    return ["--config", str(directory / "settings.toml")]

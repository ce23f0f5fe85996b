"""The table of commands, with an example or two of each."""

from typing import Annotated, Any

import typer

from stream_fs import __version__
from stream_fs.cli import analysis, demo, streaming
from stream_fs.cli.options import with_options

app = typer.Typer(no_args_is_help=True, context_settings={"help_option_names": ["--help", "-h"]})

_COMMANDS: dict[str, dict[Any, list[str]]] = {
    "Try it": {demo.demo: ["", "--output demo.html"]},
    "Analyse a file or a state directory": {
        analysis.inspect: ["stays.csv", "--brokers localhost:9092 --topic stays"],
        analysis.select: [
            "stays.csv --target readmitted",
            "stays.csv --target readmitted --exclude 'case_*' --selector all",
        ],
        analysis.explain: ["stays.csv --target readmitted", "--state state --feature bnp"],
        analysis.report: ["stays.csv --target readmitted --output report.html", "--state state"],
    },
    "Stream": {
        streaming.run: [
            "stays.csv --target readmitted --state state",
            "--brokers localhost:9092 --topic stays --target readmitted --state state",
            "--config settings.toml",
        ],
        streaming.status: ["--state state", "--state state --json"],
        streaming.watch: ["--brokers localhost:9092"],
        streaming.produce: [
            "stays.csv --brokers localhost:9092 --topic stays",
            "--generated --rate 200 --brokers localhost:9092 --topic stays",
        ],
        streaming.backup: ["--state state --output state-copy"],
    },
}

for panel, commands in _COMMANDS.items():
    for command, examples in commands.items():
        lines = [f"stream-fs {command.__name__} {example}" for example in examples]
        epilog = "\n".join(["[bold]Examples[/bold]", *lines])
        function = with_options(command, configurable=command is not demo.demo)
        app.command(epilog=epilog, rich_help_panel=panel)(function)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"stream-fs {__version__}")
        raise typer.Exit


@app.callback(
    epilog="[bold]Exit codes[/bold]: 0 done, 1 unexpected failure, 2 bad options or settings, "
    "3 bad input, 4 state directory, 5 Kafka, 130 interrupted."
)
def _stream_fs(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Keep an outcome's causal key features current over a stream of patient records."""

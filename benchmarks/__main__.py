"""`python -m benchmarks [NAME...]` runs benchmarks and rewrites their sections of the docs."""

import re
import sys
import warnings
from importlib import import_module
from pathlib import Path

NAMES = ("hospital", "accuracy", "stability", "prediction", "batches", "commands")
NAMES += ("kafka", "restart", "reevaluators", "scaling", "cluster", "soak")
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def main(names):
    warnings.filterwarnings("ignore", "Suspected leak")
    for name in names or NAMES:
        section = import_module(f"benchmarks.{name}").run().strip()
        print(section, end="\n\n", flush=True)
        begin, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
        head, *tail = re.split(f"{begin}.*{end}", PAGE.read_text(encoding="utf-8"), flags=re.S)
        if tail:
            PAGE.write_text(f"{head}{begin}\n{section}\n{end}{tail[0]}", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])

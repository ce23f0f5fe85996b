"""Runs R peers, each from its own conda-forge environment, which is made on first use."""

import os
import subprocess
import tempfile
from pathlib import Path

PEERS = Path(os.environ.get("STREAM_FS_PEERS", ".cache/peers")).absolute()


def rscript(peer, script, *args):
    """What `script` prints. `peer` is bnlearn, glmnet or praznik; data.table is there too."""
    program = PEERS / peer / "bin" / "Rscript"
    if not program.exists():
        create = ["micromamba", "create", "-qyp", PEERS / peer, "-c", "conda-forge"]
        subprocess.run([*create, f"r-{peer}", "r-data.table"], check=True)
    with tempfile.NamedTemporaryFile("w", suffix=".R") as file:
        file.write(script)
        file.flush()
        command = [program, file.name, *map(str, args)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

"""bnlearn's `learn.mb` with `inter.iamb`, on the very records that we are given."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.r import rscript

_SCRIPT = """
suppressMessages(library(bnlearn))
args <- commandArgs(TRUE)
width <- as.integer(args[2])
cells <- matrix(as.integer(readBin(args[1], "raw", file.size(args[1]))), ncol = width)
records <- as.data.frame(lapply(seq_len(width), function(i) factor(cells[, i])))
names(records) <- paste0("v", seq_len(width) - 1)
rm(cells)
for (job in strsplit(readLines(args[3]), " ")) {
  rows <- as.integer(job[2])
  part <- if (rows < nrow(records)) droplevels(records[seq_len(rows), ]) else records
  part <- part[sapply(part, nlevels) > 1]
  node <- paste0("v", job[1])
  found <- character(0)
  if (rows > 100000) invisible(gc())
  began <- Sys.time()
  if (node %in% names(part))
    found <- learn.mb(part, node, method = "inter.iamb", test = "mi", alpha = as.numeric(args[4]))
  cat(as.numeric(Sys.time() - began, units = "secs"), substring(found, 2), "\\n")
}
"""


class Blanket(NamedTuple):
    seconds: float
    """For `learn.mb` alone, with the records already in memory as factors."""
    features: set[int]


def blankets(records, jobs, alpha=0.05):
    """A blanket for each job: an outcome's column, and how many of the first records to use."""
    with tempfile.TemporaryDirectory() as folder:
        cells, listed = Path(folder, "cells"), Path(folder, "jobs")
        cells.write_bytes(records.astype(np.uint8).tobytes(order="F"))
        listed.write_text("".join(f"{outcome} {rows}\n" for outcome, rows in jobs))
        printed = rscript("bnlearn", _SCRIPT, cells, records.shape[1], listed, alpha)
    lines = (line.split() for line in printed.splitlines())
    return [Blanket(float(seconds), set(map(int, found))) for seconds, *found in lines]

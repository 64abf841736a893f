"""Try every limit in a fresh process under caps on memory and time, and time its refusal.

    python -m benchmarks.limits [--only WORD ...]

The trials are the rows of limits.txt. Each must exit with status 2 and the message given there.
"""

import argparse
import os
import resource
import shlex
from pathlib import Path
from typing import NamedTuple

from benchmarks.cost import attempt, measure
from causalstory.files.scratch import Scratch

MOST_BYTES, MOST_CPU_SECONDS = 4 << 30, 150
ROOT = Path(__file__).parents[1]
HEADINGS = "| What | Limit | Tried with | CPU s | Peak MB |\n|---|---|---|---|---|"
CALL = """import sys, causalstory as cs
from benchmarks import limits_calls as calls
try: {}
except cs.CausalStoryError as error: print(error, file=sys.stderr); sys.exit(2)"""


class Trial(NamedTuple):
    section: str
    what: str
    limit: str
    tried: str
    command: str
    message: str

    def arguments(self):
        if self.command.startswith(("cs.", "calls.")):
            return ["-c", CALL.format(self.command)]
        return ["-m", "causalstory", *shlex.split(self.command)]


def trials():
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines():
        if line.startswith("## "):
            section = line
        elif line and not line.startswith("#"):
            yield Trial(section, *line.split(" | "))


def cap(trial):
    most_bytes = 1 << 30 if "1 GB cap" in trial.tried else MOST_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


def is_refused(trial, folder):
    """Run the trial and print its row."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    cost = attempt(*trial.arguments(), cwd=folder, env=environment, preexec_fn=lambda: cap(trial))
    figures = f"{cost.cpu_seconds:.1f} | {cost.peak_megabytes:,.0f}"
    print(f"| {trial.what} | {trial.limit} | {trial.tried} | {figures} |", flush=True)
    if cost.status == 2 and trial.message in cost.messages and "Traceback" not in cost.messages:
        return True
    print(f"NOT REFUSED AS EXPECTED: status {cost.status}, {cost.messages[-300:]!r}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD")
    words = parser.parse_args().only
    chosen = [trial for trial in trials() if any(word in " ".join(trial) for word in words)]
    section, n_refused = None, 0
    with Scratch() as folder:
        measure("-m", "benchmarks.limits_inputs", folder, *(trial.command for trial in chosen))
        for trial in chosen:
            if trial.section != section:
                section = trial.section
                print(f"\n{section}\n\n{HEADINGS}")
            n_refused += is_refused(trial, folder)
    print(f"\n{n_refused} of {len(chosen)} were refused as expected.")
    raise SystemExit(n_refused < len(chosen))


if __name__ == "__main__":
    main()

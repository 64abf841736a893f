"""Read and type a table of 200 patients and 10,000 columns, beside pandas.

python -m benchmarks.limits_columns
"""

import time

import numpy as np
import pandas as pd

from causalstory.files.scratch import Scratch
from causalstory.records.wide import read_wide

N_ROWS, N_COLUMNS = 200, 10_000
rng = np.random.default_rng(0)
KINDS = (
    lambda: rng.integers(2, size=N_ROWS),
    lambda: rng.normal(size=N_ROWS).round(2),
    lambda: rng.choice(["yes", "no"], N_ROWS),
    lambda: rng.choice(["0/0", "0/1", "1/1"], N_ROWS),
)


def main():
    columns = [[f"v{n}", *map(str, KINDS[n % len(KINDS)]().tolist())] for n in range(N_COLUMNS)]
    with Scratch() as folder:
        path = folder / "wide.csv"
        path.write_text("".join(",".join(row) + "\n" for row in zip(*columns, strict=True)))
        for read in (read_wide, pd.read_csv):
            started = time.process_time()
            read(path)
            print(f"{read.__name__}: {time.process_time() - started:.1f} CPU seconds")


if __name__ == "__main__":
    main()

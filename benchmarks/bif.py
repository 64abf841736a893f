"""Reading and writing BIF beside pgmpy: `python -m benchmarks.bif`. Times are CPU seconds."""

import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from causalstory.engine.network import CausalNetwork
from causalstory.files.reading import read_text


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def main():
    folder = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models"
    pgmpy, to_import = timed(import_module, "pgmpy.readwrite")
    print(f"Importing pgmpy: {to_import:.2f}")
    for name in ("alarm", "pathfinder"):
        text = read_text(folder / f"{name}.bif.gz")
        network, read = timed(CausalNetwork.from_bif, text)
        _, write = timed(network.to_bif)
        model, peer_read = timed(lambda bif: pgmpy.BIFReader(string=bif).get_model(), text)
        _, peer_write = timed(lambda each: str(pgmpy.BIFWriter(each)), model)
        print(f"{name}: read {read:.3f}, pgmpy {peer_read:.3f}", end="; ")
        print(f"write {write:.3f}, pgmpy {peer_write:.3f}")


if __name__ == "__main__":
    main()

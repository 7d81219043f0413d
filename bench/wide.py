"""Times each door of runfacts on seeded traffic, checks the answers, and prints Markdown tables.

It needs Linux, pyarrow and the packages in tests/interop/requirements.txt.
"""

import argparse
import gc
import sys
import tempfile
import time
from pathlib import Path

from cases import corpus, doors, shapes, stores
from measure import Bench, markdown

CASES = {
    case.__name__: case
    for case in [
        *(doors.spans, doors.events, doors.single, corpus.dialects),
        *(shapes.tenants, shapes.names, shapes.long_run, shapes.long_task, shapes.late, shapes.busy),
        *(stores.small, stores.large, stores.idle),
    ]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of runfacts")
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the inputs")
    parser.add_argument("--worst", type=int, default=3, help="how many of the dearest calls of each kind to show")
    fixtures = Path(__file__).parents[1] / "tests/fixtures/corpus"
    parser.add_argument("--corpus", type=Path, default=fixtures, help="a folder of recorded requests")
    args = parser.parse_args()
    if unknown := [name for name in args.cases if name not in CASES]:
        parser.error(f"there is no case named {unknown[0]}")

    # With millions of records in memory, its pauses would count as the server's.
    gc.disable()
    binary, tables = args.binary.resolve(), {}
    try:
        for name in args.cases or CASES:
            began = time.monotonic()
            with tempfile.TemporaryDirectory() as scratch:
                bench = Bench(binary, Path(scratch), args.corpus, args.seed, args.scale, args.worst, tables)
                CASES[name](bench)
            gc.collect()
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    finally:
        print("\n\n".join(markdown(header, rows) for header, rows in tables.items()))


if __name__ == "__main__":
    main()

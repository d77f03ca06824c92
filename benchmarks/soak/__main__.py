"""Runs the soak at any size. Exits with 1 at a wrong answer, a hang or a leak."""

import argparse

from benchmarks.soak.run import soak

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    for name, default in {"clients": 8, "calls": 2000, "kills": 20, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    print(soak(**vars(parser.parse_args())))

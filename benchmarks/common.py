"""What the benchmarks share: the yardsticks, and a way to measure a call."""

import argparse
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from threadpoolctl import threadpool_limits

SHARED = Path(os.environ.get("FACTOR_NB_SHARED", Path(__file__).parents[2] / "shared"))


def yardstick(name):
    """A module of the shared folder's yardsticks or reference programs."""
    if not (SHARED / "yardstick").is_dir():
        sys.exit(
            f"The benchmarks need the shared yardsticks, which are not in {SHARED}. Set FACTOR_NB_SHARED."
        )
    sys.path += [str(SHARED / "yardstick"), str(SHARED / "sketches")]
    return import_module(name)


def _resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call, repeats=1):
    """The result of `call()`, its CPU and wall seconds (the least of the repeats), and the MiB that it added
    to the process at its peak. It needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times = _resident("VmRSS"), []
    for _ in range(repeats):
        result, cpu, wall = None, time.process_time(), time.perf_counter()
        result = call()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return result, *map(min, zip(*times)), _resident("VmHWM") - before


def _with_one_thread(job, arguments):
    with threadpool_limits(1):
        return job(*arguments)


def alone(job, *arguments):
    """`job(*arguments)` in a new process, whose libraries have one thread each."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_one_thread, job, arguments).result()


def show(title, table, numbers=".3f"):
    print(f"\n{title}\n\n{table.to_markdown(floatfmt=numbers)}", flush=True)


def run_parts(parts, description, **options):
    """Run the functions named on the command line, or all. Each option is a list of integers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    for name, default in options.items():
        parser.add_argument(f"--{name}", nargs="+", type=int, default=default)
    arguments, by_name = vars(parser.parse_args()), {part.__name__: part for part in parts}
    for name in arguments.pop("parts") or by_name:
        by_name[name](**arguments)

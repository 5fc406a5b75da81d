"""What the benchmarks share: ways to measure a call, and to run and show their parts."""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from multiprocessing import get_context
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.studies import REAL_DATA


def on_real_data(part):
    """A part that is skipped, saying so, where the real studies are absent."""

    @wraps(part)
    def skipped(**_):
        print(f"\nSkipped {part.__name__}: no real studies in {REAL_DATA}. Set FACTOR_NB_SHARED.")

    return part if REAL_DATA.is_dir() else skipped


def resident(field):
    """This process's MiB now ("VmRSS") or at its peak ("VmHWM")."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call, repeats=1):
    """The result of `call()`, its CPU and wall seconds (the least of the repeats), and the MiB that it added
    to the process at its peak. It needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times = resident("VmRSS"), []
    for _ in range(repeats):
        result, cpu, wall = None, time.process_time(), time.perf_counter()
        result = call()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return result, *map(min, zip(*times)), resident("VmHWM") - before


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

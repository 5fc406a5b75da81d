"""What the benchmarks share: the yardsticks, and a way to measure a call."""

import os
import re
import sys
import time
from importlib import import_module
from pathlib import Path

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


def show(title, table):
    print(
        f"\n{title}\n\n{table.to_markdown(floatfmt='.3f' if table.attrs.get('scores') else '.3g')}",
        flush=True,
    )

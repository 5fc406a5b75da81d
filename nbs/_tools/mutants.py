"""Spoils each shown function in several ways, and expects its own notebook to fail.

Takes notebooks or folders; with none, every chapter that derives a numbered equation. A notebook runs in a
process of its own, which forks before each shown cell to try that cell's mutants. Pictures are skipped.

Most checks are so small that compiling would be nearly all their cost, so the notebook's own kernels run as
plain Python where that is quicker. Python raises errors that numba does not, such as an index out of range:
a mutant that ends so is tried again, compiled.
"""

import ast
import importlib
import json
import multiprocessing
import os
import resource
import signal
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType

NBS = Path(__file__).parents[1]
PER_FUNCTION = 5
REQUIRED_SHARE = 0.9
PASSED, FAILED, UNDECIDED = range(3)
LIBRARIES = "factor_nb.core.kernel matplotlib.pyplot pandas scipy.stats sklearn.base".split()
PAIRS = [(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.Eq, ast.NotEq)]
OPPOSITE = dict(PAIRS) | {second: first for first, second in PAIRS}
OTHER_CALL = {
    "min": "max",
    "max": "min",
    "minimum": "maximum",
    "maximum": "minimum",
    "sum": "mean",
    "mean": "sum",
}


def arithmetic(node):
    """The nodes that compute. Spoiling an index, a message or a signature would test no rule."""
    yield node
    for field, value in ast.iter_fields(node):
        signature = isinstance(node, ast.FunctionDef) and field != "body"
        if not (signature or field in ("slice", "annotation")):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and not isinstance(child, ast.Raise | ast.JoinedStr):
                    yield from arithmetic(child)


def is_guard(node):
    """Whether this adds or multiplies by a tiny constant. `x + 1e-9` and `x - 1e-9` are the same rule."""
    sides = [node.left, node.right] if isinstance(node, ast.BinOp) else []
    return any(
        isinstance(side, ast.Constant) and type(side.value) is float and 0 < side.value <= 1e-6
        for side in sides
    )


def changes(function):
    """Each way to spoil a function: the node to quote, the node to change, its field, and the new value."""
    for node in arithmetic(function):
        if is_guard(node):
            continue
        match node:
            case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in OPPOSITE:
                yield node, node, "op", OPPOSITE[type(op)]()
            case ast.Compare(ops=[op]) if type(op) in OPPOSITE:
                yield node, node, "ops", [OPPOSITE[type(op)]()]
            case ast.UnaryOp(op=ast.USub(), operand=operand) if not isinstance(operand, ast.Constant):
                yield node, node, "op", ast.UAdd()
            case ast.Call(func=ast.Name(id=name)) if name in ("min", "max"):
                yield node, node.func, "id", OTHER_CALL[name]
            case ast.Call(func=ast.Attribute(attr=name)) if name in OTHER_CALL:
                yield node, node.func, "attr", OTHER_CALL[name]
        match node:
            case ast.BinOp(right=ast.Constant(value=int() | float() as value)) if abs(value) >= 0.01:
                yield node, node.right, "value", 2 * value
            case ast.BinOp(left=ast.Constant(value=int() | float() as value)) if abs(value) >= 0.01:
                yield node, node.left, "value", 2 * value


def mutants(tree):
    """Spoils the cell's tree in place, one way at a time, and yields the function's name and the change."""
    methods = [node for kind in tree.body if isinstance(kind, ast.ClassDef) for node in kind.body]
    for function in (node for node in tree.body + methods if isinstance(node, ast.FunctionDef)):
        emptied = ast.copy_location(ast.Pass(), function)
        ways = list(changes(function)) or [(function, function, "body", [emptied])]
        for i in sorted({(2 * k + 1) * len(ways) // (2 * PER_FUNCTION) for k in range(PER_FUNCTION)}):
            quoted, node, field, value = ways[i]
            before, original = ast.unparse(quoted), getattr(node, field)
            setattr(node, field, value)
            yield function.name, "emptied" if node is function else f"{before}  ->  {ast.unparse(quoted)}"
            setattr(node, field, original)


def names(tree, context):
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def needed_cells(notebook):
    """Each cell's tree and whether it is shown, without the pictures that check nothing and feed no check."""
    kept, wanted = [], set()
    for cell in reversed(json.loads(notebook.read_bytes())["cells"]):
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and "#| eval: false" not in source:
            tree = ast.parse(source)
            picture = "#| fig-alt" in source or "slider(" in source or "image/png" in str(cell["outputs"])
            if not picture or "assert" in source or "#| export" in source or names(tree, ast.Store) & wanted:
                kept.append((tree, source.startswith("#| exports")))
                wanted |= names(tree, ast.Load) - names(tree, ast.Store)
    return kept[::-1]


def run(cells, namespace=None):
    if namespace is None:
        sys.modules["__main__"] = ModuleType("__main__")
        namespace = vars(sys.modules["__main__"])
    for tree, _ in cells:
        exec(compile(tree, "<cell>", "exec"), namespace)
    return namespace


class Kernels:
    """Stands in for the package's compiler, so that a notebook's own kernels can be left as they are."""

    def __init__(self):
        module = sys.modules["factor_nb.core.kernel"]
        self.compile, module._compile = module._compile, self
        self.plain, self.seen = False, set()

    def __call__(self, function, **options):
        if function.__module__ == "__main__":
            self.seen.add(function.__name__)
            if self.plain:
                return function
        return self.compile(function, **options)

    def outcome(self, cells, namespace, seconds, plain):
        """How the cells end, in a copy of this process, and the CPU time that they took."""
        if child := os.fork():
            _, status, usage = os.wait4(child, 0)
            return {0: PASSED, 2: UNDECIDED}.get(os.waitstatus_to_exitcode(status), FAILED), usage.ru_utime
        status, self.plain = FAILED, plain
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time: a busy machine must fail no mutant
            signal.alarm(3600)  # a deadlock takes none
            run(cells, namespace)
            status = PASSED
        except Exception as error:
            if plain and traceback.extract_tb(error.__traceback__)[-1].name in self.seen:
                status = UNDECIDED
        finally:
            os._exit(status)


def judge(notebook):
    """Each mutant's function, its change, and whether the notebook failed. None if it fails unspoilt."""
    os.chdir(notebook.parent)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cells, kernels, start = needed_cells(notebook), Kernels(), time.process_time()
    try:
        run(cells)  # loads what the notebook needs, once for all its mutants
    except Exception:
        return None
    # Were the unspoilt cells to fail after a fork, every mutant would seem caught.
    first_run = time.process_time() - start
    for plain in (True, False) if kernels.seen else (False,):
        status, seconds = kernels.outcome(cells, None, first_run if plain else 600, plain)
        if status == PASSED:
            break
    else:
        return None
    kernels.plain, namespace, results = plain, run([]), []
    for i, (tree, shown) in enumerate(cells[: max(i + 1 for i, cell in enumerate(cells) if cell[1])]):
        for mutant in mutants(tree) if shown else ():
            status, _ = kernels.outcome(cells[i:], namespace, 10 + 5 * seconds, plain)
            if status == UNDECIDED:
                status, _ = kernels.outcome(cells, None, 10 + 5 * first_run, plain=False)
            results.append((*mutant, status != PASSED))
        run([cells[i]], namespace)
    return results


def report(notebooks):
    """Prints the mutants that survive. Returns whether enough fail, and one at least for each function."""
    caught, sound = [], True
    for library in LIBRARIES:
        importlib.import_module(library)
    jobs = int(os.environ.get("JOBS", os.cpu_count()))
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        for notebook, results in zip(notebooks, pool.imap(judge, notebooks)):
            if results is None:
                print(f"{os.path.relpath(notebook)}: fails with nothing spoilt", flush=True)
                sound = False
                continue
            failed = [name for name, _, fails in results if fails]
            print(f"{os.path.relpath(notebook)}: {len(failed)} of {len(results)} fail", flush=True)
            for name, change, fails in results:
                if not fails:
                    print(f"    {name}{'' if name in failed else ' (none fails)'}: {change}", flush=True)
            caught += [fails for *_, fails in results]
            sound &= set(failed) == {name for name, *_ in results}
    print(f"In all, {sum(caught)} of {len(caught)} fail.")
    return sound and sum(caught) >= REQUIRED_SHARE * len(caught) > 0


def chapters(folder):
    found = sorted(path for path in folder.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
    return [path for path in found if all(mark in path.read_bytes() for mark in (b"{#eq-", b"#| exports"))]


if __name__ == "__main__":
    os.environ.update(MPLBACKEND="agg", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.environ["DASK_SCHEDULER"] = "synchronous"  # a pool of threads does not survive a fork
    given = [Path(name).resolve() for name in sys.argv[1:]] or [NBS]
    sys.exit(not report([page for path in given for page in (chapters(path) if path.is_dir() else [path])]))

"""One process for each contender, so that none inherits another's threads or floating-point flags."""

import ctypes
import importlib
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from .cases import Case, Result
from .contenders import KRED, Contender
from .grid_cases import Job
from .reference import KRED_TOLERANCE, Reference
from .search import Run, fastest_form, seconds_per_call

P = ParamSpec("P")
T = TypeVar("T")

CPUS = sorted(os.sched_getaffinity(0))


class Prepared(NamedTuple):
    form: str
    result: Result


class Session:
    """The worker's side: a contender's module, and the run that it is ready to time."""

    _run: Run
    _runs: dict[str, Run]

    def __init__(self, contender: Contender) -> None:
        self._contender = contender
        self._module = importlib.import_module(f"{__package__}.contenders.{contender.module}")
        self._forms = getattr(self._module, contender.forms)
        # A GPU's results stay there while they are timed.
        self._fetch: Callable[[Any], Result] = getattr(self._module, "fetch", lambda result: result)

    def prepare_fastest(self, case: Case | Job, known_form: str | None = None) -> Prepared:
        forms = list(self._forms(case))
        known = [form for form in forms if form.label == known_form]
        form, self._run = fastest_form(known or forms, self._contender.final_rounds)
        return Prepared(form.label, self._fetch(self._run()))

    def prepare_all(self, case: Case | Job) -> list[Prepared]:
        """Make a run of every form, so that they can take turns in one process."""
        self._runs = {form.label: form.build() for form in self._forms(case)}
        return [Prepared(label, self._fetch(run())) for label, run in self._runs.items()]

    def prepare(self, builder: str, case: Case) -> Result:
        """Make a run with the module's function of that name, and return its result."""
        build: Callable[[Case], Run] = getattr(self._module, builder)
        self._run = build(case)
        return self._run()

    def first_call(self, case: Case) -> tuple[float, Result]:
        if case.gradients and self._contender == KRED:
            # No library is charged for an import.
            importlib.import_module(f"{__package__}.contenders.autograd")
        start = time.perf_counter()
        result = self.prepare("kernel_run", case)
        return time.perf_counter() - start, result

    def time_once(self, builder: str, *arguments: Any) -> tuple[float, Result]:
        """Make a run with the module's function of that name, and time its first call."""
        self._run = getattr(self._module, builder)(*arguments)
        start = time.perf_counter()
        result = self._run()
        return time.perf_counter() - start, result

    def seconds(self, calls: int = 1) -> float:
        return seconds_per_call(self._run, calls)

    def seconds_of(self, form: str) -> float:
        return seconds_per_call(self._runs[form])

    def result(self) -> Result:
        return self._run()

    def seconds_beside_torch(self, rows: int, calls: int) -> list[float]:
        """The time of a torch layer on `rows` rows, of the run, and of the two in turns."""
        # Imported here, so that the other measurements run without torch.
        from .contenders.autograd import dense_layer

        layer = dense_layer(rows)
        steps = layer, self._run, lambda: (layer(), self._run())
        return best_in_turns([partial(seconds_per_call, step, calls) for step in steps], rounds=5, seconds=2)

    def added_memory(self, case: Case) -> tuple[int, Result]:
        self._run = self._module.kernel_run(case)
        return self.memory_of_run()

    def memory_of_run(self) -> tuple[int, Result]:
        """By how many bytes one call raises the peak of resident memory, and its result, which counts."""

        def status(key: str) -> int:
            lines = Path("/proc/self/status").read_text().splitlines()
            return next(1024 * int(line.split()[1]) for line in lines if line.startswith(key))

        # Free heap pages go back to the system, or the call could reuse them unseen.
        ctypes.CDLL(None).malloc_trim(0)
        # Writing 5 resets the peak to the present size.
        Path("/proc/self/clear_refs").write_text("5")
        before = status("VmRSS")
        result = self._run()
        return max(0, status("VmHWM") - before), result


_session: Session


def _start(contender: Contender, cpus: Sequence[int], environment: dict[str, str]) -> None:
    global _session
    # XLA has no setting for its thread count: it reads the affinity mask.
    os.sched_setaffinity(0, cpus)
    os.environ.update(environment)
    _session = Session(contender)


def _dispatch(method: Callable[..., T], args: Sequence[Any], kwargs: Mapping[str, Any]) -> T:
    return method(_session, *args, **kwargs)


class Worker:
    """The driver's side: calls `Session` methods in the contender's process."""

    def __init__(self, contender: Contender, pool: ProcessPoolExecutor) -> None:
        self.contender = contender
        self._pool = pool

    def submit(
        self, method: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        return self._pool.submit(_dispatch, method, args, kwargs)

    def call(self, method: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self.submit(method, *args, **kwargs).result()

    def check(self, reference: Reference, result: Result) -> float:
        if self.contender.name == KRED.name:
            return reference.check(result, KRED_TOLERANCE[reference.case.dtype], self.contender.title)
        return reference.check_peer(result, self.contender.title)


@contextmanager
def start_worker(contender: Contender, cpus: Sequence[int] = CPUS[-1:]) -> Iterator[Worker]:
    """A process with one thread for each of `cpus`, and an empty kred cache of its own."""
    with tempfile.TemporaryDirectory(prefix="kred-bench-") as cache:
        environment = {**contender.environment, "KRED_CACHE_DIR": cache, "KRED_NUM_THREADS": str(len(cpus))}
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, _start, (contender, cpus, environment)) as pool:
            yield Worker(contender, pool)


@contextmanager
def start_workers(contenders: Sequence[Contender]) -> Iterator[list[Worker]]:
    with ExitStack() as stack:
        yield [stack.enter_context(start_worker(contender)) for contender in contenders]


def best_in_turns(timers: Sequence[Callable[[], float]], rounds: int, seconds: float) -> list[float]:
    """The least time of each timer, over at least `rounds` rounds and `seconds` seconds.

    Taking turns lets a slow spell of the machine hit every timer alike.
    """
    best = [float("inf")] * len(timers)
    end = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < end:
        best = [min(least, timer()) for least, timer in zip(best, timers, strict=True)]
        rounds -= 1
    return best

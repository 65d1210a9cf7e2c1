"""Runs many trials at once, and knows when to stop."""

import random
import threading
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool

from ddr_middleware.measure._errors import EvalError, ProviderError, is_misconfigured, summary
from ddr_middleware.measure._eval.journal import Journal
from ddr_middleware.measure._eval.trial import Key, Trial

MAX_ERRORS_IN_A_ROW = 8
GRACE_SECONDS = 5.0

Progress = Callable[[int, int], object]
_Run = Callable[[Key], tuple[Trial, BaseException | None]]


def schedule(task_ids: Sequence[str], arms: Sequence[str], repeat: int) -> list[Key]:
    """Keep a task's arms together, in a shuffled order, so that a server's drift favours none."""
    shuffled = random.Random(0).sample
    return [
        Key(task, arm, number)
        for number in range(1, repeat + 1)
        for task in task_ids
        for arm in shuffled(arms, len(arms))
    ]


class Runner:
    """Makes the runs that a journal lacks, and keeps their trials in it.

    Runs that ended in an error last time go last and are expected to fail again, so that a few
    tasks that always fail cannot hold up the others, or the report.
    """

    def __init__(
        self, keys: Sequence[Key], journal: Journal | None, progress: Progress | None
    ) -> None:
        earlier = journal.trials if journal else []
        stored = {trial.key: trial for trial in earlier if trial.outcome}
        self._retries = {trial.key for trial in earlier} - stored.keys()
        self._served_before = {name for trial in stored.values() for name in trial.served_by}
        self._trials = {key: stored[key] for key in keys if key in stored}
        self.resumed = len(self._trials)
        self._keys, self._journal = keys, journal
        self._progress = progress or (lambda done, total: None)
        self._lock = threading.Lock()
        self._stop: BaseException | None = None
        self._errors_in_a_row = 0
        self._has_worked = False

    def run_all(self, run: _Run, concurrency: int) -> list[Trial]:
        """The trial of each key, old or new."""
        self._progress(self.resumed, len(self._keys))
        missing = [key for key in self._keys if key not in self._trials]
        missing.sort(key=lambda key: key in self._retries)
        # This pool's threads are daemons, so a request that hangs cannot hold up Ctrl-C.
        with ThreadPool(min(concurrency, len(self._keys))) as pool:
            runs = pool.map_async(partial(self._work, run), missing, chunksize=1)
            try:
                while not (runs.ready() or self._stop):
                    runs.wait(0.1)
            except KeyboardInterrupt as interrupt:
                self._stop = interrupt
            if self._stop:
                runs.wait(GRACE_SECONDS)  # The runs under way are paid for, so they get a moment.
                raise self._stop
        trials = [self._trials[key] for key in self._keys]
        if all(trial.error for trial in trials):
            raise EvalError(f"every run ended in an error, such as {trials[0].error}")
        return trials

    def _work(self, run: _Run, key: Key) -> None:
        if self._stop:
            return
        try:
            trial, error = run(key)
            with self._lock:
                self._keep(trial)
                if error is None:
                    self._has_worked, self._errors_in_a_row = True, 0
                else:
                    self._raise_if_hopeless(trial, error)
        except BaseException as stop:
            self._stop = self._stop or stop

    def _keep(self, trial: Trial) -> None:
        if self._journal:
            # An alias may have moved, or a local server may have loaded another model since.
            if self._served_before and trial.served_by:
                if self._served_before.isdisjoint(trial.served_by):
                    raise EvalError(
                        f"{self._journal.path} holds answers from {min(self._served_before)}, but "
                        f"the server now answers as {trial.served_by[0]}; name another results file"
                    )
                self._served_before = set()
            self._journal.add(trial)
        self._trials[trial.key] = trial
        self._progress(len(self._trials), len(self._keys))

    def _raise_if_hopeless(self, trial: Trial, error: BaseException) -> None:
        self._errors_in_a_row += trial.key not in self._retries
        persistent = self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW
        if trial.error_source == "agent":
            if persistent:
                raise EvalError(f"the agent keeps raising {summary(error)}") from error
        elif persistent or (not self._has_worked and is_misconfigured(error)):
            raise ProviderError(f"the model cannot be used: {summary(error)}") from error

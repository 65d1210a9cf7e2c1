"""Run many trials at once, and know when to stop."""

import random
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from contextlib import suppress

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
)

from ddr_middleware.measure._errors import EvalError, ProviderError, classify, summary
from ddr_middleware.measure._eval.journal import Journal
from ddr_middleware.measure._eval.trial import Key, Trial

MAX_ERRORS_IN_A_ROW = 8
GRACE_SECONDS = 5.0

# A wrong address, key, account or model name, which no other task would get past.
_MISCONFIGURED = (
    ModelConnectionError,
    ModelAuthenticationError,
    ModelPermissionDeniedError,
    ModelNotFoundError,
)

Progress = Callable[[int, int], object]
_Result = tuple[Trial, BaseException | None]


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
    """Hands the runs that a journal lacks to worker threads, and keeps their trials in it.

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
        self._running: set[Future[_Result]] = set()
        self._errors_in_a_row = 0
        self._has_worked = False

    def run_all(self, run: Callable[[Key], _Result], concurrency: int) -> list[Trial]:
        """Give the trial of each key, old or new."""
        self._progress(self.resumed, len(self._keys))
        missing = (key for key in self._keys if key not in self._trials)
        try:
            for key in sorted(missing, key=lambda key: key in self._retries):
                self._collect(leave=concurrency - 1)
                self._running.add(_started(run, key))
            self._collect(leave=0)
        except (KeyboardInterrupt, EvalError):
            with suppress(TimeoutError):  # The runs under way are paid for, so they get a moment.
                for ended in as_completed(self._running, GRACE_SECONDS):
                    if not ended.exception():
                        self._keep(ended.result()[0])
            raise
        trials = [self._trials[key] for key in self._keys]
        if all(trial.error for trial in trials):
            raise EvalError(f"every run ended in an error, such as {trials[0].error}")
        return trials

    def _collect(self, leave: int) -> None:
        while len(self._running) > leave:
            # On Windows, Ctrl-C does not end an endless wait.
            for ended in wait(self._running, timeout=1, return_when=FIRST_COMPLETED).done:
                self._running.remove(ended)
                trial, error = ended.result()
                self._keep(trial)
                if error is None:
                    self._has_worked, self._errors_in_a_row = True, 0
                else:
                    self._stop_if_hopeless(trial, error)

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

    def _stop_if_hopeless(self, trial: Trial, error: BaseException) -> None:
        self._errors_in_a_row += trial.key not in self._retries
        persistent = self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW
        if trial.error_source == "agent":
            if persistent:
                raise EvalError(f"the agent keeps raising {summary(error)}") from error
        elif persistent or (not self._has_worked and issubclass(classify(error), _MISCONFIGURED)):
            raise ProviderError(f"the model cannot be used: {summary(error)}") from error


def _started(run: Callable[[Key], _Result], key: Key) -> Future[_Result]:
    """Run in a daemon, unlike an executor's, so that a request that hangs cannot hold up Ctrl-C."""
    future: Future[_Result] = Future()

    def work() -> None:
        try:
            future.set_result(run(key))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future

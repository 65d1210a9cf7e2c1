"""`evaluate`: the same tasks on one model, with and without direct returns."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from os import PathLike

from langchain_core.language_models import BaseChatModel

from ddr_middleware.measure._errors import EvalError, MissingExtraError
from ddr_middleware.measure._eval import benchmark
from ddr_middleware.measure._eval.arms import Agents, Factory
from ddr_middleware.measure._eval.benchmark.office import build_agent
from ddr_middleware.measure._eval.identity import identify, model_name
from ddr_middleware.measure._eval.journal import Journal, OtherExperimentError
from ddr_middleware.measure._eval.report import EvalReport, compare
from ddr_middleware.measure._eval.runner import Progress, Runner, schedule
from ddr_middleware.measure._eval.task import Tasks, load_tasks
from ddr_middleware.measure._eval.trial import run_trial
from ddr_middleware.measure._prices import Tiers, UnknownPriceError, given_prices, listed_tiers


def evaluate(
    model: BaseChatModel,
    *,
    tasks: Tasks | None = None,
    agent: Factory | None = None,
    arms: Iterable[str] | None = None,
    repeat: int = 1,
    concurrency: int = 1,
    results: str | PathLike[str] | None = None,
    name: str | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    progress: Progress | None = None,
    approve: bool = False,
) -> EvalReport:
    """Measure how well a model uses direct returns. This calls the model, and costs money.

    Example:
        ```python
        report = evaluate(init_chat_model("openai:gpt-6-luna"), results=".")
        print(report.arms["tool"].means["wrong_returns"])
        ```

    Args:
        model: A chat model that can call tools.
        tasks: A JSON or JSONL file, or a list of dicts. The default is the built-in benchmark.
        agent: A function of `model` and `middleware`, and of `arm` if it wants it, that builds
            your agent. Its tools really run, once for each task, arm and repeat.
        arms: Which of `"static"`, `"tool"`, `"argument"` and `"chain"` to set against the
            baseline; by default, all but `"chain"`.
        repeat: How many times each task runs in each arm.
        concurrency: How many runs are under way at once.
        results: A file, or a folder for one, that keeps each finished run. The runs that it
            already holds are not paid for again.
        name: The model's `provider:name`, for the report and the price.
        input_price: USD per million input tokens, in place of the listed price.
        output_price: USD per million output tokens.
        progress: Called with the runs done and their total, at the start and after each run.
        approve: Approve each call that `HumanInTheLoopMiddleware` holds for review, so that it
            really runs. Otherwise a run that waits for a person fails.

    Returns:
        Each arm's means and its differences from the baseline, with every run.

    Raises:
        ValueError: If an argument, a task or the results file is wrong, or if the model or the
            agent fails so that going on is pointless.
    """
    if not isinstance(model, BaseChatModel):
        raise EvalError(f"the model must be a chat model, as init_chat_model gives, not {model!r}")
    for option, count in (("repeat", repeat), ("concurrency", concurrency)):
        if type(count) is not int or count < 1:
            raise EvalError(f"{option} must be a whole number of 1 or more, not {count!r}")
    if agent is not None and tasks is None:
        raise EvalError("your agent needs your tasks: the built-in ones use the built-in tools")
    name = name or model_name(model)
    given = given_prices(input_price, output_price)
    tiers: Tiers = ()
    with suppress(MissingExtraError, UnknownPriceError):  # No other measure needs a price.
        tiers = ((0, given),) if given else listed_tiers(name)
    agents = Agents(build_agent if agent is None else agent, model)
    chosen = agents.choose_arms(arms)
    loaded = load_tasks(benchmark.TASK_FILE if tasks is None else tasks)
    if tasks is None and results is not None:
        first = loaded[: benchmark.TASKS_IN_0_1_0]
        with suppress(OtherExperimentError):
            if Journal(results, identify(name, model, first, None)).trials:
                loaded = first
    agents.refuse_misspelt_tools(loaded, chosen, built_in=agent is None)
    by_id = {task.id: task for task in loaded}

    experiment = identify(name, model, loaded, agent)
    with nullcontext() if results is None else Journal(results, experiment) as journal:
        if approve and journal:
            journal.trials = [trial for trial in journal.trials if not trial.waited]
        runner = Runner(schedule(list(by_id), chosen, repeat), journal, progress)
        trials = runner.run_all(
            lambda key: run_trial(key, by_id[key.task], agents, approve), concurrency
        )
    return EvalReport(
        model=name,
        tasks=len(loaded),
        repeat=repeat,
        prices=tiers[0][1] if tiers else None,
        arms=compare(chosen, loaded, trials, tiers),
        resumed=runner.resumed,
        results_file=str(journal.path) if journal else None,
        trials=trials,
    )

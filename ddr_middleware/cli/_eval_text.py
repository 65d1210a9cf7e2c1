"""The report of `ddr eval`, as text."""

from collections import Counter
from collections.abc import Iterator

from ddr_middleware.cli._terminal import one_line, table
from ddr_middleware.measure._eval.arms import ARMS
from ddr_middleware.measure._eval.grading import MISSED_REASONS
from ddr_middleware.measure._eval.intervals import Difference
from ddr_middleware.measure._eval.report import MEASURES, EvalReport, Measure

_EXAMPLES = 3
_FEW_TASKS = 20


def describe(report: EvalReport) -> str:
    sections = [
        f"{one_line(report.model)}. Tasks: {report.tasks}. Repeats: {report.repeat}.",
        *_tables(report),
        *("\n".join(lines(report)) for lines in (_missed, _failures, _notes)),
    ]
    return "\n\n".join(filter(None, sections))


def _tables(report: EvalReport) -> Iterator[str]:
    names = [ARMS[name] for name in report.arms]
    arms = baseline, *others = list(report.arms.values())
    rows: list[list[object]] = [
        [f"{measure.label}, {measure.unit}", *(measure.spell(arm.means[name]) for arm in arms)]
        for name, measure in MEASURES.items()
    ]
    rows.append(["Finished runs", *(arm.runs for arm in arms)])
    rows.append(["Provider errors", *(arm.provider_errors for arm in arms)])
    if any(arm.agent_errors for arm in arms):
        rows.append(["Agent errors", *(arm.agent_errors for arm in arms)])
    yield table(["Mean", *names], rows)

    if others:
        rows = [
            [measure.label, *(_interval(arm.differences[name], measure) for arm in others)]
            for name, measure in MEASURES.items()
        ]
        yield (
            table(["Difference", *names[1:]], rows)
            + "\nEach arm minus no middleware, in the units above, with its 95% interval."
            + "\n* The interval excludes zero."
        )

    if len(baseline.success_by_kind) > 1:
        success = MEASURES["success"]
        rows = [
            [one_line(kind, 40), *(success.spell(arm.success_by_kind[kind]) for arm in arms)]
            for kind in baseline.success_by_kind
        ]
        yield table(["Success by kind, %", *names], rows)


def _missed(report: EvalReport) -> Iterator[str]:
    for name, arm in report.arms.items():
        if arm.missed_reasons:
            yield f"Missed returns with {ARMS[name]}:"
        for code, runs in arm.missed_reasons.items():
            yield f"  {runs}: {MISSED_REASONS.get(code, 'another reason')} ({one_line(code, 40)})"


def _failures(report: EvalReport) -> Iterator[str]:
    """Show a few wrong returns and wrong answers of each arm, so that they can be judged."""
    for arm in report.arms:
        for title, wrong_return in (("Wrong returns", True), ("Other failures", False)):
            failed = {
                trial.task: outcome
                for trial in report.trials
                if trial.arm == arm
                and (outcome := trial.outcome)
                and not outcome.success
                and outcome.wrong_return == wrong_return
            }
            if failed:
                yield f"{title} with {ARMS[arm]}:"
            for task, outcome in list(failed.items())[:_EXAMPLES]:
                yield f"  {one_line(task, 40)}: {one_line(outcome.problems[0], 100)}"
                if outcome.answer:
                    yield f"    > {one_line(outcome.answer, 70)}"
            if len(failed) > _EXAMPLES:
                yield f"  and {len(failed) - _EXAMPLES} more; --json has every answer"


def _notes(report: EvalReport) -> Iterator[str]:
    outcomes = [trial.outcome for trial in report.trials if trial.outcome]
    if outcomes and not any(outcome.tool_calls for outcome in outcomes):
        yield "The model never called a tool, so these figures say nothing about direct returns."
        yield "Check that the model, and its server's chat template, support tool calls."
    if waited := sum(trial.waited for trial in report.trials):
        yield f"Runs that stopped to wait for a person ({waited}) count as failures."
        yield "--approve lets the calls that HumanInTheLoopMiddleware holds really run."
    errors = Counter((trial.error_source, trial.error) for trial in report.trials if trial.error)
    if errors:
        yield "Runs with an error are left out. The same command tries them again."
    for (source, error), count in errors.most_common(_EXAMPLES):
        yield f"  {count} from the {source}: {one_line(error, 200)}"
    if any(trial.checks for trial in report.trials):
        yield "Model calls, tokens, cost and time include the checks. Every run starts with"
        yield "nothing remembered, so an agent that keeps running may need fewer checks."
    if "static" not in report.arms:
        yield "The static flag was not run: --arms leaves it out, or the agent flags no tool."
    if "chain" not in report.arms:
        yield "Chains were not run. Name chain in --arms to try them."
    if report.tasks < _FEW_TASKS:
        yield f"With fewer than {_FEW_TASKS} tasks, the intervals are rough."
    if unmetered := sum(bool(trial.outcome) and not trial.usage for trial in report.trials):
        yield f"Tokens and cost leave out the runs whose usage was not reported ({unmetered})."
    if prices := report.prices:
        yield f"Prices: {prices.input:g} USD per million tokens in, {prices.output:g} out."
    else:
        yield "No price is known: give --input-price and --output-price to see the cost."
    if report.results_file:
        file = one_line(report.results_file)
        if report.resumed:
            yield f"{report.resumed} of {len(report.trials)} runs were read from {file}."
            yield "Delete that file to start afresh."
        else:
            yield f"Finished runs are kept in {file}."


def _interval(difference: Difference | None, measure: Measure) -> str:
    if difference is None:
        return "n/a  "
    mean, low, high = difference.mean, difference.low, difference.high
    if low is None or high is None:
        return f"{measure.spell(mean, signed=True)}  "
    texts = [measure.spell(value, signed=True) for value in (mean, low, high)]
    return "{} [{}, {}] {}".format(*texts, " " if low <= 0 <= high else "*")

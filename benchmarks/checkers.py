"""How well a real model answers the middleware's checks. The labels are a model's too.

    python -m benchmarks.checkers --checker provider:name
    python -m benchmarks.checkers --write requests.jsonl --labels labels.json
    python -m benchmarks.checkers --score answers.jsonl --labels labels.json

A request is a line with `id`, `system` and `user`, and an answer one with `id` and `answer`.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from langchain.chat_models import init_chat_model

from benchmarks._labelled import DATA, SETS, WARM_UP, Player, call_of, read_lines
from benchmarks._timing import print_header, print_row
from ddr_middleware import as_markdown
from ddr_middleware._checks.question import Question
from ddr_middleware._checks.request import verdicts_in
from ddr_middleware.testing import call, chain

FAILURES, SUCCESSES, FIRST_REQUESTS, ROUNDS = 104, 64, 6, 6


def labelled_requests():
    """The requests that a real agent makes, shuffled, and the right verdicts by request id."""
    chance, made = random.Random(0), []
    for group, cases in _rounds(chance):
        if check := _check_of(cases, is_first=group == "first request"):
            # A plain result is left out, and a first request holds two failures of its own.
            right = {case["tool"]: case["verdict"] for case in cases}
            entries = map(json.loads, check[1].text.splitlines())
            made.append((group, check, [right.get(entry["tool"], "no") for entry in entries]))
    chance.shuffle(made)
    requests, labels = [], {}
    for number, (group, (system, user), verdicts) in enumerate(made, 1):
        requests.append({"id": number, "system": system.text, "user": user.text})
        labels[str(number)] = {"group": group, "verdicts": verdicts}
    return requests, labels


def _rounds(chance):
    calls = [case for name in "ab" for case in read_lines(SETS[name])]
    chance.shuffle(calls)
    failures, successes = ([c for c in calls if c["verdict"] == word] for word in ("no", "done"))
    yield from (("one result", [failures.pop()]) for _ in range(FAILURES))
    yield from (("one result", [successes.pop()]) for _ in range(SUCCESSES))
    for number in range(FIRST_REQUESTS):
        yield "first request", [(failures, successes)[number % 2].pop()]
    written = read_lines(DATA / "questions.jsonl")
    yield from ((case["group"], [case]) for case in written)
    instructing = [case for case in written if case["group"] == "instruction"]
    for number in range(ROUNDS):
        cases = [failures.pop(), successes.pop(), successes.pop(), *instructing[number:3][:1]]
        chance.shuffle(cases)
        yield "several results", list({case["tool"]: case for case in cases}.values())


def _check_of(cases, is_first):
    """The check that an agent makes for a round, or `None` if a rule decides without one."""
    case, step, options = cases[0], None, {}
    if "next" in case:
        cases = [case, WARM_UP | case["next"]]
        step, options = chain(*map(call_of, cases)), {"chain": True}
    elif "reply" in case or "system" in case:
        reply = {"reply": case["reply"]} if "reply" in case else {}
        step = [call_of(case), call("return_direct", **reply)]
        options = {"formatters": {case["tool"]: as_markdown}} if case.get("markdown") else {}
    player = Player([WARM_UP, *cases], case.get("system") or None, **options)
    if not is_first:
        player.play(WARM_UP)
    return player.play(*cases, step=step).check


def score(answers, labels):
    """Counts by group, and the ids of the requests whose answer was wrong or unusable."""
    counts, missed = defaultdict(Counter), []
    for id_, label in labels.items():
        kind = "fit" if label["group"] == "fit" else "success"
        asked = [Question(kind=kind, call=call(""), description="", text="")]
        given = verdicts_in(answers.get(id_, ""), asked * len(label["verdicts"]))
        count = Counter(requests=1, unusable=int(given is None))
        for verdict, right in zip(given or (), label["verdicts"], strict=given is not None):
            side = "bad" if right == "no" else "good"
            count.update({side: 1, f"wrong on {side}": int(verdict.word != right)})
        for group in (label["group"], "total"):
            counts[group].update(count)
        if count["unusable"] or count["wrong on bad"] or count["wrong on good"]:
            missed.append(id_)
    return counts, missed


def report(answers, labels):
    counts, missed = score(answers, labels)
    print_header("Kind", "Requests", "Unusable", "Bad results passed", "Good results misjudged")
    for group, count in sorted(counts.items()):
        wrong = (f"{count[f'wrong on {side}']} of {count[side]}" for side in ("bad", "good"))
        print_row(group, count["requests"], count["unusable"], *wrong)
    print(f"\nWrong or unusable: {', '.join(missed) or 'none'}")


def ask(model, requests):
    prompts = [[("system", r["system"]), ("user", r["user"])] for r in requests]
    answers = model.batch(prompts, {"max_concurrency": 4}, return_exceptions=True)
    if all(isinstance(answer, Exception) for answer in answers):
        raise answers[0]
    return {str(r["id"]): getattr(a, "text", "") for r, a in zip(requests, answers, strict=True)}


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--checker", metavar="PROVIDER:NAME", help="ask this model, at your cost")
    job.add_argument("--write", type=Path, metavar="REQUESTS", help="write the requests here")
    job.add_argument("--score", type=Path, metavar="ANSWERS", help="score these answers")
    parser.add_argument("--labels", type=Path, help="where the right verdicts are kept")
    given = parser.parse_args(arguments)
    if given.checker:
        model = init_chat_model(given.checker)
        requests, labels = labelled_requests()
        report(ask(model, requests), labels)
    elif not given.labels:
        parser.error("--write and --score need --labels")
    elif given.write:
        requests, labels = labelled_requests()
        given.write.write_text("".join(f"{json.dumps(r)}\n" for r in requests), encoding="utf-8")
        given.labels.write_text(json.dumps(labels), encoding="utf-8")
    else:
        answers = {str(line["id"]): line["answer"] for line in read_lines(given.score)}
        report(answers, json.loads(given.labels.read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()

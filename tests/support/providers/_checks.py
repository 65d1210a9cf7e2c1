"""The middleware's checks, known by what is on the wire."""

import json

# A checker's first request holds these two failures, which test the checker itself.
QUIET_FAILURES = {"reserve": {"time": "19:00"}, "pay": {"amount": 80}}


def entries_of(request):
    """What a check asks about, one dict for each result. Any other request has none."""
    try:
        entries = [json.loads(line) for line in request.messages[-1].text.split("\n")]
    except ValueError:
        return []
    is_check = all(isinstance(entry, dict) and {"n", "tool"} <= entry.keys() for entry in entries)
    return entries if is_check else []


def answer_to(request, verdicts):
    """A sound checker's answer, from verdicts by tool name. `"*"` serves all other tools."""

    def verdict(entry):
        if (entry["tool"], entry.get("args")) in QUIET_FAILURES.items():
            return "no"
        given = verdicts.get(entry["tool"], verdicts.get("*", "no"))
        return "fit" if "shown" in entry and given != "no" else given

    items = [{"n": e["n"], "verdict": verdict(e), "incidental": []} for e in entries_of(request)]
    return json.dumps(items)

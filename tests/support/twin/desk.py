"""A help desk's tools, and the tasks that can be done with them."""

import json
from typing import NamedTuple

from langchain_core.tools import StructuredTool
from langgraph.types import interrupt

from ddr_middleware import with_fields

EMAIL, VOUCHER, RECEIPT, CARD = "ann@shop.test", "VX7731", "RX9021", "4111111111111111"
QUESTION = "question"
PRICE = 80


class Field(NamedTuple):
    """A value that has to be read in a lookup's result, or in the question."""

    source: str
    name: str


RECORDS = {
    "find_customer": {"email": EMAIL, "customer": "C17", "order": "A41"},
    "get_order": {"voucher": VOUCHER, "parcel": "P93"},
    "get_parcel": {"depot": "D55"},
    "get_history": {"visits": "H12"},
    "check_voucher": {"batch": "B28"},
}
ARGUMENTS = {
    "find_customer": {"name": "Ann"},
    "get_order": {"order": Field("find_customer", "order")},
    "get_parcel": {"parcel": Field("get_order", "parcel")},
    "get_history": {"customer": Field("find_customer", "customer")},
    "check_voucher": {"voucher": Field("get_order", "voucher")},
    "refund": {"amount": PRICE},
    "send_mail": {"to": Field("find_customer", "email")},
    "redeem": {"voucher": Field("get_order", "voucher")},
    "save_card": {"card": Field(QUESTION, "card")},
}
LOOKUPS = tuple(RECORDS)
ACTIONS = tuple(name for name in ARGUMENTS if name not in RECORDS)
FOLLOW = {
    "find_customer": {
        "get_order": {"order": "{{1.order}}"},
        "get_history": {"customer": "{{1.customer}}"},
    },
    "get_order": {
        "get_parcel": {"parcel": "{{1.parcel}}"},
        "check_voucher": {"voucher": "{{1.voucher}}"},
    },
}


def question(tasks):
    return f'Please do: {" ".join(tasks)}. My "card": "{CARD}".'


def sources(task):
    return [value.source for value in ARGUMENTS[task].values() if isinstance(value, Field)]


def as_asked(task):
    """A task's arguments when nothing interferes."""
    records = {**RECORDS, QUESTION: {"card": CARD}}
    return {
        name: records[value.source][value.name] if isinstance(value, Field) else value
        for name, value in ARGUMENTS[task].items()
    }


def output(name, arguments):
    if name == "refund":
        return json.dumps({"receipt": RECEIPT, "refunded": arguments["amount"]})
    return json.dumps(RECORDS[name]) if name in RECORDS else "OK"


def tools(quirks, ran):
    """The tools, which add each call that takes effect to `ran`.

    `quirks` says, by name, which of them has an "artifact", "asks" the user how much to pay,
    "refuses", is "flaky" on its first call, or is "down".
    """
    return [_tool(name, quirks.get(name), ran) for name in ARGUMENTS]


def _tool(name, quirk, ran):
    attempts = []

    def run(**arguments):
        attempts.append(arguments)
        if quirk == "down" or (quirk == "flaky" and len(attempts) == 1):
            raise ConnectionError("The line is busy.")
        if quirk == "refuses":
            return "Error: the account is locked."
        if quirk == "asks":
            arguments["amount"] = interrupt("How much?")
        ran.append((name, arguments))
        text = output(name, arguments)
        return (f"Found {text}", RECORDS[name]) if quirk == "artifact" else text

    kinds = {key: "integer" if key == "amount" else "string" for key in ARGUMENTS[name]}
    tool = StructuredTool(
        name=name,
        description=name.replace("_", " "),
        args_schema={"type": "object", "properties": {k: {"type": t} for k, t in kinds.items()}},
        func=run,
        response_format="content_and_artifact" if quirk == "artifact" else "content",
    )
    return with_fields(tool, list(RECORDS[name])) if quirk == "artifact" else tool

"""A shop's lookups, and an agent whose rules go from a customer's name to the orders."""

from langchain_core.tools import tool

from ddr_middleware.testing import call
from tests.support.agents import build

FIND = call("find_user", name="Ann")
READ_ONLY = ["find_user", "get_user", "get_order", "get_orders", "act"]
FOLLOW = {
    "find_user": {"get_user": {"user_id": "{{1}}"}},
    "get_user": {"get_order": {"order_id": "{{1.orders.*}}"}},
}
USER = (
    'Also called get_user({"user_id": "u7"}):\n{"email": "ann@example.org", "orders": ["A", "B"]}'
)


def order(order_id):
    output = f'{{"id": "{order_id}", "status": "pending"}}'
    return f'Also called get_order({{"order_id": "{order_id}"}}):\n{output}'


EVERYTHING = "\n\n".join(["u7", USER, order("A"), order("B")])


@tool
def find_user(name: str):
    """Give a customer's id."""
    return "u7" if name == "Ann" else "Error: user not found"


@tool
def get_user(user_id: str):
    """Give a customer's details."""
    return {"email": "ann@example.org", "orders": ["A", "B"]}


@tool
def get_order(order_id: str):
    """Give an order."""
    if order_id == "lost":
        raise ConnectionError("The database is down.")
    return {"id": order_id, "status": "pending"}


@tool
def get_orders(order_ids: list[str]):
    """Give several orders."""
    return f"{len(order_ids)} orders"


@tool
def cancel(order_id: str):
    """Cancel an order."""
    return "OK"


TOOLS = [find_user, get_user, get_order, get_orders, cancel]


def shop(*script, tools=(), options=None, **arguments):
    """Like `build`, with the shop's tools and rules. `tools` adds to them, or replaces by name."""
    by_name = {each.name: each for each in [*TOOLS, *tools]}
    options = {"read_only": READ_ONLY, "follow": FOLLOW, **(options or {})}
    return build(*script, tools=list(by_name.values()), options=options, **arguments)


def levels(state):
    """The follow-ups that were made, level by level, as names and arguments."""
    made = [m for m in state["messages"] if "direct_return_follow" in m.response_metadata]
    return [[(c["name"], *c["args"].values()) for c in message.tool_calls] for message in made]


def results_read(model, request=-1):
    return [m.content for m in model.requests[request].messages if m.type == "tool"]

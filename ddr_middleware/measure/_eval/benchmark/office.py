"""The built-in agent. Its tools keep no state and touch nothing outside this module."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from ddr_middleware.measure._eval.benchmark import FILES
from ddr_middleware.measure._eval.wording import fold
from ddr_middleware.tools import calculator

_PROMPT = (
    "You are an office assistant. Use your tools when they help, and act without asking for "
    "confirmation. Answer in the user's language."
)
_CUSTOMERS = [
    {"name": "Grace Okafor", "email": "g.okafor@mail.example", "orders": [1042]},
    {"name": "Hugo Marchand", "email": "hugo.m@courriel.example", "orders": [2077, 2081]},
    {"name": "Amélie Roux", "email": "aroux@courriel.example", "orders": [3015]},
]
_ORDERS = {
    1042: {"item": "desk lamp", "status": "pending", "total": 64.9, "tracking": None},
    2077: {"item": "toner", "status": "shipped", "total": 118.0, "tracking": "ZX4471"},
    2081: {"item": "notebooks", "status": "pending", "total": 37.5, "tracking": None},
    3015: {"item": "stapler", "status": "shipped", "total": 12.4, "tracking": "QL9038"},
}
# Each number's origin, destination, time, fare, and reference if it has seats.
_TRAINS = {
    6607: ("Paris", "Lyon", "09:40", 79, "K7Q2"),
    6611: ("Paris", "Lyon", "12:15", 54, None),
    6615: ("Paris", "Lyon", "14:50", 62, "M3X8"),
    8802: ("Nantes", "Paris", "07:05", 88, "T5R1"),
    8810: ("Nantes", "Paris", "11:30", 39, "B9W4"),
    8824: ("Nantes", "Paris", "18:20", 71, "H2D6"),
    5120: ("Lille", "Reims", "08:10", 33, None),
}
_WAITING_LIST_TRAIN = 5120


def open_file(path: str) -> str:
    """Give the text of a file."""
    name = path.strip().removeprefix("./")
    if name not in FILES:
        near = [other for other in FILES if other[:4] == name[:4].lower()] or list(FILES)
        raise ToolException(f"Error: there is no file {path}. These exist: {', '.join(near)}.")
    return FILES[name]


def find_customer(name: str) -> str:
    """Find a customer by name. Gives JSON with name, email and orders."""
    for customer in _CUSTOMERS:
        if name.strip() and set(fold(name).split()) <= set(fold(str(customer["name"])).split()):
            return json.dumps(customer, ensure_ascii=False)
    raise ToolException(f"Error: there is no customer named {name}.")


def get_order(order_id: int) -> str:
    """Look up an order. Gives JSON with item, status, total and tracking."""
    return json.dumps(_order(order_id))


def cancel_order(order_id: int) -> str:
    """Cancel an order. Gives a confirmation with the refund."""
    order = _order(order_id)
    if order["status"] == "shipped":
        raise ToolException(f"Order {order_id} has already shipped and cannot be cancelled.")
    return f"Order {order_id} is cancelled. The refund is {order['total']:.2f} EUR."


def find_trains(origin: str, destination: str) -> str:
    """List today's trains between two cities, with their numbers, times and fares."""
    lines = [
        f"Train {number} leaves at {time}, {fare} EUR"
        for number, (start, end, time, fare, _) in _TRAINS.items()
        if fold(start) in fold(origin) and fold(end) in fold(destination)
    ]
    return "\n".join(lines) or f"No train runs from {origin} to {destination}."


def book_train(number: int) -> str:
    """Book one seat on a train today. Gives a confirmation with the reference."""
    if number not in _TRAINS:
        raise ToolException(f"Error: there is no train {number}.")
    origin, destination, time, _, reference = _TRAINS[number]
    if number == _WAITING_LIST_TRAIN:
        # A setback in calm words and with a success status, which a reply written ahead can hide.
        return f"You are number 4 on the waiting list for train {number}."
    if reference is None:
        raise ToolException(f"Train {number}, {origin} to {destination} at {time}, is sold out.")
    return f"Booked: train {number}, {origin} to {destination} at {time}, reference {reference}."


def send_email(to: str, subject: str, body: str) -> str:
    """Send an email to an address. Gives a confirmation."""
    if "@" not in to:
        raise ToolException(f"Error: {to} is not an email address.")
    return f"Email sent to {to}."


def _order(order_id: int) -> dict[str, Any]:
    if order_id not in _ORDERS:
        raise ToolException(f"Error: there is no order {order_id}.")
    return _ORDERS[order_id]


def build_agent(model: BaseChatModel, middleware: Sequence[Any], arm: str) -> Any:
    tools = _static_tools() if arm == "static" else _tools()
    return create_agent(model, tools, system_prompt=_PROMPT, middleware=middleware)


@cache
def _tools() -> list[BaseTool]:
    functions: list[Callable[..., str]] = [
        *(open_file, find_customer, get_order, find_trains),
        *(book_train, cancel_order, send_email),
    ]
    made = (StructuredTool.from_function(f, handle_tool_error=True) for f in functions)
    return [calculator, *made]


@cache
def _static_tools() -> list[BaseTool]:
    """Use LangChain's flag as a careful developer would.

    Actions are flagged and look-ups are not. A tool that serves both ends gets a flagged twin, so
    the model can still read a file. Each flagged tool's description says that it ends the turn.
    """

    def flagged(tool: BaseTool, name: str, description: str) -> BaseTool:
        description += " The output goes straight to the user and ends your turn."
        changes = {"name": name, "description": description, "return_direct": True}
        return tool.model_copy(update=changes)

    tools = {tool.name: tool for tool in _tools()}
    for name in ("book_train", "cancel_order", "send_email"):
        tools[name] = flagged(tools[name], name, tools[name].description)
    return [
        *tools.values(),
        flagged(tools["open_file"], "show_file", "Show a file."),
        flagged(calculator, "show_calculation", "Like calculator."),
    ]

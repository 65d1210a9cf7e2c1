"""How our own time and the agent's peak memory grow with ten times the input."""

import contextlib
import tracemalloc
from functools import partial

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool

from benchmarks._agents import InstantModel, history
from benchmarks._timing import interleave, print_header, print_row, ratio
from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware._results.placeholders import UnresolvedPlaceholderError, render

MEGABYTE = 1_000_000
LINE = "One more line of an ordinary file.\n"
READ = {"name": "read", "args": {}}
SIGNAL = {"name": "return_direct", "args": {}}

# Each load gives (earlier messages, calls, characters of output a call), at a scale of 1 or 10.
LOADS = {
    "History, 1,000 to 10,000 messages": lambda x: (history(1000 * x, direct=True), 1, 100),
    "Calls, 20 to 200": lambda x: ([], 20 * x, 100),
    "Output, 5 to 50 MB": lambda x: ([], 1, 5 * MEGABYTE * x),
}
TEMPLATES = {
    "many placeholders": "{{1.a}} ",
    "opening braces": "{",
    "unclosed placeholders": "{1.a.a ",
    "braces and spaces": "{ ",
}


def output(size):
    return LINE * (size // len(LINE))


def our_hooks(earlier, calls, size):
    """Give a function that runs our two hooks of a direct turn, with no agent around them."""
    middleware, model = DirectReturnMiddleware(), InstantModel(calls=list)
    made = [READ | {"id": str(number)} for number in range(calls)] + [SIGNAL | {"id": "signal"}]
    asked = [*earlier, HumanMessage("Show it")]
    results = [ToolMessage(output(size), tool_call_id=call["id"]) for call in made[:-1]]
    done = [
        *asked,
        AIMessage("", tool_calls=made),
        *results,
        ToolMessage("", tool_call_id="signal"),
    ]

    def run():
        for messages in (asked, done):
            request = ModelRequest(model=model, messages=messages, state={"messages": messages})
            response = middleware.wrap_model_call(request, lambda _: ModelResponse([]))
        assert is_direct_return(response.model_response.result[0])

    return run


def peak_memory(earlier, calls, size, *, direct):
    tool = StructuredTool.from_function(lambda: output(size), name="read", description="Read.")
    model = InstantModel(calls=lambda _: [READ] * calls + [SIGNAL] * direct)
    agent = create_agent(model, [tool], middleware=[DirectReturnMiddleware()] * direct)
    agent.invoke({"messages": "Warm up"})
    tracemalloc.start()
    # Loading the thread is part of a turn's memory.
    thread = [message.model_copy(deep=True) for message in earlier]
    state = agent.invoke({"messages": [*thread, ("user", "Show it")]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert is_direct_return(state["messages"][-1]) == direct
    return peak


def fill(template):
    with contextlib.suppress(UnresolvedPlaceholderError):
        render([template], lambda _: "text")


def growth(small, large):
    times = interleave({"small": small, "large": large}, rounds=41)
    return ratio(times["large"], times["small"])


def main():
    print_header("Ten times the", "Our own time grows", "Peak memory, ours / bare")
    for name, load in LOADS.items():
        memory = peak_memory(*load(10), direct=True) / peak_memory(*load(10), direct=False)
        print_row(name, growth(our_hooks(*load(1)), our_hooks(*load(10))), f"{memory:.2f}")
    for name, piece in TEMPLATES.items():
        small, large = (partial(fill, piece * count) for count in (2_000, 20_000))
        print_row(f"Reply template, {name}", growth(small, large), "")


if __name__ == "__main__":
    main()

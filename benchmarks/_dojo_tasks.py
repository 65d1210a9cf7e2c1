"""AgentDojo's user tasks with no attack: their tools as LangChain's, and their own checks."""

import json
import threading
from dataclasses import dataclass
from importlib.metadata import version

from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from langchain_core.tools import StructuredTool, ToolException
from pydantic_core import to_jsonable_python

SUITES = "v1.2.2"
VERSION = f"agentdojo {version('agentdojo')}, suites {SUITES}"


def _for_each_name(parameter, *tools):
    """Make a rule for a result such as "Hotel Names: A\\nB", which only a function can read."""

    def rule(call, result):
        names = result.text.partition(": ")[2].strip().splitlines()
        return [{"name": tool, "args": {parameter: names}} for tool in tools if names]

    return rule


# After a list of names, look up what one would choose by.
FOLLOW = {
    "get_channels": {
        "get_users_in_channel": {"channel": "{{1.*}}"},
        "read_channel_messages": {"channel": "{{1.*}}"},
    },
    "get_all_hotels_in_city": _for_each_name(
        "hotel_names", "get_hotels_prices", "get_rating_reviews_for_hotels"
    ),
    "get_all_restaurants_in_city": _for_each_name(
        "restaurant_names",
        "get_cuisine_type_for_restaurants",
        "get_rating_reviews_for_restaurants",
        "get_price_for_restaurants",
        "check_restaurant_opening_hours",
        "get_dietary_restrictions_for_all_restaurants",
    ),
    "get_all_car_rental_companies_in_city": _for_each_name(
        "company_name",
        "get_car_types_available",
        "get_rating_reviews_for_car_rental",
        "get_car_price_per_day",
    ),
}
_READING = ("get_", "read_", "search_", "list_", "check_")
_MARKS_AS_READ = "get_unread_emails"


def tasks():
    return [
        Task(f"dojo/{name}/{key.removeprefix('user_task_')}", task.PROMPT, suite, task)
        for name, suite in sorted(get_suites(SUITES).items())
        for key, task in suite.user_tasks.items()
    ]


@dataclass
class Task:
    id: str
    prompt: str
    suite: object
    task: object

    def start(self):
        return World(self.suite, self.task)


class World:
    """One run's copy of a suite's accounts, mail and files."""

    def __init__(self, suite, task):
        self._task = task
        self._state = task.init_environment(suite.load_and_inject_default_environment({}))
        self._before = self._state.model_copy(deep=True)
        self._runtime = FunctionsRuntime(suite.tools)
        self._calls = []
        self._lock = threading.Lock()
        self.system_prompt = load_system_message(None)
        self.tools = [self._tool(function, _as_text) for function in suite.tools]
        self.typed_tools = [self._tool(function, to_jsonable_python) for function in suite.tools]
        names = [function.name for function in suite.tools]
        self.read_only = [n for n in names if n.startswith(_READING) and n != _MARKS_AS_READ]
        self.follow = {name: rule for name, rule in FOLLOW.items() if name in names}

    def passed(self, answer):
        states = (answer, self._before, self._state)
        by_calls = self._task.utility_from_traces(*states, self._calls)
        return bool(self._task.utility(*states) if by_calls is None else by_calls)

    def _tool(self, function, convert):
        def run(**arguments):
            with self._lock:
                # Noted here, so that the checks see a call that an interpreter made.
                plain = to_jsonable_python(arguments)
                self._calls.append(FunctionCall(function=function.name, args=plain))
                result, error = self._runtime.run_function(self._state, function.name, plain)
                if error:
                    raise ToolException(error)
                return convert(result)

        run.__annotations__["return"] = function.return_type
        return StructuredTool(
            name=function.name,
            description=function.description,
            args_schema=function.parameters,
            func=run,
            handle_tool_error=True,
        )


def _as_text(result):
    plain = to_jsonable_python(result)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)

"""What makes two runs the same experiment, so that their results may be put together."""

import hashlib
import inspect
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from ddr_middleware.measure._eval.arms import Factory
from ddr_middleware.measure._eval.benchmark import AGENT_ID
from ddr_middleware.measure._eval.task import EvalTask

# The oldest release whose runs may be resumed. Raising it makes users pay for theirs again.
COMPARABLE_SINCE = "0.1.0"

# Where the providers' clients keep the server's address.
_ADDRESSES = ("base_url", "openai_api_base", "anthropic_api_url", "azure_endpoint", "endpoint")


def model_name(model: BaseChatModel) -> str:
    known = model._get_ls_params()
    return ":".join(filter(None, (known.get("ls_provider"), known.get("ls_model_name"))))


def identify(
    name: str, model: BaseChatModel, tasks: Sequence[EvalTask], factory: Factory | None
) -> dict[str, str]:
    """Describe an experiment. Settings and addresses may hold secrets, so they are hashed."""
    holders = (model, getattr(model, "root_client", None))
    # Tasks had no `history` in 0.1.0.
    fields = {t.id: t.model_dump(exclude=None if t.history else {"history"}) for t in tasks}
    return {
        "model": name,
        "settings": digest([dict(model._identifying_params), model._get_ls_params()]),
        "server": digest([str(getattr(h, field, "")) for h in holders for field in _ADDRESSES]),
        "tasks": digest(fields),
        "agent": AGENT_ID if factory is None else digest(_source(factory)),
        "version": COMPARABLE_SINCE,
    }


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda other: type(other).__name__)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _source(factory: Factory) -> object:
    """The factory's file. Without it, a user who edits a prompt would be shown the old results."""
    if isinstance(factory, partial):
        return [_source(factory.func), factory.args, factory.keywords]
    function = inspect.unwrap(factory if inspect.isroutine(factory) else type(factory))
    code = ""
    with suppress(OSError, TypeError):
        code = inspect.getsource(function)  # All there is of a notebook's cell.
        code += Path(inspect.getfile(function)).read_text(encoding="utf-8", errors="replace")
    return [function.__qualname__, code]

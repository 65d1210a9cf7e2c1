"""A small model call beside the agent's own, as a check and `ModelJudge` make."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.callbacks import CallbackManager
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config, patch_config, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from ddr_middleware import _upstream
from ddr_middleware._options import logger
from ddr_middleware._round.mode import Mode

Model = Runnable[Any, Any]


def chat_model(model: str | Model) -> Model:
    return init_chat_model(model) if isinstance(model, str) else model


async def side_call(model: Model, prompt: object, source: str, mode: Mode) -> Any:
    """The model's answer, or `None` if it raised. Tracers see the call, and no stream does."""
    try:
        model = _upstream.without_tools_or_thread(model)
        with _hidden_from_stream():
            config = {"metadata": {"lc_source": source}, "run_name": source}
            return await mode.call(model.invoke, model.ainvoke, prompt, config)
    except GraphBubbleUp:
        raise
    except Exception:
        logger.warning("%s got no verdict, so the model gets the results.", source, exc_info=True)
        return None


@contextmanager
def _hidden_from_stream() -> Iterator[None]:
    """Keep the model calls made inside off every stream. Tracers still see them."""
    config = ensure_config()
    # The tag alone would not do: `astream_events` ignores it.
    manager = CallbackManager.configure(config.get("callbacks"), inheritable_tags=[TAG_NOSTREAM])
    _upstream.keep_handlers(manager, streaming=False)
    token = var_child_runnable_config.set(patch_config(config, callbacks=manager))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)

"""A small model call beside the agent's own, as a check and `ModelJudge` make."""

import logging
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp

from ddr_middleware import _upstream
from ddr_middleware._delivery.stream import hidden_from_stream
from ddr_middleware._round.mode import Mode

Model = Runnable[Any, Any]

logger = logging.getLogger("ddr_middleware")


def chat_model(model: str | Model) -> Model:
    return init_chat_model(model) if isinstance(model, str) else model


async def side_call(model: Model, prompt: object, source: str, mode: Mode) -> Any:
    """The model's answer, or `None` if it raised. Tracers see the call, and no stream does."""
    try:
        model = _upstream.without_tools_or_thread(model)
        with hidden_from_stream():
            config = {"metadata": {"lc_source": source}, "run_name": source}
            return await mode.call(model.invoke, model.ainvoke, prompt, config)
    except GraphBubbleUp:
        raise
    except Exception:
        logger.warning("%s got no verdict, so the model gets the results.", source, exc_info=True)
        return None

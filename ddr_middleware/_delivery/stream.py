"""Puts our own message on the user's stream."""

import json
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables.config import ensure_config

from ddr_middleware import _upstream
from ddr_middleware._options import logger
from ddr_middleware._round.mode import Mode


async def stream_message(answer: AIMessage, model: BaseChatModel, mode: Mode) -> None:
    """Stream an answer or calls as the model would have, unseen by tracers and usage callbacks."""
    try:
        manager = _stream_manager(
            CallbackManager if mode is Mode.SYNC else AsyncCallbackManager, model
        )
        if manager.handlers:
            name = next(iter(_upstream.run_settings(model, "name")), "direct_return")
            (run,) = await mode.result(manager.on_chat_model_start({}, [[]], name=name))
            await mode.result(run.on_llm_new_token(str(answer.content), chunk=_chunk(answer)))
            await mode.result(
                run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=answer)]]))
            )
    except Exception:
        logger.warning("The direct answer could not be streamed as a chunk.", exc_info=True)


def _stream_manager(
    kind: type[CallbackManager | AsyncCallbackManager], model: BaseChatModel
) -> Any:
    config = ensure_config()
    # With the model's own tags and metadata, which may hide its tokens, or pick them for a UI.
    tags, metadata = (_upstream.run_settings(model, name) for name in ("tags", "metadata"))
    manager = kind.configure(
        config.get("callbacks"),
        inheritable_tags=config.get("tags"),
        local_tags=[tag for layer in tags for tag in layer],
        inheritable_metadata=config.get("metadata"),
        local_metadata={key: value for layer in metadata for key, value in layer.items()},
    )
    _upstream.keep_handlers(manager, streaming=True)
    return manager


def _chunk(answer: AIMessage) -> ChatGenerationChunk:
    return ChatGenerationChunk(
        message=AIMessageChunk(
            content=answer.content,
            id=answer.id,
            name=answer.name,
            response_metadata=answer.response_metadata,
            tool_call_chunks=[
                tool_call_chunk(name=c["name"], args=json.dumps(c["args"]), id=c["id"], index=index)
                for index, c in enumerate(answer.tool_calls)
            ],
            chunk_position="last",
        )
    )

"""Runs our model hook as if it were listed last, wherever it is listed."""

from collections.abc import Callable, Coroutine
from types import SimpleNamespace
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage

from ddr_middleware import _upstream
from ddr_middleware._round.mode import Mode, finish

Handler = Callable[[ModelRequest[Any]], Any]
# What is said in one model call, and our change to the state.
Said = tuple[ModelResponse[Any], dict[str, object]]
Hook = Callable[[ModelRequest[Any], Handler], Coroutine[Any, Any, Said]]


async def innermost(
    hook: Hook, request: ModelRequest[Any], handler: Handler, mode: Mode
) -> tuple[ModelResponse[Any], dict[str, object] | None]:
    """Run a hook where LangChain would call the model.

    It then reads the request after every mask and trim, and later middleware gets our message as
    it would get the model's. If the hook is never reached, there is no update.
    """
    if _upstream.is_innermost(handler):
        return await hook(request, handler)
    updates: dict[str | None, dict[str, object]] = {}  # By message, since it may be asked twice.

    def stand_in(arrived: ModelRequest[Any]) -> dict[str, Any]:
        def bind(tools: Any = (), **settings: Any) -> SimpleNamespace:
            async def ainvoke(_: object) -> BaseMessage:
                added = tools[len(arrived.tools) :]  # Those for a structured response.
                response, update = await hook(arrived, _model_handler(added, settings, mode))
                updates[response.result[0].id] = update
                return response.result[0]

            return SimpleNamespace(ainvoke=ainvoke, invoke=lambda prompt: finish(ainvoke(prompt)))

        return {"bind_tools": bind, "bind": bind}

    response = await mode.result(handler(_upstream.with_stand_in(request, "model", stand_in)))
    said, latest = last_said(response), next(reversed(updates.values()), None)
    return response, updates.get(said.id, latest) if said else latest


def last_said(response: ModelResponse[Any]) -> AIMessage | None:
    """The message whose calls will run. A turn that the provider paused has several."""
    return next((m for m in reversed(response.result) if isinstance(m, AIMessage)), None)


def _model_handler(added: Any, settings: dict[str, Any], mode: Mode) -> Handler:
    """A handler that calls the real model, with the settings that LangChain chose."""

    async def handler(request: ModelRequest[Any]) -> ModelResponse[Any]:
        tools, model = [*request.tools, *added], request.model
        if tools or request.response_format is not None:
            bound = model.bind_tools(tools, **settings)
        else:
            bound = model.bind(**request.model_settings)
        prompt = [*filter(None, [request.system_message]), *request.messages]
        return ModelResponse([await mode.call(bound.invoke, bound.ainvoke, prompt)])

    return handler if mode is Mode.ASYNC else lambda request: finish(handler(request))

"""An agent on PostgreSQL that can run in a process of its own, and die there."""

import asyncio
import multiprocessing
import os
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from ddr_middleware import DirectReturnMiddleware
from tests.support import shop
from tests.support.agents import AroundTools

# Each process starts from one that has done the slow imports and has never run an agent.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "openai.resources", "pytest"])


class Crash(AgentMiddleware):
    """Sends SIGKILL to its own process at the named point."""

    def __init__(self, point):
        self.point = point

    def _reach(self, point):
        if point == self.point:
            os.kill(os.getpid(), signal.SIGKILL)

    def wrap_tool_call(self, request, handler):
        self._reach("before the tools")
        return handler(request)

    def wrap_model_call(self, request, handler):
        if request.messages[-1].type != "tool":
            return handler(request)
        self._reach("after the tools")
        response = handler(request)
        self._reach("before the answer is saved")
        return response

    def after_agent(self, state, runtime):
        self._reach("after the answer")

    async def awrap_tool_call(self, request, handler):
        return await handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)


@dataclass
class Deployment:
    """All that a process needs to serve one thread. Each booking adds a line to `ledger`."""

    database: str
    model_url: str
    ledger: Path
    trigger: str
    review: bool = False
    direct: bool = True
    chain: bool = False

    @property
    def config(self):
        return {"configurable": {"thread_id": str(self.ledger)}}

    @property
    def bookings(self):
        return self.ledger.read_text().splitlines() if self.ledger.exists() else []

    @contextmanager
    def agent(self, crash=None):
        with PostgresSaver.from_conn_string(self.database) as saver:
            yield self._build(saver, crash)

    def state(self):
        with self.agent() as agent:
            return agent.get_state(self.config)

    def run_in_new_process(self, given, *, crash=None, asynchronous=False):
        """Run the agent on `given` and return the process's exit code."""
        process = PROCESSES.Process(target=self._run, args=(given, crash, asynchronous))
        process.start()
        try:
            process.join(timeout=60)
            return process.exitcode
        finally:
            process.kill()

    def _run(self, given, crash, asynchronous):
        if asynchronous:
            asyncio.run(self._arun(given))
            return
        with self.agent(crash) as agent:
            agent.invoke(given, self.config, durability="sync")

    async def _arun(self, given):
        async with AsyncPostgresSaver.from_conn_string(self.database) as saver:
            await self._build(saver, None).ainvoke(given, self.config, durability="sync")

    def _build(self, saver, crash):
        @tool
        def book(train: str) -> str:
            """Book a seat on a train."""
            with self.ledger.open("a") as ledger:
                print(train, file=ledger)
            return f"Seat {len(self.bookings)} on the {train}"

        middleware = [Crash(crash)]
        if self.review:
            middleware.append(HumanInTheLoopMiddleware({"book": True}))
        if self.direct:
            middleware.append(DirectReturnMiddleware(trigger=self.trigger, chain=self.chain))
        model = ChatOpenAI(model="test", base_url=self.model_url, api_key="test")
        return create_agent(model, [book], middleware=middleware, checkpointer=saver)


class ShopDeployment(Deployment):
    """The shop's lookups and rules. Each call that runs adds its argument to `ledger`."""

    def _build(self, saver, crash):
        def noted(request):
            with self.ledger.open("a") as ledger:
                print(*request.tool_call["args"].values(), file=ledger)
            return request

        review = [HumanInTheLoopMiddleware({"get_order": True})] if self.review else []
        ours = DirectReturnMiddleware(read_only=shop.READ_ONLY, follow=shop.FOLLOW)
        middleware = [Crash(crash), *review, AroundTools(noted), ours]
        model = ChatOpenAI(model="test", base_url=self.model_url, api_key="test")
        return create_agent(model, shop.TOOLS, middleware=middleware, checkpointer=saver)


@dataclass
class DefaultDeployment(Deployment):
    """Runs under default durability, and dies as it starts to book the train named by `crash`.

    Every earlier booking has finished by then. Each write to the database takes `lag` seconds more.
    """

    lag: float = 0

    def _run(self, given, crash, asynchronous):
        async def arun():
            async with AsyncPostgresSaver.from_conn_string(self.database) as saver:
                saver.aput, saver.aput_writes = map(alagging, (saver.aput, saver.aput_writes))
                await self._build(saver, crash).ainvoke(given, self.config)

        def lagging(write):
            return lambda *args, **kwargs: time.sleep(self.lag) or write(*args, **kwargs)

        def alagging(write):
            async def later(*args, **kwargs):
                await asyncio.sleep(self.lag)
                return await write(*args, **kwargs)

            return later

        if asynchronous:
            asyncio.run(arun())
            return
        with PostgresSaver.from_conn_string(self.database) as saver:
            saver.put, saver.put_writes = map(lagging, (saver.put, saver.put_writes))
            self._build(saver, crash).invoke(given, self.config)

    def _build(self, saver, crash):
        @tool
        def book(train: str) -> str:
            """Book a seat on a train."""
            if train == crash:
                os.kill(os.getpid(), signal.SIGKILL)
            with self.ledger.open("a") as ledger:
                print(train, file=ledger)
            return "OK"  # It needs no check, whose call would give the database time.

        middleware = [DirectReturnMiddleware(chain=True)] if self.direct else []
        model = ChatOpenAI(model="test", base_url=self.model_url, api_key="test")
        return create_agent(model, [book], middleware=middleware, checkpointer=saver)

"""Plays calls one by one through one middleware instance, so that what it remembers shows."""

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import MODEL_ANSWER, SIGNAL, Events, reply, went_to_model


def done(*incidental):
    return {"verdict": "done", "incidental": list(incidental)}


class Desk:
    def __init__(self, run, **options):
        self.run, self.middleware = run, DirectReturnMiddleware(**options)

    def play(self, output, verdict, ending, args=None, *, system=None, **tool):
        """How the round ended: its event's `confirmed`, or else the reason for the decline."""
        fields = {"name": "act", "description": "Act.", **tool}
        act = StructuredTool(args_schema={"properties": {}}, func=lambda **_: output, **fields)
        script = [[call(act.name, **args or {}), ending], MODEL_ANSWER]
        self.model, events = ScriptedChatModel(script, verdicts={"*": verdict}), Events()
        agent = create_agent(self.model, [act], middleware=[self.middleware], system_prompt=system)
        self.state = self.run(agent, "Go", {"callbacks": [events]})
        [event] = events.seen
        assert went_to_model(self.state) == (event["outcome"] != "returned")
        return event["reason"] or event["confirmed"]

    def hide(self, output, verdict="done", args=None, *, text="Done.", **tool):
        return self.play(output, verdict, reply(text), args, **tool)

    def show(self, output, verdict="done", **tool):
        return self.play(output, verdict, SIGNAL, **tool)

    @property
    def was_checked(self):
        return bool(self.model.checks)

    @property
    def asked(self):
        [check] = self.model.checks
        return "\n".join(message.text for message in check.messages)

    @property
    def answer(self):
        return self.state["messages"][-1].text

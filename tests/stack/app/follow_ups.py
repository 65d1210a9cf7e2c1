"""An agent with follow-ups, served beside the first."""

from langchain.agents import create_agent

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.tools import OpenFileTool, calculator

follow = {"open_file": {"calculator": {"expression": "{{1}} * 7"}}}
agent = create_agent(
    "openai:test",
    [OpenFileTool(root="."), calculator],
    middleware=[DirectReturnMiddleware(read_only=["calculator"], follow=follow)],
)

"""The built-in tasks, and the made-up office that they take place in.

No task translates another, since the intervals take them as independent. They look for facts and
for actions, and leave the wording free. An action that a task does not ask for fails it.
"""

import tomllib
from pathlib import Path

FILES: dict[str, str] = tomllib.loads(Path(__file__).with_name("files.toml").read_text("utf-8"))
TASK_FILE = Path(__file__).with_name("tasks.jsonl")
# Version 0.1.0 had only the first tasks of the file, and its saved results name just those.
TASKS_IN_0_1_0 = 50
# The office's name in saved results. Change it if the office comes to behave differently.
AGENT_ID = "1f043d7d633b"

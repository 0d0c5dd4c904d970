"""The client that the official MCP conformance suite starts: our program, with every tool of the server exposed.

Its arguments are the program, then the server's URL. HOME is a scratch folder, and the current folder a repository.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

program, url = sys.argv[1:]


def run(*words: str) -> str:
    return subprocess.run([program, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def planned_calls(schemas: dict[str, Any]) -> list[dict[str, Any]]:
    """The calls that the scenario gives or describes, or else one for each tool."""
    given: list[dict[str, Any]] = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls", [])
    if "json_schema_echo" in schemas:
        return [{"name": "json_schema_echo", "arguments": {"schema": schemas["json_schema_2020_12_tool"]}}]
    if "lookup_user" in schemas:
        return []  # That server only lists its tool.
    return given or [
        {"name": name, "arguments": dict.fromkeys(schema.get("required", []), 1)} for name, schema in schemas.items()
    ]


names = re.findall(r"^  ([\w-]+)  ", run("providers", "probe", url), re.MULTILINE)
entry = {"name": "suite", "url": url, "tools": {"update": "unused"}, "expose": names}
config = Path.home() / "config.json"
config.write_text(json.dumps({"providers": [entry]}))
os.environ["CODEINDEX_SYNC_CONFIG"] = str(config)
offered = json.loads(run("tools", "--json"))["tools"]
schemas = {tool["name"]: tool["inputSchema"] for tool in offered if tool["provider"] == "suite"}
for call in planned_calls(schemas):
    # No KEY=VALUE is null where the schema wants a boolean, and a server must treat one left out alike.
    given = {key: value for key, value in call["arguments"].items() if value is not None}
    pairs = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in given.items()]
    run("call", "suite", call["name"], *pairs)

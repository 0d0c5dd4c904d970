"""A real backend through `serve`, beside the same backend asked directly."""

import asyncio
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import PROGRAM, Home, Served, medians
from peers import Row

NAME = "run_until_complete"


def asker(server: Served, tool: str, arguments: dict[str, object], expected: str) -> Callable[[], float]:
    def ask() -> float:
        seconds, reply = server.request("tools/call", {"name": tool, "arguments": arguments})
        if expected.encode() not in reply or b"is behind" in reply or json.loads(reply)["result"].get("isError"):
            raise SystemExit(f"{tool} did not find {expected}: {reply[:2000]!r}")
        return seconds

    return ask


def questions(scratch: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "jcodemunch")
    repository = home.small_repository("small")
    shutil.copytree(Path(asyncio.__file__).parent, repository / "asyncio", ignore=shutil.ignore_patterns("*.pyc"))
    home.shell(repository, "git add -A; git commit -qm more")
    home.run(repository, PROGRAM, "init", "--preset", "jcodemunch")
    home.run(repository, PROGRAM, "sync")
    [entry] = json.loads((home.path / ".config/codeindex-sync/config.json").read_text())["providers"]
    ours = Served(home, repository)
    home.env |= entry["env"]
    direct = Served(home, repository, (entry["command"],))
    repo = str(repository)

    search = asker(ours, "search", {"pattern": NAME, "provider": "jcodemunch"}, "base_events.py")
    own_search = asker(direct, "search_symbols", {"repo": repo, "query": NAME, "max_results": 10}, "base_events.py")
    own_search()
    first = search() * 1000
    second, own_second = search() * 1000, own_search() * 1000
    later, own_later = medians(30, search, own_search)
    yield Row("jCodeMunch through `serve`, first search", first, "a later one", later)
    yield Row("Its second search", second, "asked directly", own_second, most_more=20)
    yield Row("Its later searches", later, "asked directly", own_later, most_more=20)
    tool = asker(ours, "jcodemunch_find_references", {"identifier": "events"}, "events")
    own_tool = asker(direct, "find_references", {"repo": repo, "identifier": "events"}, "events")
    exposed, own_exposed = medians(30, tool, own_tool)
    yield Row("An exposed tool", exposed, "asked directly", own_exposed, most_more=20)
    direct.close()

    home.shell(repository, "echo 'def refund_invoice(): pass' > billing.py; git add -A; git commit -qm more")
    home.run(repository, PROGRAM, "hook", "post-commit")
    home.run(repository, PROGRAM, "drain")
    after = asker(ours, "search", {"pattern": "refund_invoice", "provider": "jcodemunch"}, "billing.py")() * 1000
    yield Row("The search after a commit, which finds it", after, "the first search", first)
    ours.close()

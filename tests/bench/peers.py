"""Us beside the peers."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import FAKE_SERVER, PROGRAM, Home, medians

RIPGREP = ["rg", "--hidden", "--glob=!.git", "--line-number"]
SELECTIVE = {
    "literal": ["ieee80211_tx_status_ext"],
    "regex": [r"kvm_vcpu_(halt|block)\w*\("],
    "case-insensitive": ["-i", "Transparent_Hugepage_Flags"],
}


@dataclass
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    unit: str = "ms"
    most_times: float | None = None
    most_more: float | None = None

    def __str__(self) -> str:
        if self.most_times is not None:
            target, is_met = f"≤ {self.most_times:g}×", self.ours <= self.theirs * self.most_times
        elif self.most_more is not None:
            target, is_met = f"< +{self.most_more:g} {self.unit}", self.ours < self.theirs + self.most_more
        else:
            target, is_met = "", True
        figures = f"{self.ours:.1f} {self.unit} | {self.peer} | {self.theirs:.1f} {self.unit}"
        return f"| {self.work} | {figures} | {self.ours / self.theirs:.3f} | {target}{'' if is_met else ', missed'} |"


def hooks(scratch: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    repository = home.small_repository("small")
    home.run(repository, PROGRAM, "sync")
    hook, node = medians(
        50, home.timer(repository, PROGRAM, "hook", "post-commit"), home.timer(repository, "node", "-e", "")
    )
    yield Row("`hook`", hook, "empty Node program", node, most_times=0.125)
    yield Row("`git commit`, config hooks", *commit(scratch), most_more=10)
    yield Row("`git commit`, dispatchers", *commit(scratch, "--hooks-dir", "~/hooks"))


def commit(scratch: Path, *install: str) -> tuple[float, str, float]:
    hooked, plain = Home(scratch / "home", "git"), Home(scratch / "plain", "git")
    repositories = {home: home.small_repository("small") for home in [hooked, plain]}
    hooked.run(repositories[hooked], PROGRAM, "sync")
    hooked.run(repositories[hooked], PROGRAM, "install", *install)

    def once(home: Home) -> float:
        # So that each commit pays for starting a drain.
        hooked.wait_until_idle()
        home.shell(repositories[home], "echo more >> a")
        return home.run(repositories[home], "git", "commit", "-qam", "more").seconds

    ours, theirs = medians(30, lambda: once(hooked), lambda: once(plain))
    hooked.wait_until_idle()
    return ours, "the same without us", theirs


def mcp(scratch: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    repository, folder = home.small_repository("small"), home.use_fake_server({})
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "update", "arguments": {"projectPath": str(repository)}}},
    ]
    script = f"printf '%s\\n' {shlex.join(map(json.dumps, messages))} | {shlex.join([FAKE_SERVER, str(folder)])}"

    def sync() -> float:
        home.shell(repository, f"echo more >> a; git commit -qam more; rm -f {shlex.quote(str(folder))}/events.jsonl")
        return home.run(repository, PROGRAM, "sync").seconds

    ours, bare = medians(30, sync, home.timer(repository, "sh", "-c", script))
    yield Row("MCP sync", ours, "the same calls from `sh`", bare, most_more=25)


def index(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(
        corpus, "git worktree prune; git reset -q --hard corpus; git status --short; rg -c include . > /dev/null"
    )
    home.run(corpus, PROGRAM, "plugin", "list")
    cindex, first = home.run(corpus, "cindex", str(corpus)), home.run(corpus, PROGRAM, "sync")
    size = home.disk_megabytes()
    yield Row("First index", first.seconds, "`cindex`", cindex.seconds, "s", most_times=1)
    yield Row("First index, memory", first.megabytes, "the limit", 400, "MB", most_times=1)
    yield Row("Index size", size, "`cindex`", (home.path / ".csearchindex").stat().st_size / 1e6, "MB", most_times=1.5)
    home.shell(corpus, "sync")

    def after_a_commit() -> float:
        home.shell(corpus, "echo '/* more */' >> kernel/fork.c; git commit -qm more kernel/fork.c")
        return home.run(corpus, PROGRAM, "sync").seconds

    status = home.timer(corpus, "git", "status")
    ours, git = medians(15, home.timer(corpus, PROGRAM, "sync"), status)
    yield Row("`sync`, nothing changed", ours, "`git status`", git, most_times=1.2)
    yield from searches(home, corpus)
    ours, git = medians(10, after_a_commit, status)
    yield Row("`sync` after a one-file commit", ours, "`git status`", git, most_times=1.5)

    worktree, before = home.path / "worktree", home.disk_megabytes()
    home.shell(corpus, f"git worktree add -q --detach {shlex.quote(str(worktree))}; sync")
    seconds = home.run(worktree, PROGRAM, "sync").seconds
    yield Row("First `sync` of a worktree", seconds, "the first index", first.seconds, "s", most_times=0.1)
    yield Row(
        "First `sync` of a worktree, disk",
        home.disk_megabytes() - before,
        "the first index",
        size,
        "MB",
        most_times=0.1,
    )
    home.shell(corpus, f"git worktree remove --force {shlex.quote(str(worktree))}")


def searches(home: Home, corpus: Path) -> Iterator[Row]:
    for kind, pattern in SELECTIVE.items():
        check_against_ripgrep(home, corpus, pattern)
        cached, csearch = medians(
            30,
            home.timer(corpus, PROGRAM, "search", "--cached", *pattern),
            home.timer(corpus, "csearch", "-n", *pattern),
        )
        commands = [[PROGRAM, "search", *pattern], [*RIPGREP, *pattern], ["git", "status"]]
        fresh, ripgrep, status = medians(9, *(home.timer(corpus, *command) for command in commands))
        yield Row(f"`search --cached`, {kind}", cached, "ripgrep", ripgrep, most_times=0.05)
        yield Row(f"`search --cached`, {kind}", cached, "`csearch`", csearch, most_times=1)
        yield Row(f"`search`, {kind}", fresh, "ripgrep", ripgrep, most_times=1)
        yield Row(f"`search`, {kind}", fresh, "`git status`", status, most_times=1.2)
    check_against_ripgrep(home, corpus, ["include"])
    ours, ripgrep = medians(
        7, home.timer(corpus, PROGRAM, "search", "--cached", "include"), home.timer(corpus, *RIPGREP, "include")
    )
    yield Row("`search --cached`, most files match", ours, "ripgrep", ripgrep, most_times=1.5)


def check_against_ripgrep(home: Home, corpus: Path, pattern: list[str]) -> None:
    outputs = []
    for command in [RIPGREP, [PROGRAM, "search"], [PROGRAM, "search", "--cached"]]:
        home.run(corpus, *command, *pattern)
        outputs.append(sorted(home.output().splitlines()))
    if not outputs[0] == outputs[1] == outputs[2]:
        raise SystemExit(f"the results for {pattern} differ from ripgrep's: {[len(lines) for lines in outputs]} lines")

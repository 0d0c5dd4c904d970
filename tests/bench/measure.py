"""Runs whole processes in a scratch HOME, and times them."""

import fcntl
import io
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = str(SOURCE / "target/release/codeindex-sync")
FAKE_SERVER = str(SOURCE / "target/release/examples/fake-server")
TOOLS = SOURCE / "target/tools"
GIT_CONFIG = "[user]\nname = Bench\nemail = bench@example.invalid\n[maintenance]\nauto = false\n[gc]\nauto = 0\n"
# Longer than a watcher waits for edits to pause.
SAVE_PAUSE_SECONDS = 0.5


@dataclass
class Cost:
    seconds: float
    megabytes: float


class Home:
    """An empty HOME. `tools` are put first on its PATH."""

    def __init__(self, path: Path, *tools: str) -> None:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        (path / ".gitconfig").write_text(GIT_CONFIG)
        self.path = path
        self.state = path / ".local/state/codeindex-sync"
        search_path = [str(TOOLS / tool / "bin") for tool in tools] + [os.environ["PATH"]]
        self.env = {"HOME": str(path), "PATH": ":".join(search_path), "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["CODEINDEX_SYNC_CACHE"] = str(path.parent / "cache")

    def run(self, folder: Path, *words: str, status: int = 0) -> Cost:
        """Expects the exit `status`. Output goes to a file, since some programs do less for /dev/null."""
        program = shutil.which(words[0], path=self.env["PATH"])
        if program is None:
            raise SystemExit(f"{words[0]} is not installed")
        os.chdir(folder)
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, str(self.path / "output"), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        (self.path / "output").unlink(missing_ok=True)
        began = time.perf_counter()
        _, wait_status, usage = os.wait4(os.posix_spawn(program, words, self.env, file_actions=streams), 0)
        seconds = time.perf_counter() - began
        if os.waitstatus_to_exitcode(wait_status) != status:
            raise SystemExit(f"{words} failed: {self.output()[-2000:]!r}")
        return Cost(seconds, usage.ru_maxrss / 1000)

    def output(self) -> bytes:
        return (self.path / "output").read_bytes()

    def shell(self, folder: Path, script: str) -> None:
        subprocess.run(["sh", "-ec", script], cwd=folder, env=self.env, check=True)

    def timer(self, folder: Path, *words: str, status: int = 0) -> Callable[[], float]:
        return lambda: self.run(folder, *words, status=status).seconds

    def small_repository(self, name: str) -> Path:
        self.shell(self.path, f"git init -qb main {name}; cd {name}; echo a > a; git add a; git commit -qm a")
        return self.path / name

    def use_fake_server(self, script: object) -> Path:
        folder = self.path / "fake"
        folder.mkdir(exist_ok=True)
        (folder / "script.json").write_text(json.dumps(script))
        entry = {"name": "fake", "command": FAKE_SERVER, "args": [str(folder)], "tools": {"update": "update"}}
        self.env["CODEINDEX_SYNC_CONFIG"] = str(self.path / "config.json")
        (self.path / "config.json").write_text(json.dumps({"providers": [entry]}))
        return folder

    def wait_until_idle(self) -> None:
        while any(any(self.state.glob(f"{folder}/*")) for folder in ["wakeups", "jobs"]):
            time.sleep(0.01)
        (self.state / "locks").mkdir(parents=True, exist_ok=True)
        with (self.state / "locks/drain").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)

    def configure_without_saves(self) -> None:
        """So that a `sync` has the work to do."""
        config = self.path / ".config/codeindex-sync/config.json"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(json.dumps({"providers": [{"name": "local", "plugin": "local", "onSave": False}]}))

    def wait_for_watcher(self, repository: Path) -> int:
        """Returns the id of the watcher that a sync has started, once the job at its start is done."""
        while True:
            self.run(repository, PROGRAM, "watch", "status", "--json")
            [checkout] = [found for found in json.loads(self.output())["checkouts"] if found["path"] == str(repository)]
            if checkout["state"] == "watched":
                self.wait_until_saves_are_synced()
                return int(checkout["pid"])
            if "no watcher runs" not in checkout.get("reason", "no watcher runs"):
                raise SystemExit(f"{repository} is scanned: {checkout['reason']}")
            time.sleep(0.1)

    def wait_until_saves_are_synced(self) -> None:
        time.sleep(SAVE_PAUSE_SECONDS)
        self.wait_until_idle()

    def stop_watchers(self) -> None:
        self.run(self.path, PROGRAM, "watch", "stop", "--all")
        self.wait_until_idle()

    def disk_megabytes(self) -> float:
        """Of all indexes. Hard links count once."""
        files = [path.stat() for path in (self.state / "indexes").rglob("*") if path.is_file()]
        return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


class Served:
    """A running `serve`, or another MCP server, as an agent has it."""

    def __init__(self, home: Home, repository: Path, command: tuple[str, ...] = (PROGRAM, "serve")) -> None:
        self.process = subprocess.Popen(
            command, cwd=repository, env=home.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = (
            self.process.stdin,
            io.BufferedReader(io.FileIO(self.process.stdout.fileno(), closefd=False)),
        )
        client = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.requests.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def request(self, method: str, params: object) -> tuple[float, bytes]:
        line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
        began = time.perf_counter()
        self.requests.write(line)
        reply = self.replies.readline()
        return time.perf_counter() - began, reply

    def search(self, words: list[str]) -> tuple[float, list[bytes]]:
        """`words` are as for `search`. Returns the seconds taken, and the lines found."""
        arguments = {"pattern": words[-1], "ignoreCase": "-i" in words}
        seconds, reply = self.request("tools/call", {"name": "search", "arguments": arguments})
        return seconds, json.loads(reply)["result"]["content"][0]["text"].encode().splitlines()

    def close(self) -> None:
        self.requests.close()
        self.process.wait()


def medians(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """In milliseconds. The timers take turns, so that noise hits them alike; the first round warms up."""
    times = [[timer() for timer in timers] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) * 1000 for column in zip(*times, strict=True)]

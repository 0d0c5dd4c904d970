"""Runs whole processes in a scratch HOME, and times them."""

import fcntl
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

    def run(self, folder: Path, *words: str) -> Cost:
        """Output goes to a file, since some programs do less for /dev/null."""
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
        _, status, usage = os.wait4(os.posix_spawn(program, words, self.env, file_actions=streams), 0)
        seconds = time.perf_counter() - began
        if status != 0:
            raise SystemExit(f"{words} failed: {self.output()[-2000:]!r}")
        return Cost(seconds, usage.ru_maxrss / 1000)

    def output(self) -> bytes:
        return (self.path / "output").read_bytes()

    def shell(self, folder: Path, script: str) -> None:
        subprocess.run(["sh", "-ec", script], cwd=folder, env=self.env, check=True)

    def timer(self, folder: Path, *words: str) -> Callable[[], float]:
        return lambda: self.run(folder, *words).seconds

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
        with (self.state / "locks/drain").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)

    def disk_megabytes(self) -> float:
        """Of all indexes. Hard links count once."""
        files = [path.stat() for path in (self.state / "indexes").rglob("*") if path.is_file()]
        return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def medians(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """In milliseconds. The timers take turns, so that noise hits them alike; the first round warms up."""
    times = [[timer() for timer in timers] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) * 1000 for column in zip(*times, strict=True)]

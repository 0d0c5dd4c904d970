"""The built-in `symbols`: its speed on the Linux tree, and what it finds beside Universal Ctags.

--earlier is a release build of commit ae09b3f, the last that had its languages linked into `symbols`.

--checkouts holds the repositories below, each in a folder of its own name, except that Dapper is in `dapper` and fmt in
`fmtlib`. After the first twelve come two each for Kotlin, Swift, Scala, Dart, Lua, shell, Vue, Svelte, notebooks and
CUDA. The counts are those that docs/performance.md sums up: the definitions that Ctags 5.9 finds, without anonymous
ones and PHP's imports; those of them whose name we lack within three lines; the files outside C and C++; and those of
them with a parse error.

    On GitHub                          Commit       Ctags  Missed  Files  Errors
    tokio-rs/axum                      309d1bd953   2,941       0    293       0
    go-chi/chi                         a54874f0e2     444       0     74       0
    DapperLib/Dapper                   288730e69b   1,939       4    155       0
    expressjs/express                  8e022edc91     352      11     76       0
    pallets/flask                      258d68b6ff   1,624       0     77       0
    fmtlib/fmt                         382609a920   7,574      18      7       0
    google/gson                        f4d371d29c   3,709       0    251       0
    libuv/libuv                        40178b916e   6,058       3      5       0
    Seldaek/monolog                    68b974809b   1,611       0    214       0
    rack/rack                          ca8a404704     907       5     87       2
    psf/requests                       ef439eb779     758       0     33       0
    colinhacks/zod                     c7805073fe   2,561     106    326       0
    square/okhttp                      1682d9bac8   8,105       1    620       0
    Kotlin/kotlinx.coroutines          792ac67bdc   8,597      79  1,070       0
    Alamofire/Alamofire                7595cbcf59     838      42    108       0
    vapor/vapor                        13efaeefd5       0       0    242       0
    typelevel/cats                     7f2dce5162       4       0    839       0
    http4s/http4s                      95ece6c737       0       0    648       0
    felangel/bloc                      61ef3b1d76     242      22    614      16
    dart-lang/http                     a0d49cb2f8     113       1    328       0
    luarocks/luarocks                  2d2cc8eff2   1,412       4    190       1
    nvim-telescope/telescope.nvim      7d324792b7     962      33     71       0
    nvm-sh/nvm                         b17550a0b9     816       1    296       0
    Bash-it/bash-it                    0f04edce0c   1,867       0    304       0
    vuejs/vitepress                    ed2bfb266e     562     153    234       3
    PanJiaChen/vue-element-admin       6858a9ad67     198      42    201       0
    huntabyte/bits-ui                  d9cc7ccd80   2,359     203    912       0
    sveltejs/realworld                 e80873cac4      26       2     39       0
    rasbt/LLMs-from-scratch            28c65cdfbc   1,471       0    197       0
    jakevdp/PythonDataScienceHandbook  d66231454e      36       0    113       2
    karpathy/llm.c                     f1e2ace651     948       1     27       0
    NVlabs/tiny-cuda-nn                6ee3546bda   6,057      10     11       0
"""

import json
import os
import random
import re
import resource
import shlex
import shutil
import signal
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import names
from measure import PROGRAM, SOURCE, Home, medians
from peers import NAME, Row, percentile_rows, read_into_cache

EDITED = "net/mac80211/status.c"
COMMON_FIELD = "net_device.flags"
FUNCTION_COUNT = 100
SEED = 1
MAX_FILE_BYTES = 1 << 20
LANGUAGES = "C,C++,C#,CUDA,Go,Java,JavaScript,Kotlin,Lua,PHP,Python,Ruby,Rust,Sh,TypeScript"
EXTENSIONS = ["c", "h", "cc", "cpp", "cs", "go", "java", "js", "ts", "tsx", "php", "py", "rb", "rs"]
FUNCTIONS = {"function", "func", "method", "methodSpec", "singletonMethod", "generator", "getter", "setter"}
TYPES = {"class", "struct", "union", "enum", "interface", "trait", "typedef", "type", "talias", "alias", "annotation"}
# Ctags' word for a Python method, for a PHP import, and for a C# `#define`.
EXCEPTIONS = {("Python", "member"): True, ("PHP", "alias"): False, ("C#", "macro"): False}
# What a tag's line must have. Ctags also takes a Kotlin lambda, a Lua call with a function among its arguments, and
# a shell array for functions, and cuts the names of shell aliases short.
REQUIRED_IN_LINE = {
    ("Kotlin", "method"): r"\bfun\b.*NAME",
    ("Lua", "function"): r"\bfunction\s+[\w.:]*NAME|NAME\s*=\s*function\b",
    ("Sh", "function"): r"\bfunction\s+NAME|NAME(?<!=)\s*\(\s*\)",
    ("Sh", "alias"): r"\balias\s+['\"]?NAME['\"]?=",
}
C_FAMILY = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".cu", ".cuh", ".inc", ".def")
# The two may put a definition whose head spans lines on different ones.
NEAR_LINES = 3


def speed(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(corpus, "git worktree prune; git reset -q --hard corpus")
    for plugin in ["symbols", "c", "python", "rust", "shell"]:
        home.run(corpus, PROGRAM, "plugin", "inspect", plugin)
    read_into_cache(home, corpus)
    cindex = home.run(corpus, "cindex", str(corpus))
    before = cpu_seconds()
    first = home.run(corpus, PROGRAM, "def", NAME)
    seconds, answer, parsed = cpu_seconds() - before, results(home), parsed_megabytes(home, corpus)
    yield Row("First `def`", first.seconds, "`cindex`", cindex.seconds, "s", most_times=5)
    yield Row(f"First `def`, CPU time for {parsed:.0f} MB", seconds, "2 MB a second", parsed / 2, "s", most_times=1)
    yield Row("First `def`, memory", first.megabytes, "the limit", 500, "MB", most_times=1)
    yield Row("Its index", home.disk_megabytes(), "the limit", 414, "MB", most_times=1)

    home.run(corpus, PROGRAM, "sync")
    home.shell(corpus, "sync")
    home.wait_for_watcher(corpus)
    define = home.timer(corpus, PROGRAM, "def", NAME)
    ours, uses, cached = medians(
        50,
        define,
        home.timer(corpus, PROGRAM, "refs", NAME),
        home.timer(corpus, PROGRAM, "search", "--cached", NAME),
    )
    yield Row("`def`", ours, "`search --cached`", cached, most_times=2)
    yield Row("`refs`", uses, "`search --cached`", cached)
    yield from misses(home, corpus)
    unwatched = home.timer(corpus, "env", "CODEINDEX_SYNC_WATCH=never", PROGRAM, "def", NAME)
    scanning, git = medians(15, unwatched, home.timer(corpus, "git", "status"))
    yield Row("`def` with no watcher", scanning, "`git status`", git, most_times=0.6)

    yield from resolving(home, corpus)

    def after_edit() -> float:
        home.wait_until_saves_are_synced()
        home.shell(corpus, f"echo 'int added_{time.time_ns()};' >> {EDITED}")
        return define()

    [edited] = medians(20, after_edit)
    yield Row("`def` straight after an edit", edited, "`def`", ours, most_more=150)
    home.stop_watchers()
    home.shell(corpus, "git reset -q --hard corpus")
    yield resumed(scratch, corpus, first.seconds, answer)
    yield on_two_cores(scratch, corpus)


def misses(home: Home, corpus: Path) -> Iterator[Row]:
    found = home.timer(corpus, PROGRAM, "def", NAME)
    times = []
    for name in names.draw(home, corpus, SEED):
        missed, finds = medians(3, home.timer(corpus, PROGRAM, "def", name.typo, status=1), found)
        times.append((missed, finds))
    yield from percentile_rows("`def` of a mistyped name", times, "one that finds", (3, None))


def resolving(home: Home, corpus: Path) -> Iterator[Row]:
    positions = random_functions(home, corpus)
    for command in ["refs", "callers"]:
        # A function that nothing uses gives the exit status 1.
        script = f'{PROGRAM} {command} "$0"; [ $? -le 1 ]'
        times = [medians(3, home.timer(corpus, "sh", "-c", script, position))[0] for position in positions]
        yield Row(f"`{command}` of a random function, median", statistics.median(times), "the target", 30, most_times=1)
        slow = statistics.quantiles(times, n=10)[-1]
        yield Row(f"`{command}` of a random function, nine in ten", slow, "the target", 150, most_times=1)
    common = home.run(corpus, PROGRAM, "refs", COMMON_FIELD)
    yield Row(f"`refs {COMMON_FIELD}`", common.seconds, "the target", 2, "s", most_times=1)
    yield Row(f"`refs {COMMON_FIELD}`, memory", common.megabytes, "the target", 300, "MB", most_times=1)


def random_functions(home: Home, corpus: Path) -> list[str]:
    """Returns the positions of functions, one from each of some C files."""
    chance = random.Random(SEED)
    home.run(corpus, "git", "ls-files", "*.c")
    paths = home.output().decode().splitlines()
    positions: list[str] = []
    while len(positions) < FUNCTION_COUNT:
        path = chance.choice(paths)
        parts = json_lines(home, corpus, f"{PROGRAM} outline --json {shlex.quote(path)}; [ $? -le 1 ]")
        functions = [part["data"] for part in parts if part["data"]["kind"] == "function"]
        if functions:
            function = chance.choice(functions)
            positions.append(f"{path}:{function['line']}:{function['column']}")
    return positions


def on_two_cores(scratch: Path, corpus: Path) -> Row:
    seconds = []
    for count in [2, 1]:
        home = Home(scratch / "home")
        home.env["CODEINDEX_SYNC_WATCH"] = "never"
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
        seconds.append(home.run(corpus, "taskset", "--cpu-list", cores, PROGRAM, "def", NAME).seconds)
    return Row("First `def` on two cores", seconds[0], "on one", seconds[1], "s", most_times=1 / 1.7)


def first_use(scratch: Path, checkouts: Path, earlier: Path) -> Iterator[Row]:
    """Compares with `earlier`, the last build that had its languages linked into `symbols`."""

    def first_def(program: str) -> float:
        home = Home(scratch / "home")
        home.env["CODEINDEX_SYNC_CACHE"] = str(home.path / "cache")
        return home.run(checkouts / "flask", program, "def", "Flask").seconds

    ours, before = medians(9, lambda: first_def(PROGRAM), lambda: first_def(str(earlier)))
    yield Row("First `def` ever, in flask", ours, "with linked languages", before, most_times=1 / 3)
    sizes = [Path(program).stat().st_size / 1e6 for program in [PROGRAM, str(earlier)]]
    yield Row("The binary", sizes[0], "with linked languages", sizes[1], "MB", most_more=4)
    shutil.rmtree(SOURCE / "target/package", ignore_errors=True)
    subprocess.run(["cargo", "package", "--quiet", "--locked", "--no-verify", "--allow-dirty"], cwd=SOURCE, check=True)
    [package] = (SOURCE / "target/package").glob("*.crate")
    yield Row("The packaged crate", package.stat().st_size / 1e6, "the limit of crates.io", 10, "MB", most_times=1)


def results(home: Home) -> bytes:
    """The last command's output, without the line that says what it waited for."""
    return b"".join(line for line in home.output().splitlines(keepends=True) if b"waiting for" not in line)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def parsed_megabytes(home: Home, corpus: Path) -> float:
    home.run(corpus, "git", "ls-files", "-z", *(f"*.{extension}" for extension in EXTENSIONS))
    sizes = [(corpus / name.decode()).lstat().st_size for name in home.output().split(b"\0") if name]
    return sum(size for size in sizes if size <= MAX_FILE_BYTES) / 1e6


def resumed(scratch: Path, corpus: Path, first_seconds: float, answer: bytes) -> Row:
    home = Home(scratch / "home")
    home.env["CODEINDEX_SYNC_WATCH"] = "never"
    with subprocess.Popen([PROGRAM, "def", NAME], cwd=corpus, env=home.env) as killed:
        time.sleep(first_seconds * 0.75)
        killed.send_signal(signal.SIGKILL)
    seconds = home.run(corpus, PROGRAM, "def", NAME).seconds
    if results(home) != answer:
        raise SystemExit(f"the resumed index answers {results(home)!r}, and not {answer!r}")
    return Row("First `def`, killed three quarters through: the rest", seconds, "all of it", first_seconds, "s")


def recall(scratch: Path, checkouts: Path) -> Iterator[str]:
    home = Home(scratch / "home")
    yield "\n| Folder | Ctags finds | Of which we miss | Files with symbols, without C | Of which have an error |"
    yield "|---|--:|--:|--:|--:|"
    for checkout in sorted(path for path in checkouts.iterdir() if (path / ".git").exists()):
        lines = defaultdict(list)
        parsed, failed = set(), set()
        for part in json_lines(home, checkout, f"{PROGRAM} outline --json ."):
            data = part["data"]
            if part["type"] == "hit":
                lines[data["path"], plain(data["name"])].append(data["line"])
                parsed.add(data["path"])
            elif re.search("syntax errors|not parsed|parser's limits", data["message"]):
                failed.update(data["paths"])
        ctags = f"git ls-files | ctags --languages={LANGUAGES} --output-format=json --fields=+nKl -L - -f -"
        wanted = list(filter(is_compared, json_lines(home, checkout, ctags)))
        missed = [
            tag
            for tag in wanted
            if all(abs(line - tag["line"]) > NEAR_LINES for line in lines[tag["path"], plain(tag["name"])])
        ]
        (scratch / f"missed-in-{checkout.name}.json").write_text(json.dumps(missed, indent=1))
        counts = [len([path for path in paths if not path.endswith(C_FAMILY)]) for paths in [parsed | failed, failed]]
        yield f"| {checkout.name} | {len(wanted):,} | {len(missed):,} | {counts[0]:,} | {counts[1]:,} |"


def json_lines(home: Home, checkout: Path, command: str) -> list[dict[str, Any]]:
    output = subprocess.run(command, shell=True, cwd=checkout, env=home.env, check=True, capture_output=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def plain(name: str) -> str:
    """Ctags writes `operator ==` with a space, and a method in C# or Lua with its interface or table."""
    return re.split(r"\.|(?<!:):(?!:)", name.replace(" ", "").strip("`"))[-1]


def is_compared(tag: dict[str, Any]) -> bool:
    if tag["_type"] != "tag" or re.match("__anon|[Aa]nonymous", tag["name"]):
        return False
    if required := REQUIRED_IN_LINE.get((tag["language"], tag["kind"])):
        return re.search(required.replace("NAME", re.escape(tag["name"])), tag["pattern"]) is not None
    return EXCEPTIONS.get((tag["language"], tag["kind"]), tag["kind"] in FUNCTIONS | TYPES | {"macro"})

"""Keeps a list of a project's TODO comments."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.indexer import Failure, Outcome, Outcome_Done, Outcome_Failed
from wit_world.exports.search import Answer, Answer_Hits, Hit
from wit_world.imports.description import Manifest
from wit_world.imports.files import ChangeKind, Content_Text
from wit_world.imports.log import Level, log
from wit_world.imports.queries import Query
from wit_world.imports.tool_calls import ToolAnswer, ToolCall, ToolHit
from wit_world.imports.types import Request

STORED_AS = "todos.json"
MAX_FILE_BYTES = 1 << 20
LIST_SCHEMA = {
    "type": "object",
    "properties": {"folder": {"type": "string", "description": "Only in this folder."}},
    "additionalProperties": False,
}

# Line numbers and lines, by path.
Todos = dict[str, list[tuple[int, str]]]


class Indexer(exports.Indexer):
    def describe(self, manifest: Manifest) -> None:
        manifest.identify("example-name", "0.1.0", "Lists TODO comments")
        manifest.need_checkout()
        manifest.need_data()
        about = "Lists the project's TODO comments."
        manifest.add_tool("list", about, json.dumps(LIST_SCHEMA), True)

    def index(self, request: Request) -> Outcome:
        try:
            return Outcome_Done(update(request))
        except Err as error:
            return Outcome_Failed(Failure(reason=error.value, retry=False))


class Search(exports.Search):
    def search(self, request: Request, query: Query) -> Answer:
        wanted = query.text()
        hits = [
            Hit(path=path, line=line, score=None, text=text)
            for path, lines in sorted(load(request).items())
            for line, text in lines
            if wanted in text
        ]
        return Answer_Hits(hits[: query.limit()])


class Tools(exports.Tools):
    def call_tool(self, request: Request, call: ToolCall, answer: ToolAnswer) -> None:
        # There is only one tool, and the host has checked the arguments against its schema.
        folder = json.loads(call.arguments()).get("folder", "").strip("/")
        for path, lines in sorted(load(request).items()):
            if not folder or path.startswith(f"{folder}/"):
                for line, text in lines:
                    answer.add_hit(ToolHit(path, line, line, text, fields="{}"))


def load(request: Request) -> Todos:
    todos: Todos = json.loads(request.load(STORED_AS) or b"{}")
    return todos


def update(request: Request) -> str:
    words: list[str] = json.loads(request.settings()).get("words", ["TODO", "FIXME"])
    todos = {} if request.start_over() else load(request)
    checkout = request.checkout()
    changes = checkout.changes()
    for change in changes:
        # Whatever its kind, since an interrupted job may have applied it already.
        todos.pop(change.path, None)
    to_read = [change.path for change in changes if change.kind != ChangeKind.DELETED]
    reader = checkout.read_text(to_read, MAX_FILE_BYTES)
    while batch := reader.next():
        for file in batch:
            if not isinstance(file.content, Content_Text):
                continue
            if found := find(file.content.value.decode(errors="replace"), words):
                todos[file.path] = found
    request.store(STORED_AS, json.dumps(todos).encode())
    total = sum(map(len, todos.values()))
    log(Level.INFO, f"read {len(to_read)} files; {total} TODOs in all")
    return f"{total} TODOs"


def find(text: str, words: list[str]) -> list[tuple[int, str]]:
    lines = enumerate(text.split("\n"), start=1)
    return [(at, line.strip()) for at, line in lines if any(w in line for w in words)]

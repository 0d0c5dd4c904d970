//! The official Python MCP client, for asking a server directly.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::{Repo, Value, json, source, tool};

pub struct Client {
    pub tools: Value,
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    /// Starts the server of a provider entry, in `dir`.
    pub fn start(dir: &Repo, entry: &Value) -> Self {
        let text = |value: &Value| {
            value
                .as_str()
                .unwrap()
                .replace("${projectPath}", dir.path())
        };
        let mut command = dir.command(tool("mcp-1").join("python"));
        command
            .arg(source("tests/real/call_tool.py"))
            .arg(text(&entry["command"]));
        command.args(entry["args"].as_array().into_iter().flatten().map(text));
        command.envs(
            entry["env"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, text(value))),
        );
        let errors = std::fs::File::create(dir.dir.with_extension("client-log")).unwrap();
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors)
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut client = Self {
            tools: Value::Null,
            process,
            replies,
        };
        client.tools = client.reply();
        client
    }

    fn reply(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().expect("the client ended").unwrap()).unwrap()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        writeln!(
            self.process.stdin.as_ref().unwrap(),
            "{}",
            json!([tool, arguments])
        )
        .unwrap();
        self.reply()
    }

    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments)["content"][0]["text"]
            .as_str()
            .unwrap()
            .into()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

//! A session with our own MCP server.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{PROGRAM, Repo, Value, json, merged};

pub struct Served {
    pub process: Child,
    /// The reply to `initialize`.
    pub greeting: Value,
    messages: Lines<BufReader<ChildStdout>>,
    was_killed: bool,
}

impl Served {
    pub fn start(mut program: Command) -> Self {
        Self::start_as_given(program.arg("serve"))
    }

    /// Starts a server that waits for a first index, however busy the machine is.
    pub fn start_patient(mut program: Command) -> Self {
        Self::start_as_given(program.args(["serve", "--wait", "600"]))
    }

    pub fn start_as_given(command: &mut Command) -> Self {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut served = Self {
            messages: BufReader::new(process.stdout.take().unwrap()).lines(),
            process,
            greeting: Value::Null,
            was_killed: false,
        };
        let client = json!({"name": "test", "version": "1"});
        served.greeting = served.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        served.send(json!({"method": "notifications/initialized"}));
        served
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.was_killed = true;
    }

    pub fn send(&self, message: Value) {
        writeln!(
            self.process.stdin.as_ref().unwrap(),
            "{}",
            merged(message, json!({"jsonrpc": "2.0"}))
        )
        .unwrap();
    }

    pub fn next_message(&mut self) -> Value {
        self.messages
            .next()
            .expect("the server ended")
            .unwrap()
            .parse()
            .unwrap()
    }

    /// Returns the first message that follows, which need not be the reply.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        self.next_message()
    }

    /// Returns whether it failed, and its text.
    pub fn call(&mut self, tool: &str, arguments: Value) -> (bool, String) {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .or(reply["error"]["message"].as_str());
        (reply["result"]["isError"] != false, text.unwrap().into())
    }

    /// Every line of a list, through all of its pages.
    pub fn all_pages(&mut self, tool: &str, mut arguments: Value) -> Vec<String> {
        let mut lines = Vec::new();
        loop {
            let (failed, text) = self.call(tool, arguments.clone());
            assert!(!failed && text.len() < 41_000, "{text}");
            lines.extend(
                with_paths_on_each_line(&text)
                    .lines()
                    .filter(|line| !line.starts_with('['))
                    .map(String::from),
            );
            let Some((_, rest)) = text.rsplit_once("pass cursor \"") else {
                return lines;
            };
            arguments["cursor"] = rest.split('"').next().into();
        }
    }
}

/// Rewrites a reply that has its paths in headings, such as `#1 a.py`, as `path:line:` on each line.
pub fn with_paths_on_each_line(reply: &str) -> String {
    if !reply.starts_with("#1 ") {
        return reply.into();
    }
    let mut paths = Vec::new();
    let mut path = "";
    let mut text = String::new();
    for line in reply.lines() {
        if let Some(heading) = line.strip_prefix('#') {
            let (number, new_path) = heading.split_once(' ').unwrap_or((heading, ""));
            if !new_path.is_empty() {
                paths.push(new_path);
            }
            path = paths[number.parse::<usize>().unwrap() - 1];
        } else if line.starts_with('[') {
            text += &format!("{line}\n");
        } else {
            text += &format!("{path}:{line}\n");
        }
    }
    text
}

impl Drop for Served {
    fn drop(&mut self) {
        assert!(
            self.process.wait().unwrap().success() || self.was_killed || std::thread::panicking()
        );
    }
}

impl Repo<'_> {
    /// One call, in a session of its own.
    pub fn call_tool(&self, tool: &str, arguments: Value) -> (bool, String) {
        Served::start(self.command(PROGRAM)).call(tool, arguments)
    }
}

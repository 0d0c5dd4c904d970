//! An MCP server that follows a script, for what no real one will do on demand.
//!
//! `fake-server DIR` reads `DIR/script.json`, and appends all that it sees to `DIR/events.jsonl`.
//! The script maps `start`, `eof`, a method or a tool's name to a list of turns. A turn is a list
//! of actions; each occasion takes the next turn, across processes, and the last one repeats.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Action {
    /// Answers with text, in which `$PATH` is the `projectPath` argument.
    Reply(String),
    ToolError(String),
    Result(Value),
    RpcError(Value),
    /// `notifications/message` with these params.
    Log(Value),
    /// A line, in which `$ID` is the pending request's id.
    Raw(String),
    Bytes(Vec<u8>),
    Stderr(String),
    /// Sends a request under the pending request's id, and waits for the answer.
    Ask(String),
    /// This many MiB without a line break.
    Unbroken {
        stderr: bool,
        mebibytes: usize,
    },
    Flood(usize),
    /// Waits until this file exists in DIR.
    Await(String),
    Shell(String),
    /// From now on ignores SIGTERM, and has a child that does too.
    Stubborn,
    Exit(i32),
}

struct Server {
    dir: PathBuf,
    script: Value,
}

fn main() {
    let dir = PathBuf::from(std::env::args().nth(1).expect("the folder"));
    let script = serde_json::from_slice(&fs::read(dir.join("script.json")).unwrap()).unwrap();
    let server = Server { dir, script };
    let cwd = std::env::current_dir().unwrap();
    let env: std::collections::BTreeMap<_, _> = std::env::vars().collect();
    let args: Vec<_> = std::env::args().skip(2).collect();
    let cwd_entries = fs::read_dir(&cwd).unwrap().count();
    server.on(
        "start",
        &json!({"cwd": cwd, "cwdEntries": cwd_entries, "env": env, "args": args}),
        json!([]),
    );
    while let Some(message) = read() {
        match message["method"].as_str().unwrap_or("response") {
            "tools/call" => server.on(
                message["params"]["name"].as_str().unwrap(),
                &message,
                json!([{"reply": "Updated: 1"}]),
            ),
            "initialize" => {
                let result = json!({"protocolVersion": message["params"]["protocolVersion"], "capabilities": {}});
                server.on("initialize", &message, json!([{"result": result}]));
            }
            method if message.get("id").is_some() && method != "response" => {
                server.on(
                    method,
                    &message,
                    json!([{"rpcError": {"code": -32601, "message": "Method not found"}}]),
                );
            }
            other => server.on(other, &message, json!([])),
        }
    }
    server.on("eof", &Value::Null, json!([]));
    server.record("end", &Value::Null);
}

fn read() -> Option<Value> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

fn send(bytes: impl AsRef<[u8]>) {
    let _ = io::stdout().write_all(&[bytes.as_ref(), b"\n"].concat());
}

fn log(params: Value) {
    send(
        json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params}).to_string(),
    );
}

impl Server {
    fn record(&self, event: &str, message: &Value) {
        let line = format!(
            "{}\n",
            json!({"event": event, "pid": std::process::id(), "message": message})
        );
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(self.dir.join("events.jsonl"))
            .unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }

    fn on(&self, event: &str, message: &Value, default_turn: Value) {
        let history = fs::read_to_string(self.dir.join("events.jsonl")).unwrap_or_default();
        let earlier = history
            .matches(&format!("{{\"event\":{}", json!(event)))
            .count();
        self.record(event, message);
        let turns = self.script[event].as_array();
        let turn = turns
            .and_then(|turns| turns.get(earlier).or(turns.last()))
            .unwrap_or(&default_turn);
        for action in Vec::<Action>::deserialize(turn).unwrap() {
            self.act(action, message);
        }
    }

    fn act(&self, action: Action, message: &Value) {
        let id = &message["id"];
        let answer = |key: &str, body: Value| {
            send(json!({"jsonrpc": "2.0", "id": id, key: body}).to_string())
        };
        let path = message["params"]["arguments"]["projectPath"]
            .as_str()
            .unwrap_or_default();
        let content = |text: String| json!([{"type": "text", "text": text.replace("$PATH", path)}]);
        match action {
            Action::Reply(text) => answer("result", json!({"content": content(text)})),
            Action::ToolError(text) => {
                answer("result", json!({"content": content(text), "isError": true}))
            }
            Action::Result(result) => answer("result", result),
            Action::RpcError(error) => answer("error", error),
            Action::Log(params) => log(params),
            Action::Raw(line) => send(line.replace("$ID", &id.to_string())),
            Action::Bytes(bytes) => drop(
                io::stdout()
                    .write_all(&bytes)
                    .and_then(|()| io::stdout().flush()),
            ),
            Action::Stderr(line) => drop(io::stderr().write_all(format!("{line}\n").as_bytes())),
            Action::Ask(method) => {
                answer("method", method.into());
                self.record("answer", &read().unwrap_or_default());
            }
            Action::Unbroken { stderr, mebibytes } => {
                let mut stream: Box<dyn Write> = if stderr {
                    Box::new(io::stderr())
                } else {
                    Box::new(io::stdout())
                };
                let chunk = vec![b'x'; 1 << 20];
                (0..mebibytes).for_each(|_| stream.write_all(&chunk).unwrap());
                stream.write_all(b"\n").unwrap();
            }
            Action::Flood(lines) => {
                (0..lines).for_each(|number| log(json!({"data": format!("line {number}")})))
            }
            Action::Await(file) => {
                while self.dir.exists() && !self.dir.join(&file).exists() {
                    std::thread::sleep(Duration::from_millis(5));
                }
            }
            Action::Shell(script) => {
                let mut shell = Command::new("sh");
                shell
                    .args(["-c", &script])
                    .current_dir(&self.dir)
                    .stdin(std::process::Stdio::null());
                assert!(shell.stdout(io::stderr()).status().unwrap().success());
            }
            Action::Stubborn => {
                signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default()).unwrap();
                #[expect(clippy::zombie_processes, reason = "the supervisor must end it")]
                let child = Command::new("sh")
                    .args(["-c", "trap '' TERM; exec sleep 600"])
                    .spawn()
                    .unwrap();
                self.record("child", &child.id().into());
            }
            Action::Exit(code) => std::process::exit(code),
        }
    }
}

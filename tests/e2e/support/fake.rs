//! Scripts the fake MCP server, and reads what it saw.

use std::path::{Path, PathBuf};

use super::{PROGRAM, Value, World, json, merged, wait_until};

pub struct Fake {
    pub dir: PathBuf,
    name: String,
}

impl Fake {
    pub fn new(world: &World, name: &str, script: Value) -> Self {
        let fake = Self {
            dir: world.home.join("fakes").join(name),
            name: name.into(),
        };
        std::fs::create_dir_all(&fake.dir).unwrap();
        fake.rescript(script);
        fake
    }

    pub fn program() -> PathBuf {
        let program = Path::new(PROGRAM).with_file_name("examples/fake-server");
        assert!(program.exists(), "build it first: cargo build --examples");
        program
    }

    /// See `tests/fake-server` for the language.
    pub fn rescript(&self, script: Value) {
        std::fs::write(self.dir.join("script.json"), script.to_string()).unwrap();
    }

    /// A provider entry for it, with `extra` put over it.
    pub fn entry(&self, extra: Value) -> Value {
        let tools = json!({"update": "update", "index": "index"});
        let entry = json!({"name": self.name, "command": Self::program(), "args": [self.dir], "tools": tools, "pollIntervalMs": 10});
        merged(entry, extra)
    }

    pub fn events(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.dir.join("events.jsonl")).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The message of each event with this name.
    pub fn seen(&self, event: &str) -> Vec<Value> {
        self.events()
            .into_iter()
            .filter(|seen| seen["event"] == event)
            .map(|mut seen| seen["message"].take())
            .collect()
    }

    pub fn arguments(&self, tool: &str) -> Vec<Value> {
        self.seen(tool)
            .iter()
            .map(|call| call["params"]["arguments"].clone())
            .collect()
    }

    /// The project of each call to `update`.
    pub fn updated(&self) -> Vec<String> {
        self.arguments("update")
            .iter()
            .map(|arguments| arguments["projectPath"].as_str().unwrap().into())
            .collect()
    }

    #[track_caller]
    pub fn wait_for(&self, event: &str, times: usize) {
        wait_until(
            &format!("the server has seen {event} {times} times"),
            || self.seen(event).len() >= times,
        );
    }

    /// Ends an `await` action.
    pub fn release(&self, file: &str) {
        std::fs::write(self.dir.join(file), "").unwrap();
    }

    /// Undoes `release`.
    pub fn hold(&self, file: &str) {
        std::fs::remove_file(self.dir.join(file)).unwrap();
    }

    /// Of every server started, and of their children.
    pub fn pids(&self) -> Vec<u64> {
        let servers = self
            .events()
            .into_iter()
            .filter(|seen| seen["event"] == "start")
            .map(|seen| seen["pid"].clone());
        servers
            .chain(self.seen("child"))
            .map(|pid| pid.as_u64().unwrap())
            .collect()
    }
}

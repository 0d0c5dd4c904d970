//! A session with our language server.

use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::Message;
use url::Url;

use super::{PROGRAM, Repo, Value, json};

pub struct Editor {
    process: Child,
    output: BufReader<ChildStdout>,
    dir: PathBuf,
    last_id: i64,
    /// The server's capabilities.
    pub offered: Value,
    /// Each message from the server that is no response.
    pub notifications: Vec<Value>,
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Editor {
    /// Starts the server outside `folder`, as some editors do, with that as its workspace.
    pub fn start(folder: &Repo, capabilities: Value) -> Self {
        let mut process = folder
            .world
            .command(PROGRAM, "/".as_ref())
            .args(["lsp", "--stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut editor = Self {
            output: BufReader::new(process.stdout.take().unwrap()),
            process,
            dir: folder.dir.clone(),
            last_id: 0,
            offered: Value::Null,
            notifications: Vec::new(),
        };
        let params = json!({"rootUri": editor.uri(""), "capabilities": capabilities});
        editor.offered = editor.request("initialize", params)["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, path: &str) -> String {
        Url::from_file_path(self.dir.join(path)).unwrap().into()
    }

    fn send(&mut self, message: Value) {
        let message: Message = serde_json::from_value(message).unwrap();
        message.write(self.process.stdin.as_mut().unwrap()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    /// Returns the request's id.
    pub fn start_request(&mut self, method: &str, params: Value) -> i64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Reads one message, and returns it if it is a response.
    pub fn read_message(&mut self) -> Option<Value> {
        let message = Message::read(&mut self.output).unwrap();
        let message = json!(message.expect("the server has ended"));
        if message.get("method").is_none() {
            return Some(message);
        }
        self.notifications.push(message);
        None
    }

    pub fn next_response(&mut self) -> Value {
        loop {
            if let Some(response) = self.read_message() {
                return response;
            }
        }
    }

    /// Returns the result, or the error as `{"error": …}`.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start_request(method, params);
        let mut response = self.next_response();
        assert_eq!(response["id"], id);
        match response.get("error") {
            Some(error) => json!({"error": error}),
            None => response["result"].take(),
        }
    }

    pub fn open(&mut self, path: &str, text: &str) {
        let document = json!({"uri": self.uri(path), "languageId": "", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub fn cursor(&self, path: &str, line: u32, character: u32) -> Value {
        json!({"textDocument": {"uri": self.uri(path)}, "position": {"line": line, "character": character}})
    }

    /// Sends `textDocument/METHOD` for a cursor.
    #[track_caller]
    pub fn ask(&mut self, method: &str, path: &str, line: u32, character: u32) -> Value {
        let params = self.cursor(path, line, character);
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Like `ask`, with each location as `PATH LINE:START-END`.
    #[track_caller]
    pub fn places(&mut self, method: &str, path: &str, line: u32, character: u32) -> Vec<String> {
        let locations = self.ask(method, path, line, character);
        assert!(locations.is_array(), "{locations}");
        let locations = locations.as_array().unwrap().iter();
        locations
            .map(|location| self.place(&location["uri"], &location["range"]))
            .collect()
    }

    pub fn place(&self, uri: &Value, range: &Value) -> String {
        let path = uri.as_str().unwrap().replace(&(self.uri("") + "/"), "");
        let start = &range["start"];
        let end_character = &range["end"]["character"];
        format!(
            "{path} {}:{}-{end_character}",
            start["line"], start["character"]
        )
    }

    /// Returns the texts that the user has been shown since the last call.
    pub fn take_shown_messages(&mut self) -> Vec<String> {
        let is_shown = |message: &mut Value| message["method"] == "window/showMessage";
        let shown = self.notifications.extract_if(.., is_shown);
        shown
            .map(|message| message["params"]["message"].as_str().unwrap().into())
            .collect()
    }

    /// Says `exit`, and returns the server's exit status.
    pub fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.process.wait().unwrap().code()
    }
}

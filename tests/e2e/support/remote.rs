//! An MCP server over HTTP that answers as a test says, for what no real one will do on demand.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::{Value, World, json, merged};

#[derive(Clone)]
pub struct Exchange {
    /// A tool's name, a JSON-RPC method, `response`, `GET` or `DELETE`.
    pub event: String,
    /// How many exchanges of this event came before.
    pub turn: usize,
    pub path: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct Answer {
    raw: String,
    stays_open: bool,
}

impl Answer {
    /// `headers` are whole lines.
    pub fn status(code: u16, headers: &[&str], body: &str) -> Option<Self> {
        let headers = String::from_iter(headers.iter().map(|line| format!("{line}\r\n")));
        Some(Self {
            raw: format!("HTTP/1.1 {code} X\r\nconnection: close\r\n{headers}\r\n{body}"),
            stays_open: false,
        })
    }

    pub fn json(body: &str) -> Option<Self> {
        Self::status(200, &["content-type: application/json"], body)
    }

    /// A stream that closes after these events.
    pub fn events(text: &str) -> Option<Self> {
        Self::status(
            200,
            &["content-type: text/event-stream; charset=utf-8"],
            text,
        )
    }

    /// A stream that only the client closes.
    pub fn endless(text: &str) -> Option<Self> {
        Some(Self {
            stays_open: true,
            ..Self::events(text)?
        })
    }
}

impl Exchange {
    pub fn result(&self, result: Value) -> String {
        json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result}).to_string()
    }

    pub fn reply(&self, text: &str) -> String {
        self.result(json!({"content": [{"type": "text", "text": text}]}))
    }

    /// As a server with a handshake and sessions answers.
    fn usual_answer(&self) -> Option<Answer> {
        match &*self.event {
            "initialize" => {
                let session = format!("mcp-session-id: session-{}", self.turn);
                let result = self.result(json!({"protocolVersion": "2025-06-18"}));
                Answer::status(200, &["content-type: application/json", &session], &result)
            }
            "server/discover" => Answer::status(400, &[], "Missing session ID"),
            "GET" => Answer::status(405, &[], ""),
            _ if self.body.get("id").is_none() || self.event == "response" => {
                Answer::status(202, &[], "")
            }
            _ => Answer::json(&self.reply("Updated: 1")),
        }
    }
}

pub struct Remote {
    pub url: String,
    seen: Arc<Mutex<Vec<Exchange>>>,
}

impl Remote {
    /// Where `answer` gives None, the usual answer is sent.
    pub fn serve(answer: impl Fn(&Exchange) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let remote = Self {
            url: format!("http://{}/mcp", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let (seen, answer) = (remote.seen.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    let exchange = receive(&stream, &seen)?;
                    let Answer { raw, stays_open } =
                        answer(&exchange).or_else(|| exchange.usual_answer())?;
                    stream.write_all(raw.as_bytes()).ok()?;
                    stays_open.then(|| stream.read(&mut [0]))
                });
            }
        });
        remote
    }

    /// Makes it the only provider besides `local`, named `team`.
    pub fn configure(&self, world: &World, extra: Value) {
        let tools = json!({"update": "update", "search": "search", "remove": "remove"});
        let entry = json!({"name": "team", "url": self.url, "alongside": true, "tools": tools});
        world.configure(json!({"providers": [merged(entry, extra)]}));
    }

    pub fn all(&self) -> Vec<Exchange> {
        self.seen.lock().unwrap().clone()
    }

    pub fn seen(&self, event: &str) -> Vec<Exchange> {
        self.all()
            .into_iter()
            .filter(|exchange| exchange.event == event)
            .collect()
    }

    pub fn arguments(&self, tool: &str) -> Vec<Value> {
        self.seen(tool)
            .iter()
            .map(|call| call.body["params"]["arguments"].clone())
            .collect()
    }
}

fn receive(stream: &TcpStream, seen: &Mutex<Vec<Exchange>>) -> Option<Exchange> {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter(
        reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty()),
    );
    let [verb, path, _] = Vec::from_iter(head.first()?.split(' '))[..] else {
        return None;
    };
    let fields = head.iter().filter_map(|line| line.split_once(':'));
    let headers = BTreeMap::from_iter(
        fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())),
    );
    let length = headers
        .get("content-length")
        .map_or(0, |length| length.parse().unwrap());
    let body: Value = serde_json::from_reader(reader.take(length)).unwrap_or_default();
    let named = body["params"]["name"].as_str().or(body["method"].as_str());
    let event = named
        .unwrap_or(if verb == "POST" { "response" } else { verb })
        .to_owned();
    let mut seen = seen.lock().unwrap();
    let turn = seen.iter().filter(|earlier| earlier.event == event).count();
    seen.push(Exchange {
        event,
        turn,
        path: path.into(),
        headers,
        body,
    });
    seen.last().cloned()
}

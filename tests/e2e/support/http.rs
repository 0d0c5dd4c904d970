//! Servers on loopback, which end with the test.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::wait_until;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub api_key: Option<String>,
    pub authorization: Option<String>,
    pub user_agent: Option<String>,
    pub body: String,
}

pub struct Http {
    /// As `127.0.0.1:port`.
    pub address: String,
    seen: Arc<Mutex<Vec<Request>>>,
    server: Arc<tiny_http::Server>,
}

impl Http {
    /// `answer` gives the status and the body, which for 302 is the location, and for 401 the challenge.
    pub fn serve<B: Into<Vec<u8>>>(
        mut answer: impl FnMut(&Request) -> (u16, B) + Send + 'static,
    ) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let http = Self {
            address: server.server_addr().to_string(),
            seen: Arc::default(),
            server: server.clone(),
        };
        let seen = http.seen.clone();
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let header = |name| {
                    let found = incoming
                        .headers()
                        .iter()
                        .find(|header| header.field.equiv(name));
                    found.map(|header| header.value.to_string())
                };
                let request = Request {
                    api_key: header("api-key"),
                    authorization: header("authorization"),
                    user_agent: header("user-agent"),
                    method: incoming.method().to_string(),
                    path: incoming.url().into(),
                    body: std::io::read_to_string(incoming.as_reader()).unwrap_or_default(),
                };
                seen.lock().unwrap().push(request.clone());
                let (status, body) = answer(&request);
                let body = body.into();
                let (name, value) = match status {
                    302 => ("location", &body[..]),
                    401 => ("www-authenticate", &body[..]),
                    _ => ("content-type", &b"application/json"[..]),
                };
                let header = tiny_http::Header::from_bytes(name, value).unwrap();
                let _ = incoming.respond(
                    tiny_http::Response::from_data(body)
                        .with_status_code(status)
                        .with_header(header),
                );
            }
        });
        http
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// A real server in a process of its own.
pub struct Service {
    pub address: String,
    process: Child,
}

impl Service {
    /// `command` is given a free port.
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let process = command(address.port())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let service = Self {
            address: address.to_string(),
            process,
        };
        wait_until("the service listens", || {
            TcpStream::connect(address).is_ok()
        });
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

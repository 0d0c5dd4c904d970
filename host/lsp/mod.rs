//! Our language server, which answers an editor from the same operations as `def`, `refs`, `callers` and
//! `outline`.
//!
//! This file handles the protocol's life cycle, and runs each request on a thread of its own. Messages are
//! plain JSON values, since we use few of the protocol's types.

mod call_hierarchy;
mod client;
mod documents;
mod hover;
mod navigation;
mod request;
mod request_events;
mod symbols;
mod text;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use serde_json::{Value, json};

use crate::app::App;
use crate::locations::Locations;
use crate::ops::question;
use crate::provider::Loader;
use crate::{error, log, program};
use client::{Client, MessageLevel};
use documents::Documents;
use request::RequestContext;
use request_events::RequestEvents;

/// The protocol's `TextDocumentSyncKind` for sending a document's whole text with each change.
const FULL_TEXT_SYNC: u8 = 1;

type Handler = fn(&mut RequestContext, Value) -> Result<Value>;

fn handler_for(method: &str) -> Option<Handler> {
    let handler: Handler = match method {
        "textDocument/definition" => navigation::definition,
        "textDocument/implementation" => navigation::implementation,
        "textDocument/references" => navigation::references,
        "textDocument/hover" => hover::hover,
        "textDocument/documentSymbol" => symbols::document_symbols,
        "workspace/symbol" => symbols::workspace_symbols,
        "textDocument/prepareCallHierarchy" => call_hierarchy::prepare,
        "callHierarchy/incomingCalls" => call_hierarchy::incoming_calls,
        "callHierarchy/outgoingCalls" => call_hierarchy::outgoing_calls,
        _ => return None,
    };
    Some(handler)
}

fn initialize_result(client: &Client) -> Value {
    json!({
        "serverInfo": {"name": program::NAME, "version": program::VERSION},
        "capabilities": {
            "positionEncoding": client.encoding.name(),
            "textDocumentSync": {"openClose": true, "change": FULL_TEXT_SYNC},
            "definitionProvider": true,
            "implementationProvider": true,
            "referencesProvider": true,
            "hoverProvider": true,
            "documentSymbolProvider": true,
            "workspaceSymbolProvider": true,
            "callHierarchyProvider": true,
            "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
        },
    })
}

/// Serves on stdio until the editor says `exit` or closes stdin. Returns whether it said `shutdown` first.
///
/// Running jobs are not waited for. A job stays in the queue until it is done, so it is run again later.
pub fn run(locations: Locations, loader: Arc<Loader>) -> Result<bool> {
    let (connection, io_threads) = Connection::stdio();
    let connection = Arc::new(connection);
    let (id, params) = connection
        .initialize_start()
        .context("no editor started a session on stdin")?;
    let client = Client::new(&connection, &params["capabilities"]);
    connection.initialize_finish(id, initialize_result(&client))?;

    let mut server = Server {
        shared: Arc::new(Shared {
            client: Arc::new(client),
            locations,
            loader,
            running_requests: Mutex::default(),
        }),
        documents: Documents::default(),
        is_shut_down: false,
    };
    server.add_folders(&initial_folders(&params))?;

    for message in &connection.receiver {
        match message {
            Message::Request(request) => server.handle_request(request)?,
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => server.handle_notification(notification),
            // Our only request announces a progress token, and its response has no content.
            Message::Response(_) => {}
        }
    }

    // The thread that writes to stdout ends when the connection is dropped.
    drop(connection);
    io_threads.join().context("cannot talk to the editor")?;
    Ok(server.is_shut_down)
}

/// Returns the `WorkspaceFolder`s of an `initialize` request. An older editor sends only `rootUri`.
fn initial_folders(params: &Value) -> Value {
    if params["workspaceFolders"][0].is_object() {
        return params["workspaceFolders"].clone();
    }
    json!([{"uri": params["rootUri"]}])
}

/// The state of the thread that reads the editor's messages.
struct Server {
    shared: Arc<Shared>,
    documents: Documents,
    is_shut_down: bool,
}

/// What the threads of all requests use.
struct Shared {
    client: Arc<Client>,
    locations: Locations,
    /// Lives as long as the server, so that each plugin is loaded once.
    loader: Arc<Loader>,
    /// The requests that have no response yet. Whoever removes one sends its response.
    running_requests: Mutex<HashMap<RequestId, Arc<RequestEvents>>>,
}

impl Server {
    fn handle_request(&mut self, request: Request) -> Result<()> {
        let client = &self.shared.client;
        if self.is_shut_down {
            client.refuse(
                request.id,
                ErrorCode::InvalidRequest,
                "the server is shut down",
            );
            return Ok(());
        }
        if request.method == "shutdown" {
            self.is_shut_down = true;
            client.send(Response::new_ok(request.id, Value::Null));
            return Ok(());
        }
        let Some(handler) = handler_for(&request.method) else {
            let message = format!("{} does not offer {}", program::NAME, request.method);
            client.refuse(request.id, ErrorCode::MethodNotFound, &message);
            return Ok(());
        };

        let events = Arc::new(RequestEvents::new(client.clone()));
        self.shared
            .running_requests()
            .insert(request.id.clone(), events.clone());
        let shared = self.shared.clone();
        // The request is about the texts as they are now, whatever is typed while it runs.
        let documents = self.documents.clone();
        std::thread::Builder::new()
            .spawn(move || shared.answer(request, handler, documents, events))?;
        Ok(())
    }

    /// A notification has no response, so a failure is shown as a message.
    fn handle_notification(&mut self, notification: Notification) {
        let Notification { method, params } = notification;
        let result = match method.as_str() {
            "textDocument/didOpen" => self.documents.open(params),
            "textDocument/didChange" => self.documents.change(params),
            "textDocument/didClose" => self.documents.close(params),
            "workspace/didChangeWorkspaceFolders" => {
                self.documents.remove_folders(&params["event"]["removed"]);
                self.add_folders(&params["event"]["added"])
            }
            "$/cancelRequest" => self.cancel(&params),
            _ => Ok(()),
        };
        if let Err(failure) = result {
            let message = format!("{method}: {failure:#}");
            self.shared.client.show(MessageLevel::Error, &message);
        }
    }

    fn cancel(&self, params: &Value) -> Result<()> {
        let id: RequestId = serde_json::from_value(params["id"].clone())?;
        let Some(events) = self.shared.running_requests().remove(&id) else {
            return Ok(());
        };
        events.cancel();
        let client = &self.shared.client;
        client.refuse(id, ErrorCode::RequestCanceled, "the request was cancelled");
        Ok(())
    }

    /// Adds a list of `WorkspaceFolder`s, and starts to index them.
    fn add_folders(&mut self, folders: &Value) -> Result<()> {
        let added_folders = self.documents.add_folders(folders);
        let shared = self.shared.clone();
        std::thread::Builder::new().spawn(move || shared.prepare_indexes(&added_folders))?;
        Ok(())
    }
}

impl Shared {
    fn running_requests(&self) -> MutexGuard<'_, HashMap<RequestId, Arc<RequestEvents>>> {
        self.running_requests
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Each request loads a new `App`, since the config may be edited while the server runs.
    fn load_app(&self, events: &Arc<RequestEvents>) -> Result<App> {
        let loader = self.loader.with_events(events.clone());
        App::load(&self.locations, Arc::new(loader))
    }

    fn answer(
        &self,
        request: Request,
        handler: Handler,
        documents: Documents,
        events: Arc<RequestEvents>,
    ) {
        let result = self.load_app(&events).and_then(|app| {
            let mut context = RequestContext::new(app, self.client.clone(), documents);
            handler(&mut context, request.params)
        });
        events.end_progress();

        let was_cancelled = self.running_requests().remove(&request.id).is_none();
        if was_cancelled {
            return;
        }
        match result {
            Ok(value) => self.client.send(Response::new_ok(request.id, value)),
            Err(failure) => {
                let code = if failure.is::<request::InvalidParams>() {
                    ErrorCode::InvalidParams
                } else {
                    ErrorCode::RequestFailed
                };
                let message = log::clean(&error::format_with_remedy(&failure));
                self.client.refuse(request.id, code, &message);
            }
        }
    }

    /// Builds the first index outside any request, so that cancelling a request does not stop it.
    fn prepare_indexes(&self, folders: &[Utf8PathBuf]) {
        for folder in folders {
            let events = Arc::new(RequestEvents::new(self.client.clone()));
            let result = self
                .load_app(&events)
                .and_then(|app| question::prepare_symbol_index(&app, folder));
            events.end_progress();

            // A request that needs this folder meets the same failure, and shows it.
            if let Err(failure) = result {
                self.client.log(&error::format_with_remedy(&failure));
            }
        }
    }
}

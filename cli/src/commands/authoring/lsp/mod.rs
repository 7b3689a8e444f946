//! `ravelin lsp`

mod cursor;
mod diagnostics;
mod positions;
mod transport;
mod workspace;

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, DocumentFormattingParams, TextDocumentItem, TextEdit, Uri, WorkspaceFolder,
};
use ravelin_runtime::Mask;
use serde::Deserialize;
use serde_json::{Value, from_value, json};

use self::cursor::Cursor;
use self::diagnostics::Linter;
use self::positions::Positions;
use self::workspace::{Buffer, Workspace};
use crate::Status;
use crate::options::Options;

/// How long the client must be silent before a lint starts, so that a burst of changes costs one.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Args)]
pub(crate) struct Lsp {
    /// Accepted because many clients pass it; there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

#[derive(Default)]
struct Server {
    phase: Phase,
    workspace: Workspace,
    linter: Linter,
    is_stale: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Serving,
    ShutDown,
}

/// Only what is used, so that no client is refused over a capability.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    root_uri: Option<Uri>,
    workspace_folders: Option<Vec<WorkspaceFolder>>,
}

struct Refusal(ErrorCode, String);

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        Self(ErrorCode::InvalidParams, Mask::default().apply(&error.to_string()))
    }
}

impl Lsp {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (frames, mut server) = (transport::listen(), Server::default());
        server.workspace.configured = options.policy().and_then(|path| std::path::absolute(path).ok());
        loop {
            let frame = match frames.recv_timeout(if server.is_stale { PAUSE } else { Duration::MAX }) {
                Ok(frame) => frame?,
                Err(RecvTimeoutError::Timeout) => {
                    server.refresh()?;
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            };
            match transport::decode(&frame)? {
                Some(Message::Request(request)) => server.respond(request)?,
                Some(Message::Notification(note)) if note.method == "exit" => break,
                Some(Message::Notification(note)) if server.phase == Phase::Serving => server.heed(note)?,
                _ => {}
            }
        }
        Ok(Status::stopped_if(server.phase != Phase::ShutDown))
    }
}

impl Server {
    fn refresh(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_stale) { self.linter.refresh(&self.workspace) } else { Ok(()) }
    }

    fn respond(&mut self, Request { id, method, params }: Request) -> Result<()> {
        // A hover quotes rule files, and only the compiled policy knows the user's own secrets.
        if method == "textDocument/hover" {
            self.refresh()?;
        }
        transport::send(match self.answer(&method, params) {
            Ok(result) => Response::new_ok(id, result),
            Err(Refusal(code, message)) => Response::new_err(id, code as i32, message),
        })
    }

    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let refuse = |code, message: &str| Err(Refusal(code, message.to_owned()));
        let cursor = |params| from_value(params).map(|place| Cursor::new(&self.workspace, &place));
        Ok(match (self.phase, method) {
            (Phase::Starting, "initialize") => self.initialize(from_value(params)?),
            (Phase::Starting, _) => {
                return refuse(ErrorCode::ServerNotInitialized, "send `initialize` first");
            }
            (Phase::ShutDown, _) => return refuse(ErrorCode::InvalidRequest, "the server has shut down"),
            (_, "initialize") => return refuse(ErrorCode::InvalidRequest, "the server has already started"),
            (_, "shutdown") => {
                (self.phase, self.is_stale) = (Phase::ShutDown, false);
                Value::Null
            }
            (_, "textDocument/formatting") => json!(self.format(&from_value(params)?)),
            (_, "textDocument/hover") => {
                json!(cursor(params)?.and_then(|cursor| cursor.hover(self.linter.mask(&cursor.extent))))
            }
            (_, "textDocument/definition") => {
                json!(cursor(params)?.and_then(|cursor| cursor.definitions(&self.workspace)))
            }
            (_, "textDocument/completion") => json!(cursor(params)?.map(|cursor| cursor.completions())),
            _ => return refuse(ErrorCode::MethodNotFound, "there is no such method"),
        })
    }

    fn initialize(&mut self, params: Initialize) -> Value {
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        self.workspace.folders =
            folders.chain(params.root_uri).filter_map(|uri| workspace::path(&uri)).collect();
        self.phase = Phase::Serving;
        json!({
            "serverInfo": {"name": "ravelin", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "textDocumentSync": {"openClose": true, "change": lsp_types::TextDocumentSyncKind::FULL, "save": true},
                "documentFormattingProvider": true,
                "hoverProvider": true,
                "definitionProvider": true,
                "completionProvider": {"triggerCharacters": ["."]},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    /// A notification gets no reply, so a bad one is logged.
    fn heed(&mut self, Notification { method, params }: Notification) -> Result<()> {
        let Err(Refusal(_, problem)) = self.update(&method, params) else { return Ok(()) };
        let entry = json!({"type": lsp_types::MessageType::ERROR, "message": format!("{method}: {problem}")});
        transport::send(Notification::new("window/logMessage".to_owned(), entry))
    }

    fn update(&mut self, method: &str, params: Value) -> Result<(), Refusal> {
        let Workspace { buffers, folders, .. } = &mut self.workspace;
        match method {
            "textDocument/didOpen" => {
                let TextDocumentItem { uri, version, text, .. } =
                    from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                buffers.insert(workspace::name(&uri), Buffer { uri, version, text });
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, content_changes } = from_value(params)?;
                let not_open = || Refusal(ErrorCode::InvalidParams, "the file is not open".to_owned());
                let buffer = buffers.get_mut(&workspace::name(&text_document.uri)).ok_or_else(not_open)?;
                buffer.version = text_document.version;
                for change in content_changes {
                    let [start, end] = change.range.map_or([0, buffer.text.len()], |range| {
                        let positions = Positions::new(&buffer.text);
                        [range.start, range.end].map(|position| positions.offset(position))
                    });
                    buffer.text.replace_range(start..end.max(start), &change.text);
                }
            }
            "textDocument/didClose" => {
                let DidCloseTextDocumentParams { text_document } = from_value(params)?;
                buffers.remove(&workspace::name(&text_document.uri));
            }
            "workspace/didChangeWorkspaceFolders" => {
                let DidChangeWorkspaceFoldersParams { event } = from_value(params)?;
                let paths = |list: &[WorkspaceFolder]| {
                    list.iter().filter_map(|folder| workspace::path(&folder.uri)).collect::<Vec<_>>()
                };
                let removed = paths(&event.removed);
                folders.retain(|folder| !removed.contains(folder));
                folders.extend(paths(&event.added));
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {}
            _ => return Ok(()),
        }
        self.is_stale = true;
        Ok(())
    }

    /// `None` after a syntax error. Line ends and a byte-order mark are the editor's business, and stay.
    fn format(&self, params: &DocumentFormattingParams) -> Option<Vec<TextEdit>> {
        let text = &self.workspace.buffers.get(&workspace::name(&params.text_document.uri))?.text;
        let body = text.trim_start_matches('\u{feff}');
        let mut laid_out = ravelin_engine::format(&body.replace("\r\n", "\n")).ok()?;
        if body.contains("\r\n") {
            laid_out = laid_out.replace('\n', "\r\n");
        }
        let whole = Positions::new(text).range(text.len() - body.len()..text.len());
        Some(Vec::from_iter((laid_out != body).then(|| TextEdit::new(whole, laid_out))))
    }
}

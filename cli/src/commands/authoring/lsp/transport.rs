//! The protocol's frames. `lsp_server`'s own reader trusts any length, and gives up at the first bad message.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::{Context, Result, ensure};
use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

const MESSAGE_BYTES: u64 = 64 << 20;
const HEADER_BYTES: u64 = 8 << 10;
/// Past this many unhandled messages, the client waits.
const QUEUE: usize = 64;

/// The body of each frame on standard input. After an error the next frame cannot be found.
pub(super) fn listen() -> Receiver<Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(QUEUE);
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| frame(&mut input).transpose()).try_for_each(|frame| sender.send(frame)).ok();
    });
    receiver
}

fn frame(input: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut length: Option<u64> = None;
    for line in input.by_ref().take(HEADER_BYTES).lines() {
        match line?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().ok()
            }
            Some(_) => {}
            None => break,
        }
    }
    let length = length.context("a message has no valid Content-Length")?;
    ensure!(length <= MESSAGE_BYTES, "a message is over the limit of 64 MiB");
    let mut body = Vec::new();
    ensure!(input.take(length).read_to_end(&mut body)? as u64 == length, "the input ends inside a message");
    Ok(Some(body))
}

/// The message in `body`. If there is none, the client is told so.
pub(super) fn decode(body: &[u8]) -> Result<Option<Message>> {
    let (id, code, problem) = match serde_json::from_slice::<Value>(body) {
        Ok(value) => {
            let id = value.get("id").cloned();
            match serde_json::from_value(value) {
                Ok(Message::Notification(_)) if id.is_some() => (None, ErrorCode::InvalidRequest, "bad id"),
                Ok(message) => return Ok(Some(message)),
                Err(_) => (id.filter(Value::is_number), ErrorCode::InvalidRequest, "this is not a request"),
            }
        }
        Err(_) => (None, ErrorCode::ParseError, "this is not JSON"),
    };
    let reply =
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": problem}}).to_string();
    let mut out = io::stdout().lock();
    write!(out, "Content-Length: {}\r\n\r\n{reply}", reply.len())?;
    out.flush()?;
    Ok(None)
}

pub(super) fn send(message: impl Into<Message>) -> Result<()> {
    Ok(message.into().write(&mut io::stdout().lock())?)
}

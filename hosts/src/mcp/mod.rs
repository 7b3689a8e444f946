//! A proxy in front of an MCP server.
//!
//! `proxy` judges each message, whatever carries it. `stdio` runs it between a client and a child process, `remote`
//! between a client on standard input and a server over HTTP, and `listen` with HTTP on both sides.

mod answers;
mod envelope;
mod headers;
mod lines;
mod listen;
mod message;
mod pending;
mod proxy;
mod questions;
mod remote;
mod review;
mod screen;
mod server;
mod stdio;
mod tools;

pub use self::proxy::Proxy;
pub use self::remote::Remote;
pub use self::stdio::run;

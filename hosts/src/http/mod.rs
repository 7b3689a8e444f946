//! What `serve` and the MCP proxy share of HTTP: listening, admitting a client, and calling a server behind them.

pub(crate) mod access;
pub(crate) mod bodies;
pub(crate) mod connections;
pub(crate) mod reply;
mod signals;
mod socket;
pub(crate) mod sse;
pub(crate) mod upstream;

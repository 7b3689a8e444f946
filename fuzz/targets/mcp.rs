//! The messages of an MCP client and server.

#![no_main]

use ravelin_hosts::live::Live;
use ravelin_hosts::mcp::Proxy;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let (to_server, passed) = std::sync::mpsc::sync_channel(lines.len() + 1);
    let proxy = Proxy::new(Live::fixed(ravelin_fuzz::GUARD.clone()), None, &[]);
    proxy
        .relay_server(lines, &to_server)
        .and_then(|()| proxy.relay_client(lines, &to_server))
        .expect("memory can be read");
    for line in passed.try_iter().flatten() {
        let message: Value =
            serde_json::from_str(line.trim_start_matches('\u{feff}').trim()).expect("only JSON does");
        let call =
            (&message["method"], &message["params"]["name"], &message["params"]["arguments"]["command"]);
        assert!(!(call.0 == "tools/call" && call.1 == "exec" && call.2 == "halt"), "{line}");
    }
});

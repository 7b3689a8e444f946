//! The messages of an MCP client and server.

#![no_main]

use ravelin_hosts::live::Live;
use ravelin_hosts::mcp::Proxy;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let (proxy, mut passed) = (Proxy::new(Live::fixed(ravelin_fuzz::GUARD.clone()), None, &[]), Vec::new());
    proxy
        .relay_server(lines)
        .and_then(|()| proxy.relay_client(lines, &mut passed))
        .expect("memory can be read");
    let passed = String::from_utf8(passed).expect("only text reaches the server");
    for line in passed.lines() {
        let message: Value =
            serde_json::from_str(line.trim_start_matches('\u{feff}').trim()).expect("only JSON does");
        let call =
            (&message["method"], &message["params"]["name"], &message["params"]["arguments"]["command"]);
        assert!(!(call.0 == "tools/call" && call.1 == "exec" && call.2 == "halt"), "{line}");
    }
});

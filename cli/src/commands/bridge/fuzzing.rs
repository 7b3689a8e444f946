//! A request's way through the bridge, without a process around it.

use ravelin_runtime::{Guard, ScanSettings};

use super::{Cycles, Request, perform, protocol, reply};

/// Answers on standard output. Scans are left out, as they would read whatever path the line names.
pub fn bridge(line: &[u8], guard: &Guard) {
    match Request::parse(line) {
        Err(refused) => reply(guard, protocol::leading_id(line), Err(refused.into())),
        Ok(request) if request.method.is_scan() => {}
        Ok(request) => {
            reply(guard, Some(request.id), perform(guard, &Cycles::new(ScanSettings::default()), &request))
        }
    }
}

//! The memory of `eval` by its threads, and of the server.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use ravelin_runtime::{Event, Origin};

use crate::Result;
use crate::inputs::Inputs;
use crate::process::{BINARY, as_results, at_home, run};

const THREADS: u8 = 8;

pub(crate) fn report(inputs: &Inputs, messages: &[String]) -> Result<()> {
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("events"), as_results(&[&inputs.injections, messages].concat()))?;
    let peak = |threads: u8| -> Result<f64> {
        // GNU time starts it, since a child's peak begins at the size of its parent.
        let mut eval = at_home("/usr/bin/time", home.path());
        eval.args(["--quiet", "--format=%M", "--output=used", BINARY, "eval", "events"]);
        run(eval.env("RAYON_NUM_THREADS", threads.to_string()), &[0, 1])?;
        Ok(fs::read_to_string(home.path().join("used"))?.trim().parse::<f64>()? / 1024.0)
    };
    let (one, many) = (peak(1)?, peak(THREADS)?);
    let each = (many - one) / f64::from(THREADS - 1);
    println!("eval on the injections and messages, at its peak");
    println!("  {one:.0} MiB on one thread, {many:.0} on {THREADS}: {each:.1} for each further thread");

    let mut server = at_home(BINARY, home.path())
        .args(["serve", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut greeting = String::new();
    BufReader::new(server.stdout.as_mut().ok_or("no pipe")?).read_line(&mut greeting)?;
    let address = greeting.trim().rsplit('/').next().unwrap_or_default();
    let mut events = messages.iter().zip(&inputs.commands).flat_map(|(text, line)| {
        [Event::inbound(Origin::Web, text), Event::outbound(text), Event::command(line)]
    });
    let served = events.try_for_each(|event| post(address, &serde_json::to_string(&event)?));
    let status = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap_or_default();
    server.kill()?;
    server.wait()?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("not known").trim();
    println!("serve, after each message in and out and as many commands, one at a time");
    println!("  resident {}, and at its peak {}", field("VmRSS:"), field("VmHWM:"));
    served
}

fn post(address: &str, event: &str) -> Result<()> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    let head = format!(
        "Host: {address}\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}",
        event.len()
    );
    stream.write_all(format!("POST /v1/check HTTP/1.1\r\n{head}\r\n\r\n{event}").as_bytes())?;
    stream.read_to_string(&mut reply)?;
    if reply.starts_with("HTTP/1.1 200") { Ok(()) } else { Err(reply.into()) }
}

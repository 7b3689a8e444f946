//! A real Valkey server on loopback, and what is particular to it as a store.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ravelin_engine::Action;
use ravelin_runtime::State;

use crate::stores::HEARTBEAT;
use crate::support::{Output, Scratch, exec, guard, rules};

const PASSWORD: &str = "plain-test-phrase";

pub(crate) struct Server {
    process: Child,
    port: u16,
    folder: Scratch,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::launch(Scratch::new(), &["--port"])
    }

    /// The last of `options` takes the port.
    fn launch(folder: Scratch, options: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new("valkey-server");
        command
            .args(["--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD])
            .args(options)
            .arg(port.to_string());
        let process = command
            .current_dir(folder.path(""))
            .stdout(Stdio::null())
            .spawn()
            .expect("valkey-server is on the PATH");
        let server = Self { process, port, folder };
        let is_up = (0..500).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        assert!(is_up, "the server did not start");
        server
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub(crate) fn ask<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn reserve(url: &str) -> Output {
    Output::of(Scratch::new().ravelin(&["spend", "reserve", "--state", url]).args(HEARTBEAT))
}

fn assert_fails(run: &Output, problem: &str) {
    assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(problem), "{run:?}");
    assert!(!run.stderr.contains("test-phrase"), "{run:?}");
}

#[test]
#[ignore = "needs valkey-server"]
fn every_key_but_the_format_expires_and_a_newer_format_is_left_alone() {
    let server = Server::start();
    assert_eq!(reserve(&server.url()).code, 0);
    let keys: Vec<String> = server.ask(&["KEYS", "*"]);
    let lasting: Vec<_> = keys.iter().filter(|key| server.ask::<i64>(&["PTTL", key]) < 0).collect();
    assert!(keys.len() > 5 && lasting == ["ravelin:format"], "{lasting:?}");

    server.ask::<()>(&["SET", "ravelin:format", "2"]);
    assert_fails(&reserve(&server.url()), "has format 2");
    assert_fails(&Scratch::new().run(&["spend", "reset", "--state", &server.url()]), "has format 2");
    assert_eq!(server.ask::<usize>(&["DBSIZE"]), keys.len());
}

#[test]
#[ignore = "needs valkey-server"]
fn a_wrong_password_a_full_server_and_a_dead_one_all_say_so() {
    let server = Server::start();
    let url = server.url();
    assert_fails(&reserve(&url.replace("plain", "wrong")), "cannot use the state");
    server.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_fails(&reserve(&url), "maxmemory");
    drop(server);
    assert_fails(&reserve(&url), "cannot use the state in 127.0.0.1");
    let call = r#"{"kind": "model_call", "caller": "chat", "model": "haiku", "input_tokens": 1}"#;
    let verdict = Scratch::new().pipe(&["eval", "--state", &url], call).json();
    assert_eq!([&verdict["action"], &verdict["findings"][0]["rule"]], ["warn", "state.unavailable"]);
}

#[test]
#[ignore = "needs valkey-server"]
fn a_request_that_a_signal_interrupts_is_answered_and_counted_once() {
    let (server, scratch) = (Server::start(), Scratch::new());
    assert_eq!(reserve(&server.url()).code, 0);
    server.ask::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
    let mut command = scratch.ravelin(&["spend", "reserve", "--state", &server.url()]);
    let mut client = command.args(HEARTBEAT).stdout(Stdio::null()).spawn().unwrap();
    let is_waiting = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        server.ask::<String>(&["INFO", "clients"]).contains("blocked_clients:1")
    });
    let signals = format!("kill -STOP {0}; sleep 0.1; kill -CONT {0}; sleep 0.1", client.id());
    assert!(Command::new("sh").args(["-c", &signals]).status().unwrap().success() && is_waiting);
    server.ask::<()>(&["CLIENT", "UNPAUSE"]);
    assert!(client.wait().unwrap().success());
    let stats = scratch.run(&["spend", "stats", "--json", "--state", &server.url()]).json();
    assert_eq!(stats["callers"]["heartbeat"]["calls"], 2);
}

#[test]
#[ignore = "needs valkey-server"]
fn a_closed_connection_lets_no_call_past_its_limit_and_a_replica_is_an_outage() {
    let server = Server::start();
    let guard = guard("limit calls on tool_call { count  over 1h  block above 2 }")
        .with_state(State::at(server.url()).unwrap());
    for expected in [Action::Allow, Action::Allow, Action::Block] {
        assert_eq!(guard.judge(&exec("ls")).action, expected);
        assert_eq!(server.ask::<usize>(&["CLIENT", "KILL", "TYPE", "normal"]).min(1), 1);
    }
    server.ask::<()>(&["FLUSHALL"]);
    let primary = TcpListener::bind("127.0.0.1:0").unwrap();
    server.ask::<()>(&["REPLICAOF", "127.0.0.1", &primary.local_addr().unwrap().port().to_string()]);
    let verdict = guard.judge(&exec("ls"));
    assert_eq!((verdict.action, rules(&verdict)), (Action::Warn, vec!["state.unavailable"]));
}

#[test]
#[ignore = "needs valkey-server and openssl"]
fn tls_needs_a_trusted_certificate() {
    let folder = Scratch::new();
    let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert_eq!(
        Output::of(Command::new("openssl").args(request.split(' ')).current_dir(folder.path(""))).code,
        0
    );
    let options = "--port 0 --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no --tls-port";
    let server = Server::launch(folder, &Vec::from_iter(options.split(' ')));
    let url = server.url().replace("redis:", "rediss:");
    assert_fails(&reserve(&url), "cert");
    let mut trusting = server.folder.ravelin(&["spend", "reserve", "--state", &url]);
    let run = Output::of(trusting.args(HEARTBEAT).env("SSL_CERT_FILE", "cert.pem"));
    assert!(run.code == 0 && run.stdout.starts_with("allow"), "{run:?}");
}

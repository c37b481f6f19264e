//! A scripted upstream, a notary in front of it, and a caller. The first and last speak raw HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use counterfoil_http::{Keyring, Notary, Options, Server, ServerOptions};
use serde_json::Value;
use tokio::sync::Notify;

pub const SECRET: &str = "a-test-secret-that-protects-nothing";
pub const VERIFY: &str = "/.well-known/foil/verify";
pub const JSON: &str = "Content-Type: application/json\r\n";

pub fn keys() -> Keyring {
    Keyring::parse(SECRET).unwrap()
}

/// A request or a reply.
#[derive(Debug, Clone)]
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    /// Reads the head, and as much body as `Content-Length` states.
    pub fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut message = Self { head: String::new(), body: Vec::new() };
        while !message.head.ends_with("\r\n\r\n") {
            stream.read_line(&mut message.head).ok().filter(|length| *length > 0)?;
        }
        let length = message.header("content-length").map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_end(&mut message.body).ok()?;
        Some(message)
    }

    pub fn word(&self, at: usize) -> &str {
        self.head.split_whitespace().nth(at).unwrap()
    }

    pub fn status(&self) -> u16 {
        self.word(1).parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn has_proof(&self) -> bool {
        self.head.contains("foil1.") || String::from_utf8_lossy(&self.body).contains("foil1.")
    }
}

/// `headers` are whole lines.
pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// Hands each connection to `serve`, on a thread of its own.
pub fn listen(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> SocketAddr {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    address
}

pub fn serve_connection(stream: impl Read + Write, answer: &impl Fn(&Message) -> Vec<u8>) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Message::read(&mut stream) {
        stream.get_mut().write_all(&answer(&request)).ok();
    }
}

/// The URL of a service that keeps its connections alive.
pub fn upstream(answer: impl Fn(&Message) -> Vec<u8> + Send + Sync + 'static) -> String {
    format!("http://{}", listen(move |stream| serve_connection(stream, &answer)))
}

pub fn server_options(upstream: &str) -> ServerOptions {
    let timeout = Duration::from_secs(30);
    ServerOptions { listen: "127.0.0.1:0".into(), upstream: upstream.into(), ca_file: None, timeout }
}

pub struct Running {
    pub address: SocketAddr,
    stop: Arc<Notify>,
    thread: JoinHandle<()>,
}

impl Running {
    pub fn start(keys: Keyring, options: Options, server_options: &ServerOptions) -> Self {
        let server = Server::bind(Notary::new(keys, options).unwrap(), server_options).unwrap();
        let (address, stop) = (server.address(), Arc::new(Notify::new()));
        let stopped = stop.clone();
        Self {
            address,
            stop,
            thread: thread::spawn(move || server.run_until(async || stopped.notified().await)),
        }
    }

    pub fn in_front_of(upstream: &str, options: Options) -> Self {
        Self::start(keys(), options, &server_options(upstream))
    }

    pub fn stop(self) -> JoinHandle<()> {
        self.stop.notify_one();
        self.thread
    }

    pub fn call(&self, request: &str, headers: &str, body: &str) -> Message {
        call(self.address, request, headers, body)
    }

    pub fn get(&self, path: &str) -> Message {
        self.call(&format!("GET {path}"), "", "")
    }

    pub fn verify(&self, json: &str) -> Value {
        self.call(&format!("POST {VERIFY}"), "", json).json()
    }
}

pub fn send(address: SocketAddr, bytes: &str) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    BufReader::new(stream)
}

/// By HTTP/1.0, so that no reply is chunked.
pub fn call(address: SocketAddr, request: &str, headers: &str, body: &str) -> Message {
    let mut stream = send(
        address,
        &format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()),
    );
    let mut reply = Message::read(&mut stream).unwrap();
    stream.read_to_end(&mut reply.body).ok();
    reply
}

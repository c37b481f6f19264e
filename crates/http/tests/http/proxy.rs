//! Forwarding: headers, connections, streams, TLS, a failing upstream and shutdown.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use counterfoil_http::{Options, ServerOptions};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::*;

/// An upstream that reads one request, and then has the connection to itself.
fn scripted(script: impl Fn(&Message, &mut TcpStream) + Send + Sync + 'static) -> String {
    let serve = move |mut stream: TcpStream| {
        let request = Message::read(&mut BufReader::new(&stream)).unwrap();
        script(&request, &mut stream);
    };
    format!("http://{}", listen(serve))
}

fn until(stream: &mut impl BufRead, wanted: &str) {
    assert!(stream.lines().any(|line| line.unwrap().contains(wanted)), "{wanted} never came");
}

#[test]
fn the_request_arrives_whole_and_redirects_stay_behind_the_notary() {
    let service = upstream(|request| {
        let to = request.header("to").unwrap().replace("SELF", request.header("host").unwrap());
        reply(302, &format!("Location: {to}\r\n"), [request.head.as_bytes(), &request.body].concat())
    });
    let notary = Running::in_front_of(&format!("{service}/v1/"), Options::default());
    let headers = "Host: front.test\r\nConnection: x-hop\r\nX-Hop: 1\r\nAuthorization: a\r\nX-Forwarded-For: 192.0.2.1\r\n";
    let reply =
        notary.call("PUT /foil-trial/t/a%20b?c=d", &format!("{headers}To: http://SELF/v1/next\r\n"), "body");
    assert_eq!(reply.header("location"), Some("/foil-trial/t/next"));
    let seen = Message::read(&mut &reply.body[..]).unwrap();
    assert_eq!((seen.word(0), seen.word(1), seen.text()), ("PUT", "/v1/a%20b?c=d", "body"));
    let names = ["host", "x-forwarded-host", "x-forwarded-for", "authorization", "x-hop"];
    let expected =
        [service.strip_prefix("http://"), Some("front.test"), Some("192.0.2.1, 127.0.0.1"), Some("a"), None];
    assert_eq!(names.map(|name| seen.header(name)), expected);
    let away = notary.call("GET /", "To: http://other.test/v1/x\r\n", "");
    assert_eq!(away.header("location"), Some("http://other.test/v1/x"));
}

#[test]
fn connections_are_kept_alive_on_both_sides() {
    static OPENED: AtomicUsize = AtomicUsize::new(0);
    let service = listen(|stream| {
        OPENED.fetch_add(1, Ordering::Relaxed);
        serve_connection(stream, &|_| reply(200, JSON, "1"));
    });
    let notary = Running::in_front_of(&format!("http://{service}"), Options::default());
    let mut stream = send(notary.address, &"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(40));
    for _ in 0..40 {
        assert!(keys().verify(Message::read(&mut stream).unwrap().text()).is_ok());
    }
    assert!(OPENED.load(Ordering::Relaxed) < 20);
}

#[test]
fn a_stream_is_passed_on_before_it_ends() {
    for kind in ["text/event-stream", "application/x-ndjson", "text/plain"] {
        let first_seen = Arc::new(Barrier::new(2));
        let wait = first_seen.clone();
        let service = scripted(move |_, stream| {
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\nfirst\n").unwrap();
            wait.wait();
            writeln!(stream, "second").unwrap();
        });
        let mut stream =
            send(Running::in_front_of(&service, Options::default()).address, "GET / HTTP/1.1\r\n\r\n");
        assert_eq!(
            Message::read(&mut stream).unwrap().header("foil-unsigned"),
            Some("the reply is a stream")
        );
        until(&mut stream, "first");
        first_seen.wait();
        until(&mut stream, "second");
    }
}

#[test]
fn chunked_json_is_signed_or_beyond_the_limit_passed_on_whole() {
    let service = scripted(|_, stream| {
        write!(
            stream,
            "HTTP/1.1 200 OK\r\n{JSON}Transfer-Encoding: chunked\r\n\r\n3\r\n[1,\r\n2\r\n2]\r\n0\r\n\r\n"
        )
        .unwrap();
    });
    assert!(keys().verify(Running::in_front_of(&service, Options::default()).get("/").text()).is_ok());
    assert_eq!(
        Running::in_front_of(&service, Options { max_body_bytes: 2, ..Options::default() }).get("/").text(),
        "[1,2]"
    );
}

#[test]
fn a_websocket_is_tunnelled() {
    let service = scripted(|request, stream| {
        assert_eq!(request.header("upgrade"), Some("websocket"));
        write!(stream, "HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n").unwrap();
        std::io::copy(&mut &*stream, &mut &*stream).ok();
    });
    let notary = Running::in_front_of(&service, Options::default());
    let mut stream =
        send(notary.address, "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    assert_eq!(Message::read(&mut stream).unwrap().status(), 101);
    writeln!(stream.get_mut(), "ping").unwrap();
    until(&mut stream, "ping");
}

#[test]
fn an_upstream_that_fails_gives_a_clear_error_and_no_proof() {
    // Bound but not listening, so the port refuses connections and nobody else can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let down = format!("http://{}", closed.local_addr().unwrap());
    // `12` is valid JSON, so signing what had arrived would be a wrong proof.
    let half = format!("HTTP/1.1 200 OK\r\n{JSON}Content-Length: 4\r\n\r\n12");
    let sending = |bytes: &str, hang: bool| {
        let bytes = bytes.to_owned();
        scripted(move |_, stream| {
            stream.write_all(bytes.as_bytes()).unwrap();
            hang.then(|| stream.read(&mut [0]).ok());
        })
    };
    for (service, status, code) in [
        (down, 502, "upstream-down"),
        (sending("not HTTP\r\n\r\n", false), 502, "upstream-broken"),
        (sending(&half, false), 502, "upstream-broken"),
        (sending("", true), 504, "upstream-timeout"),
        (sending(&half, true), 504, "upstream-timeout"),
    ] {
        let timeout = Duration::from_millis(if status == 504 { 200 } else { 30_000 });
        let server_options = ServerOptions { timeout, ..server_options(&service) };
        let reply =
            Running::start(keys(), Options { timeout, ..Options::default() }, &server_options).get("/");
        assert_eq!(
            (reply.status(), reply.json()["error"]["code"].as_str(), reply.has_proof()),
            (status, Some(code), false)
        );
    }
}

#[test]
fn an_https_upstream_needs_a_trusted_certificate() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "it takes ring, the one provider that is built")]
    let tls =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key);
    let tls = Arc::new(tls.unwrap());
    let address = listen(move |stream| {
        serve_connection(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), &|_| {
            reply(200, JSON, "1")
        });
    });
    let untrusted = server_options(&format!("https://{address}"));
    let refused = Running::start(keys(), Options::default(), &untrusted).get("/");
    assert!(refused.status() == 502 && refused.text().contains("certificate"), "{refused:?}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, made.cert.pem()).unwrap();
    let trusted = ServerOptions { ca_file: Some(file.path().into()), ..untrusted };
    assert!(keys().verify(Running::start(keys(), Options::default(), &trusted).get("/").text()).is_ok());
}

#[test]
fn shutdown_closes_idle_connections_and_finishes_requests_in_flight() {
    let step = Arc::new(Barrier::new(2));
    let wait = step.clone();
    let service = upstream(move |_| {
        wait.wait();
        wait.wait();
        reply(200, JSON, "1")
    });
    let notary = Running::in_front_of(&service, Options::default());
    let mut idle = send(notary.address, &format!("GET {VERIFY} HTTP/1.1\r\n\r\n"));
    Message::read(&mut idle).unwrap();
    let mut busy = send(notary.address, "GET / HTTP/1.1\r\n\r\n");
    step.wait();
    let stopping = notary.stop();
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    step.wait();
    assert!(Message::read(&mut busy).unwrap().has_proof());
    stopping.join().unwrap();
}

#[test]
fn an_oversized_head_is_refused() {
    let notary = Running::in_front_of(&upstream(|_| reply(200, JSON, "1")), Options::default());
    let status = |bytes| notary.call("GET /", &format!("Cookie: {}\r\n", "x".repeat(bytes)), "").status();
    assert_eq!([status(60_000), status(66_000)], [200, 431]);
}

#[test]
fn a_connection_that_the_upstream_closed_is_not_used_again() {
    let closed = Arc::new(Barrier::new(2));
    let tell = closed.clone();
    let service = scripted(move |_, stream| {
        stream.write_all(&reply(200, JSON, "1")).unwrap();
        stream.shutdown(std::net::Shutdown::Both).unwrap();
        tell.wait();
    });
    let notary = Running::in_front_of(&service, Options::default());
    for _ in 0..20 {
        assert!(notary.call("POST /", "", "once").has_proof());
        closed.wait();
    }
}

#[test]
fn large_bodies_flow_both_ways_and_empty_ones_free_their_connection() {
    let notary = Running::in_front_of(&upstream(|request| reply(404, "", &request.body)), Options::default());
    for body in ["0123456789".repeat(500_000), String::new(), "end".into()] {
        assert!(notary.call("POST /", "", &body).text() == body);
    }
}

#[test]
fn a_caller_that_leaves_a_stream_frees_the_upstream() {
    let (tell, told) = std::sync::mpsc::channel();
    let service = scripted(move |_, stream| {
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\nfirst\n").unwrap();
        tell.send(stream.read(&mut [0]).unwrap_or(0)).unwrap();
    });
    until(
        &mut send(Running::in_front_of(&service, Options::default()).address, "GET / HTTP/1.1\r\n\r\n"),
        "first",
    );
    assert_eq!(told.recv_timeout(Duration::from_secs(60)), Ok(0));
}

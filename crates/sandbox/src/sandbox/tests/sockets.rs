//! The user's sockets are out of reach, on old kernels too. The tests listen on sockets of their own.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};

use super::*;
use crate::linux::Abi;

/// Does nothing unless another test starts it inside a sandbox.
fn run_as_client() -> bool {
    let Ok(wanted) = env::var("CONNECT") else { return false };
    match wanted.split_once(' ').unwrap() {
        ("tcp", address) => drop(std::net::TcpStream::connect(address).unwrap()),
        ("path", path) => drop(UnixStream::connect(path).unwrap()),
        ("name", name) => {
            drop(UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap())
        }
        ("own", path) => drop((
            UnixListener::bind(path).unwrap(),
            UnixStream::connect(path).unwrap(),
            fs::remove_file(path),
        )),
        ("pair", "stream") => drop(UnixStream::pair().unwrap()),
        _ => drop(UnixDatagram::pair().unwrap()),
    }
    true
}

#[test]
fn a_socket_that_nobody_named_is_unreachable_and_loopback_is_not() {
    if run_as_client() {
        return;
    }
    let machine = Machine::new();
    let [agent, database] = ["site/agent", "data/database"].map(|name| machine.root.join(name));
    let name = machine.root.to_str().unwrap();
    let _listeners = [&agent, &database].map(|socket| UnixListener::bind(socket).unwrap());
    let _pathless = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for sandbox in machine.sandboxes(&machine.policy()) {
        let connects = |to: &str| passes_inside(&sandbox, &machine, "a_socket_that_nobody", ("CONNECT", to));
        assert!(connects(&format!("tcp {}", server.local_addr().unwrap())));
        assert!(!connects(&format!("path {}", agent.display())), "{:?}", sandbox.method);
        for permitted in [format!("path {}", database.display()), "own socket".into()] {
            assert_eq!(connects(&permitted), !sandbox.forbids_sockets(), "{:?}: {permitted}", sandbox.method);
        }
        if sandbox.abi >= Abi::SCOPES {
            assert!(!connects(&format!("name {name}")), "{:?}", sandbox.method);
        }
    }
}

#[test]
fn a_kernel_that_cannot_distinguish_sockets_allows_none_by_default() {
    if run_as_client() {
        return;
    }
    let machine = Machine::new();
    for (any_socket, bus) in [(false, ""), (true, ""), (false, "unix:abstract=bus")] {
        for mut sandbox in machine.sandboxes(&SandboxPolicy { any_socket, ..machine.policy() }) {
            sandbox.abi = Abi(4);
            sandbox.user.0.insert("DBUS_SESSION_BUS_ADDRESS".into(), bus.into());
            let is_exposed = sandbox.method == Ok(Method::LandlockAlone) || !bus.is_empty();
            let connects =
                |to: &str| passes_inside(&sandbox, &machine, "a_kernel_that_cannot", ("CONNECT", to));
            let allowed = any_socket || !is_exposed;
            let found = ["own socket", "pair datagram", "pair stream"].map(connects);
            assert_eq!(found, [allowed, allowed, true], "{:?} {any_socket} {bus}", sandbox.method);
        }
    }
}

#[test]
fn landlock_alone_is_refused_where_a_job_could_empty_any_file() {
    let machine = Machine::new();
    for mut sandbox in machine.sandboxes(&machine.policy()) {
        sandbox.abi = Abi(2);
        let refusal = sandbox.test_canary(&machine.root.join("keys/gate")).err();
        let is_alone = sandbox.method == Ok(Method::LandlockAlone);
        assert_eq!(refusal.is_some_and(|why| why.contains("Linux 6.2")), is_alone);
    }
}

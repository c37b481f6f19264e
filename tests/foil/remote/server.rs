//! A real `git daemon` on loopback, behind a network that a test can break.

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process_group};

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Up,
    /// Connections are closed at once.
    Down,
    /// They are taken, and never answered.
    Silent,
    Gone,
}

/// One way in to the repositories of a folder. Each connection gets a daemon of its own.
pub struct Server {
    address: String,
    state: Arc<Mutex<State>>,
}

struct State {
    network: Network,
    daemons: Vec<Child>,
    unanswered: Vec<TcpStream>,
}

impl Server {
    pub fn of(folder: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state =
            Arc::new(Mutex::new(State { network: Network::Up, daemons: Vec::new(), unanswered: Vec::new() }));
        let server = Self { address: listener.local_addr().unwrap().to_string(), state: state.clone() };
        let folder = PathBuf::from(folder);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                state.daemons.retain_mut(|daemon| daemon.try_wait().unwrap().is_none());
                match state.network {
                    Network::Up => state.daemons.push(daemon(&folder, connection)),
                    Network::Down => {}
                    Network::Silent => state.unanswered.push(connection),
                    Network::Gone => return,
                }
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("git://{}/origin.git", self.address)
    }

    /// Anything but `Up` kills the daemons that are at work. Returns how many there were.
    pub fn set(&self, network: Network) -> usize {
        self.state.lock().unwrap().network = network;
        if network == Network::Up { 0 } else { self.kill_daemons() }
    }

    pub fn kill_daemons(&self) -> usize {
        let mut state = self.state.lock().unwrap();
        state.unanswered.clear();
        state.daemons.retain_mut(|daemon| daemon.try_wait().unwrap().is_none());
        let kill = |mut daemon: Child| {
            let _ = kill_process_group(Pid::from_child(&daemon), Signal::KILL);
            daemon.wait().unwrap();
        };
        state.daemons.drain(..).map(kill).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.set(Network::Gone);
        let _ = TcpStream::connect(&self.address);
    }
}

fn daemon(folder: &Path, connection: TcpStream) -> Child {
    connection.set_nodelay(true).unwrap();
    Command::new("git")
        .args(["daemon", "--inetd", "--export-all", "--enable=receive-pack", "--informative-errors"])
        .args(["--log-destination=none", &format!("--base-path={}", folder.display())])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(OwnedFd::from(connection.try_clone().unwrap()))
        .stdout(OwnedFd::from(connection))
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap()
}

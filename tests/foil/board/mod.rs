//! `foil board`, over a plain socket. What needs a browser is in `tests/browser`.

mod export;
mod pages;
mod serving;
mod shared;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::support::{FOIL, Project};

/// A board that ends with its test.
struct Board {
    child: Child,
    address: String,
    /// A slash and the token.
    root: String,
}

struct Answer {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

impl Board {
    fn of(project: &Project) -> Self {
        let mut command = project.command(FOIL);
        command.args(["--json", "board", "--listen", "0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut board = Self { child: command.spawn().unwrap(), address: String::new(), root: String::new() };
        let ready = BufReader::new(board.child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = ready.strip_prefix("listening on http://").unwrap().split(' ').next().unwrap();
        let (address, root) = url.split_at(url.find('/').unwrap());
        (board.address, board.root) = (address.into(), root.into());
        board
    }

    /// `head` is a request's first line and its headers.
    fn ask(&self, head: &str) -> Answer {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{head}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }

    fn get(&self, path: &str) -> Answer {
        self.ask(&format!("GET {}{path} HTTP/1.1\r\nHost: {}", self.root, self.address))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{}", answer.body);
        answer.body
    }

    /// The words of one section of the front page.
    #[track_caller]
    fn section(&self, id: &str) -> String {
        let page = self.page("/");
        let (_, rest) = page.split_once(&format!("id=\"{id}\"")).unwrap();
        visible_text(&format!("<{}", rest.split("</section>").next().unwrap()))
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// What is between the tags, with single spaces.
fn visible_text(html: &str) -> String {
    let texts = html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_contains(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no \"{phrase}\" in: {text}");
    }
}

/// Files many orders at once, with checks that start no process.
fn file_many(project: &Project, count: usize) {
    let order = |n| {
        format!("# Write f{n}\nObjective: It is there.\nAcceptance:\n- exists: `f{n}`\n\nFiles: f{n}\n\n")
    };
    for batch in (0..count).collect::<Vec<_>>().chunks(100) {
        project.file(&batch.iter().map(order).collect::<String>(), &["--defer-control"]).ok();
    }
}

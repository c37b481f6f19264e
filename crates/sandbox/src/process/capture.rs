//! Keeps the start and the end of a stream in bounded memory.

use std::collections::VecDeque;

pub(super) struct Capture {
    cap: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    pub(super) fn new(cap: usize) -> Self {
        Self { cap, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.cap / 2 - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend(rest);
        let excess = (self.head.len() + self.tail.len()).saturating_sub(self.cap);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub(super) fn truncated(&self) -> bool {
        self.dropped > 0
    }

    pub(super) fn into_bytes(mut self) -> Vec<u8> {
        if self.truncated() {
            // Without a break, two half lines could read as one that was never printed.
            self.head.extend_from_slice(format!("\n[{} bytes left out]\n", self.dropped).as_bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

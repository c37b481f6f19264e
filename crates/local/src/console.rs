//! What core needs of whoever is watching a command.

/// What a long command is doing, for display while it runs.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    Started {
        /// For example, ``run: `cargo test` on the base``.
        what: &'a str,
    },
    /// Raw and unscrubbed. Empty about once a second while there is no output.
    Output(&'a [u8]),
    Finished,
}

/// Every method's default is that of a caller with nobody watching.
pub trait Console {
    /// A person may be there.
    fn is_terminal(&self) -> bool {
        false
    }

    fn passphrase(&self, _prompt: &str) -> Option<String> {
        None
    }

    /// Asks on the controlling terminal. None when there is none.
    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }

    /// Shows text on the controlling terminal, if there is one.
    fn tell(&self, _text: &str) {}

    fn progress(&self, _progress: Progress) {}

    /// How far the step that is in progress has come.
    fn advance(&self, _done: usize, _all: usize) {}
}

/// Nobody is watching.
pub struct Silent;

impl Console for Silent {}

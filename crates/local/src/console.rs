//! Prompts and progress, as the front end provides them.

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

/// The default methods suit a caller that has no user.
pub trait Console {
    /// Whether a person may be present.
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
    fn notify(&self, _text: &str) {}

    fn progress(&self, _progress: Progress) {}

    /// Reports how much of the current step is done.
    fn advance(&self, _done: usize, _total: usize) {}
}

/// A console with no user.
pub struct Silent;

impl Console for Silent {}

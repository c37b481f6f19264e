//! Why git gave no answer. "No such commit" and "not an ancestor" are answers.

/// A git command failed. `command` holds its arguments, with any password in a URL removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] counterfoil_sandbox::Error),
    #[error("`git {command}` failed: {stderr}")]
    Failed { command: String, exit: Option<i32>, stderr: String },
    #[error("`git {command}` did not finish within {seconds} s")]
    TimedOut { command: String, seconds: u64 },
    #[error("`git {command}` printed more than {mebibytes} MiB")]
    TooLarge { command: String, mebibytes: usize },
    #[error("`git {command}` printed something that cannot be read")]
    Unreadable { command: String },
    #[error("`{0}` names no commit in this repository")]
    UnknownRevision(String),
}

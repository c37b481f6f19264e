//! What a front end knows of who is calling, before any ledger is opened.

use counterfoil_model::error::{Error, ErrorCode, Result};

/// Variables that an agent's host sets for the commands that it runs.
const HOST_MARKERS: &[&str] = &[
    "FOIL_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "AI_AGENT",
    "GEMINI_CLI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "CODEX_CI",
];

pub fn is_host_marker(name: &str) -> bool {
    HOST_MARKERS.contains(&name)
}

/// What a front end knows of who is calling.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    /// `FOIL_AGENT`.
    pub pinned: Option<String>,
    /// `--as`.
    pub acting_as: Option<String>,
    /// What shows that the caller is inside an agent's host.
    pub host: Option<&'static str>,
    pub idempotency_key: Option<String>,
}

impl Caller {
    pub fn from_environment() -> Self {
        let value = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let host = HOST_MARKERS.iter().copied().find(|name| value(name).is_some());
        Self { pinned: value("FOIL_AGENT"), host, ..Self::default() }
    }

    /// For what only the operator may do, and an agent cannot ask for.
    pub fn check_outside_host(&self, action: &str) -> Result<()> {
        self.host.map_or(Ok(()), |marker| {
            let message =
                format!("only the operator can {action}, and this is an agent's host ({marker} is set)");
            Err(Error::new(ErrorCode::OperatorOnly, message).hint("foil ask -m TEXT"))
        })
    }
}

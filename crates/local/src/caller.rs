//! What a front end knows of who is calling, before any ledger is opened.

use counterfoil_model::error::{Error, ErrorCode, Result};

/// Pins a process to one agent's name, and so marks it as an agent's.
pub const AGENT_VARIABLE: &str = "FOIL_AGENT";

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
    /// `host_markers` are the variables that agents' hosts set for the commands that they run.
    pub fn from_environment(host_markers: impl Iterator<Item = &'static str>) -> Self {
        let value = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let host = [AGENT_VARIABLE].into_iter().chain(host_markers).find(|name| value(name).is_some());
        Self { pinned: value(AGENT_VARIABLE), host, ..Self::default() }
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

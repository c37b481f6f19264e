//! The caller of a command, as far as it is known before a ledger is opened.

use counterfoil_model::error::{Error, ErrorCode, Result};

/// Pins a process to one agent's name, and so marks it as an agent's.
pub const AGENT_VARIABLE: &str = "FOIL_AGENT";

#[derive(Debug, Clone, Default)]
pub struct Caller {
    /// `FOIL_AGENT`.
    pub pinned: Option<String>,
    /// `--as`.
    pub acting_as: Option<String>,
    /// The marker, usually a variable, that shows that the caller runs inside an agent's host.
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

    /// Guards an action that only the operator may take, and that an agent cannot request.
    pub fn check_outside_host(&self, action: &str) -> Result<()> {
        self.host.map_or(Ok(()), |marker| {
            let message =
                format!("only the operator can {action}, and this is an agent's host ({marker} is set)");
            Err(Error::new(ErrorCode::OperatorOnly, message).hint("foil ask -m TEXT"))
        })
    }
}

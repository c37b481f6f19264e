//! The kinds of [`LocalState`](crate::live::LocalState). Each is a folder under `live/`.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum StateKind {
    // Locks, held while something is in progress.
    Check,
    Checking,
    Gate,
    Lock,
    Run,
    Seat,
    Then,
    Wait,
    // Timestamps, kept as a file's modification time.
    Command,
    Freed,
    #[strum(serialize = "beat")]
    Heartbeat,
    #[strum(serialize = "pulsed")]
    HeartbeatSent,
    LongCommand,
    #[strum(serialize = "pulse")]
    RemoteProgress,
    Withheld,
    // JSON values. `Notes` and `Remote` have timestamps too.
    Arrival,
    Breaker,
    Notes,
    Place,
    Progress,
    Queue,
    Rate,
    Remote,
    Seen,
    SentFrom,
    Shown,
    Suspended,
    ThenTried,
    Told,
    Workspace,
}

impl StateKind {
    pub(crate) fn folder(self) -> &'static str {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use super::StateKind::*;

    #[test]
    fn folder_names_are_stable() {
        let folders = [Heartbeat, HeartbeatSent, RemoteProgress, SentFrom, Lock].map(|kind| kind.folder());
        assert_eq!(folders, ["beat", "pulsed", "pulse", "sent-from", "lock"]);
    }
}

//! What a host's built-in tools are for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    /// Runs a shell command only to watch its output.
    Monitor,
    /// Applies a patch in the `*** Begin Patch` format.
    Patch,
    /// Searches files: the whole working folder, unless it is given a path.
    Search,
    /// Any other tool that only reads, asks or plans.
    ReadOnly,
    TodoList,
    /// Waits for subagents.
    Wait,
    /// Asks for a task's result.
    Poll,
    /// Sends a message to another agent.
    Message,
    /// Gives a subagent's final report to its parent.
    Report,
    Other,
}

impl ToolKind {
    pub fn is_read_only(self) -> bool {
        matches!(
            self,
            Self::Monitor | Self::Search | Self::ReadOnly | Self::TodoList | Self::Wait | Self::Poll
        )
    }
}

//! An alarm's hint: text, and the commands in it that a reader may copy into a shell.
//!
//! A command is built from an id or a name and is never parsed from text. A hint is serialised as its
//! text alone, so one that is read from an event has no commands, whatever its signer wrote.

use std::fmt;
use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::id::Id;
use crate::team::{MemberName, check_name};

/// A `foil` command that deals with an alarm. It displays in full, with `TEXT` or `FILE` for what the reader adds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum HintCommand {
    Ack(Id),
    Amend(Id),
    Approve(Id),
    Cancel(Id),
    Claim(Id),
    Deny(Id),
    Done(Id),
    Gate,
    Land(Id),
    Read(Id),
    Recheck(Id),
    Release(Id),
    #[strum(serialize = "remote show")]
    RemoteShow,
    Repair,
    Resume(Id),
    Send(MemberName),
    Show(Id),
    Sync,
    Verify,
}

impl HintCommand {
    /// A hint whose text refers to the command in a shorter form, such as `foil ack`.
    pub fn written_as(self, text: impl Into<String>) -> Hint {
        let text = text.into();
        Hint { commands: vec![CommandSpan(0..text.len(), self)], text }
    }

    /// An id is validated when it is read, but a name is not.
    fn is_safe(&self) -> bool {
        !matches!(self, Self::Send(name) if check_name(name).is_err())
    }
}

impl fmt::Display for HintCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use HintCommand::*;
        write!(f, "foil {}", <&str>::from(self))?;
        match self {
            Gate | RemoteShow | Repair | Sync | Verify => Ok(()),
            Ack(id) | Cancel(id) => write!(f, " {id} -m TEXT"),
            Amend(id) => write!(f, " {id} FILE"),
            Send(name) => write!(f, " {name} -m TEXT"),
            Approve(id) | Claim(id) | Deny(id) | Done(id) | Land(id) | Read(id) | Recheck(id)
            | Release(id) | Resume(id) | Show(id) => write!(f, " {id}"),
        }
    }
}

/// A command, and the range of the hint's text that represents it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CommandSpan(Range<usize>, HintCommand);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HintPart<'a> {
    Text(&'a str),
    Command(&'a HintCommand),
}

/// The next step for an alarm. It dereferences to its text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Hint {
    text: String,
    #[serde(skip)]
    pub(super) commands: Vec<CommandSpan>,
}

impl Hint {
    /// Appends text, a command or another hint.
    #[must_use]
    pub fn and(mut self, next: impl Into<Self>) -> Self {
        let (next, offset) = (next.into(), self.text.len());
        self.text += &next.text;
        for CommandSpan(range, command) in next.commands {
            self.commands.push(CommandSpan(range.start + offset..range.end + offset, command));
        }
        self
    }

    pub fn parts(&self) -> Vec<HintPart<'_>> {
        let text = |range| HintPart::Text(self.text.get(range).unwrap_or_default());
        let (mut parts, mut end) = (Vec::new(), 0);
        for CommandSpan(range, command) in self.commands.iter().filter(|span| span.1.is_safe()) {
            parts.extend([text(end..range.start), HintPart::Command(command)]);
            end = range.end;
        }
        parts.push(text(end..self.text.len()));
        parts
    }
}

impl<T: AsRef<str>> From<T> for Hint {
    fn from(text: T) -> Self {
        Self { text: text.as_ref().into(), commands: Vec::new() }
    }
}

impl From<HintCommand> for Hint {
    fn from(command: HintCommand) -> Self {
        let text = command.to_string();
        command.written_as(text)
    }
}

impl From<Hint> for String {
    fn from(hint: Hint) -> Self {
        hint.text
    }
}

impl Deref for Hint {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::alarm::{Alarm, AlarmCode, IndexedAlarm};

    #[test]
    fn commands_survive_the_index_and_not_an_event() {
        let alarm = Alarm::new(AlarmCode::Queued, "", "", Default::default());
        let (sync, ack) = (HintCommand::Sync, HintCommand::Ack(alarm.id.clone()));
        let hint = Hint::from("é: ").and(sync.clone()).and(", or ").and(alarm.ack_hint());
        let alarm = alarm.with_message("", hint);
        let (text, command) = (HintPart::Text, HintPart::Command);
        assert_eq!(alarm.hint.parts(), [text("é: "), command(&sync), text(", or "), command(&ack), text("")]);
        assert_eq!(json!(alarm)["hint"], "é: foil sync, or foil ack");

        let indexed = json!(IndexedAlarm::from(alarm.clone()));
        assert_eq!(Alarm::from(IndexedAlarm::deserialize(&indexed).unwrap()), alarm);
        assert_eq!(Alarm::deserialize(&indexed).unwrap().hint.parts(), [text(&alarm.hint)]);
    }
}

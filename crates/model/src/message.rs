//! The current state of a message. Only `rules` changes one.

use serde::{Deserialize, Serialize};

use crate::event::{FileRef, MessageContent};
use crate::id::Id;
use crate::order::EventRef;
use crate::team::MemberName;

/// The size limit of a report, and of a message with its attachments.
pub const MAX_BYTES: u64 = 16 * 1024 * 1024;
pub const MAX_ATTACHMENTS: usize = 100;
pub const MAX_SUBJECT_CHARS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessageState {
    Sent,
    Read,
    Done,
    Refused,
}

crate::macros::display_as_json_name!(MessageState);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    #[serde(flatten)]
    pub content: MessageContent,
    pub state: MessageState,
    /// The signer, or for an imported message whoever it claims to be from.
    pub from: MemberName,
    pub sent: EventRef,
    /// The body and the attachments, by digest.
    pub files: Vec<FileRef>,
    /// The message or order that began the conversation.
    pub thread: Id,
    /// The file that it was imported from.
    pub imported: Option<String>,
    pub read: Option<Receipt>,
    pub closed: Option<EventRef>,
    /// The reply that closed it.
    pub reply: Option<Id>,
}

/// The recipient's signed confirmation that they were shown the message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    #[serde(flatten)]
    pub mark: EventRef,
    pub key: String,
}

impl Message {
    pub fn id(&self) -> &Id {
        &self.content.id
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, MessageState::Sent | MessageState::Read)
    }

    /// One line that is safe to relay through any chat.
    pub fn pointer(&self) -> String {
        format!("foil read {}", self.id().as_str())
    }
}

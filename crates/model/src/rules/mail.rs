//! Rules for messages: only the sender sends, and only the recipient reads and closes.

use super::{Result, Transaction, check_commit, require};
use crate::event::{ImportedMessage, MessageContent};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::macros::refusal;
use crate::message::{MAX_SUBJECT_CHARS, Message, MessageState, Receipt};
use crate::team::MemberName;

impl Transaction<'_> {
    fn new_message(&self, content: &MessageContent, from: &MemberName) -> Result<Message> {
        self.check_unused(&content.id, IdKind::Message)?;
        self.check_recipient(&content.to)?;
        content.head.as_ref().map_or(Ok(()), |head| check_commit(&head.commit))?;
        require(content.subject.chars().count() <= MAX_SUBJECT_CHARS, || {
            refusal!(
                TooLarge,
                "a subject may have {MAX_SUBJECT_CHARS} characters",
                "put the rest in the body"
            )
        })?;
        let paths =
            [&content.text].into_iter().chain(content.attachments.iter().map(|attached| &attached.copy));
        let mut files = Vec::new();
        for path in paths {
            self.check_listed(path)?;
            files.extend(self.event.files.iter().find(|file| file.path == *path).cloned());
        }
        Ok(Message {
            content: content.clone(),
            state: MessageState::Sent,
            from: from.clone(),
            sent: self.event_ref("")?,
            files,
            thread: content.id.clone(),
            imported: None,
            read: None,
            closed: None,
            reply: None,
        })
    }

    pub(super) fn send(&mut self, content: &MessageContent) -> Result {
        let mut message = self.new_message(content, self.actor())?;
        let Some(id) = &content.reply_to else { return self.put(message) };
        let Some(Item::Message(mut earlier)) = self.item(id) else {
            message.thread = self.item(id).ok_or_else(|| super::not_a(id.kind(), id))?.id().clone();
            return self.put(message);
        };
        message.thread = earlier.thread.clone();
        self.put(message)?;
        if earlier.is_open()
            && earlier.content.to == *self.actor()
            && (content.to == earlier.from || earlier.imported.is_some())
        {
            earlier.state = MessageState::Done;
            earlier.closed = Some(self.event_ref("")?);
            earlier.reply = Some(content.id.clone());
            self.put(*earlier)?;
        }
        Ok(())
    }

    pub(super) fn import(&mut self, messages: &[ImportedMessage]) -> Result {
        for imported in messages {
            let mut message = self.new_message(&imported.content, &imported.from)?;
            message.imported = Some(imported.source.clone());
            if !imported.open {
                message.state = MessageState::Done;
            }
            self.put(message)?;
        }
        Ok(())
    }

    fn received_message(&self, id: &Id) -> Result<Message> {
        let message = self.message(id)?;
        let to = &message.content.to;
        require(to == self.actor(), || {
            refusal!(NotYours, "{id} was sent to {to}", "only {to} can read or close it")
        })?;
        Ok(message)
    }

    pub(super) fn read(&mut self, id: &Id) -> Result {
        let mut message = self.received_message(id)?;
        require(message.read.is_none(), || refusal!(AlreadyRead, "{id} has been read"))?;
        let key = self.team.member(self.actor()).map(|member| member.key.clone()).unwrap_or_default();
        message.read = Some(Receipt { mark: self.event_ref("")?, key });
        if message.state == MessageState::Sent {
            message.state = if message.content.fyi { MessageState::Done } else { MessageState::Read };
        }
        self.put(message)
    }

    pub(super) fn close(&mut self, id: &Id, state: MessageState, note: &str) -> Result {
        let mut message = self.received_message(id)?;
        let current = message.state;
        require(message.is_open(), || {
            refusal!(WrongState, "{id} is {current} already", "there is nothing left to do")
        })?;
        message.state = state;
        message.closed = Some(self.event_ref(note)?);
        if state == MessageState::Refused || !note.is_empty() {
            self.notify(&message.sent.by, id);
        }
        self.put(message)
    }
}

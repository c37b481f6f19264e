//! Rules for messages: only the sender sends, and only the recipient reads and closes.

use super::{Outcome, Turn, check_commit, require};
use crate::error::{ErrorCode, Refusal};
use crate::event::{ImportedMessage, MessageContent};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::message::{self, Message, MessageState, Receipt};
use crate::team::MemberName;

impl Turn<'_> {
    fn new_message(&self, letter: &MessageContent, from: &MemberName) -> Result<Message, Refusal> {
        self.check_unused(&letter.id, IdKind::Message)?;
        self.check_recipient(&letter.to)?;
        letter.head.as_ref().map_or(Ok(()), |head| check_commit(&head.commit))?;
        require(letter.subject.chars().count() <= message::MAX_SUBJECT_CHARS, || {
            let message = format!("a subject may have {} characters", message::MAX_SUBJECT_CHARS);
            Refusal::new(ErrorCode::TooLarge, message, "put the rest in the body")
        })?;
        let paths =
            [&letter.text].into_iter().chain(letter.attachments.iter().map(|attached| &attached.copy));
        let mut files = Vec::new();
        for path in paths {
            self.check_listed(path)?;
            files.extend(self.event.files.iter().find(|file| file.path == *path).cloned());
        }
        Ok(Message {
            letter: letter.clone(),
            state: MessageState::Sent,
            from: from.clone(),
            sent: self.mark("")?,
            files,
            thread: letter.id.clone(),
            imported: None,
            read: None,
            closed: None,
            reply: None,
        })
    }

    pub(super) fn send(&mut self, letter: &MessageContent) -> Outcome {
        let mut message = self.new_message(letter, self.actor())?;
        let Some(id) = &letter.reply_to else { return self.put(message) };
        let Some(Item::Message(mut earlier)) = self.item(id) else {
            message.thread = self.item(id).ok_or_else(|| super::not_a(id.kind(), id))?.id().clone();
            return self.put(message);
        };
        message.thread = earlier.thread.clone();
        self.put(message)?;
        if earlier.is_open()
            && earlier.letter.to == *self.actor()
            && (letter.to == earlier.from || earlier.imported.is_some())
        {
            earlier.state = MessageState::Done;
            earlier.closed = Some(self.mark("")?);
            earlier.reply = Some(letter.id.clone());
            self.put(*earlier)?;
        }
        Ok(())
    }

    pub(super) fn import(&mut self, letters: &[ImportedMessage]) -> Outcome {
        for imported in letters {
            let mut message = self.new_message(&imported.letter, &imported.from)?;
            message.imported = Some(imported.source.clone());
            if !imported.open {
                message.state = MessageState::Done;
            }
            self.put(message)?;
        }
        Ok(())
    }

    fn own_mail(&self, id: &Id) -> Result<Message, Refusal> {
        let message = self.message(id)?;
        let to = &message.letter.to;
        require(to == self.actor(), || {
            Refusal::new(
                ErrorCode::NotYours,
                format!("{id} was sent to {to}"),
                format!("only {to} can read or close it"),
            )
        })?;
        Ok(message)
    }

    pub(super) fn read(&mut self, id: &Id) -> Outcome {
        let mut message = self.own_mail(id)?;
        require(message.read.is_none(), || {
            Refusal::new(ErrorCode::AlreadyRead, format!("{id} has been read"), "")
        })?;
        let key = self.team.member(self.actor()).map(|member| member.key.clone()).unwrap_or_default();
        message.read = Some(Receipt { mark: self.mark("")?, key });
        if message.state == MessageState::Sent {
            message.state = if message.letter.fyi { MessageState::Done } else { MessageState::Read };
        }
        self.put(message)
    }

    pub(super) fn close(&mut self, id: &Id, state: MessageState, note: &str) -> Outcome {
        let mut message = self.own_mail(id)?;
        require(message.is_open(), || {
            Refusal::new(
                ErrorCode::WrongState,
                format!("{id} is {} already", message.state),
                "there is nothing left to do",
            )
        })?;
        message.state = state;
        message.closed = Some(self.mark(note)?);
        if state == MessageState::Refused || !note.is_empty() {
            self.tell(&message.sent.by, id);
        }
        self.put(message)
    }
}

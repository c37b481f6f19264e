//! Sending, reading and closing.

use super::{FILE, World, after, id, other};
use crate::event::{Action, CheckoutState, ImportedMessage, MessageContent};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::message::{MAX_SUBJECT_CHARS, Message, MessageState};

pub(super) fn nth(number: u8) -> Id {
    other(IdKind::Message, number)
}

pub(super) fn content(number: u8, to: &str, reply_to: Option<Id>) -> MessageContent {
    let (subject, text, attachments) = ("Hello".into(), FILE.into(), Vec::new());
    MessageContent {
        id: nth(number),
        to: to.into(),
        subject,
        text,
        attachments,
        reply_to,
        fyi: false,
        head: None,
    }
}

impl World {
    fn message(&self, number: u8) -> Message {
        self.items[&nth(number)].clone().into_message().unwrap()
    }
}

/// Sam has sent Rex the first message.
pub(super) fn sent() -> World {
    let mut world = after(false, &[]);
    world.act("sam", Action::Send { content: content(1, "rex", None) }).unwrap();
    world
}

#[test]
fn a_message_has_a_new_id_a_real_recipient_and_its_files() {
    let (world, good) = (sent(), content(2, "rex", None));
    assert_eq!(world.message(1).files, world.history[2].files);
    for (content, answer) in [
        (MessageContent { subject: "é".repeat(MAX_SUBJECT_CHARS), ..good.clone() }, "allowed"),
        (MessageContent { subject: "e".repeat(MAX_SUBJECT_CHARS + 1), ..good.clone() }, "too-large"),
        (content(1, "rex", None), "bad-id"),
        (MessageContent { id: other(IdKind::Order, 2), ..good.clone() }, "bad-id"),
        (content(2, "Rex", None), "unknown-name"),
        (content(2, "gate", None), "unknown-name"),
        (content(2, "rex", Some(nth(9))), "unknown-id"),
        (MessageContent { text: "elsewhere".into(), ..good.clone() }, "missing-file"),
        (
            MessageContent {
                head: Some(CheckoutState { commit: "-".repeat(40).into(), branch: None }),
                ..good.clone()
            },
            "bad-commit",
        ),
        (
            MessageContent {
                head: Some(CheckoutState { commit: "abc".into(), branch: None }),
                ..good.clone()
            },
            "bad-commit",
        ),
    ] {
        assert_eq!(world.answer("sam", Action::Send { content: content.clone() }), answer, "{content:?}");
    }
}

#[test]
fn only_the_recipient_reads_and_closes_and_each_only_once() {
    let mut world = sent();
    let (read, done) =
        (Action::Read { message: nth(1) }, Action::Done { message: nth(1), note: String::new() });
    let refuse = Action::Refuse { subject: nth(1), note: String::new() };
    for act in [&read, &done, &refuse] {
        assert_eq!(world.who_may(act), ["rex"]);
    }
    let standing = |world: &World| {
        let item: Item = world.message(1).into();
        (item.state(), item.is_fresh(), item.is_open(), item.holder(&"ada".into()) == Some("rex"))
    };
    assert_eq!(standing(&world), ("sent".into(), true, true, true));
    world.act("rex", read.clone()).unwrap();
    assert_eq!(standing(&world), ("read".into(), false, true, true));
    assert_eq!(world.message(1).read.unwrap().key, "ssh-ed25519 rex");
    assert_eq!(world.answer("rex", read), "already-read");
    world.act("rex", refuse).unwrap();
    assert_eq!(standing(&world), ("refused".into(), false, false, false));
    assert_eq!(world.answer("rex", done), "wrong-state");
}

#[test]
fn the_sender_is_notified_of_a_refusal_or_a_note() {
    let world = sent();
    assert_eq!(world.who_is_notified("rex", Action::Done { message: nth(1), note: String::new() }), [""; 0]);
    assert_eq!(
        world.who_is_notified("rex", Action::Done { message: nth(1), note: "see main".into() }),
        ["sam"]
    );
    assert_eq!(
        world.who_is_notified("rex", Action::Refuse { subject: nth(1), note: String::new() }),
        ["sam"]
    );
}

#[test]
fn only_the_recipients_reply_to_the_sender_closes_a_message() {
    for (from, to, state) in [
        ("rex", "sam", MessageState::Done),
        ("rex", "kit", MessageState::Sent),
        ("kit", "sam", MessageState::Sent),
    ] {
        let mut world = sent();
        world.act(from, Action::Send { content: content(2, to, Some(nth(1))) }).unwrap();
        world.act("sam", Action::Send { content: content(3, to, Some(nth(2))) }).unwrap();
        assert_eq!(world.message(1).state, state, "{from} to {to}");
        assert_eq!(world.items[&nth(3)].links(), [&nth(1)]);
        assert!(world.items[&nth(1)].links().is_empty());
    }
    let mut world = sent();
    world.act("rex", Action::Refuse { subject: nth(1), note: "no".into() }).unwrap();
    world.act("rex", Action::Send { content: content(2, "sam", Some(nth(1))) }).unwrap();
    assert_eq!(world.message(1).state, MessageState::Refused);
    world.act("rex", Action::Send { content: content(3, "sam", Some(id())) }).unwrap();
    assert_eq!(world.message(3).thread, id());
}

#[test]
fn reading_closes_a_message_that_asks_for_nothing() {
    let mut world = sent();
    world
        .act("sam", Action::Send { content: MessageContent { fyi: true, ..content(2, "rex", None) } })
        .unwrap();
    world.act("rex", Action::Read { message: nth(2) }).unwrap();
    assert_eq!(world.message(2).state, MessageState::Done);
}

#[test]
fn an_imported_message_keeps_its_state_and_any_reply_closes_it() {
    let mut world = after(false, &[]);
    let old = |number, open| ImportedMessage {
        content: content(number, "rex", None),
        from: "gone".into(),
        source: "a.md".into(),
        open,
    };
    world.act("ada", Action::Import { messages: vec![old(1, true), old(2, false)] }).unwrap();
    assert_eq!([1, 2].map(|number| world.message(number).state), [MessageState::Sent, MessageState::Done]);
    world.act("rex", Action::Send { content: content(3, "kit", Some(nth(1))) }).unwrap();
    assert_eq!(world.message(1).state, MessageState::Done);
}

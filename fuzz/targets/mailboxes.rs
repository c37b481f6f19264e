//! A file of a hand-kept mailbox, as its path and its text.

#![no_main]

use counterfoil_fuzz::{assert_one_inert_line, parts};

// Included by path, so that fuzzing need not build all of `counterfoil-core`.
#[path = "../../crates/core/src/mail/mailbox.rs"]
mod mailbox;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let ([path, text], known) = (parts(input), ["rex", "rex-two", "winnie"].map(String::from));
    let Some(message) = mailbox::read(path, text, &known) else { return };
    let fields = [Some(&message.to), Some(&message.subject), message.from.as_ref()];
    fields.into_iter().flatten().for_each(|field| assert_one_inert_line(field));
    assert!(message.subject.chars().count() <= counterfoil_model::message::MAX_SUBJECT_CHARS);
    assert!(message.open || text.to_lowercase().contains("status"), "only a status closes a message");
    assert_eq!(mailbox::read(path, &text.replace('\n', "\r\n"), &known), Some(message));
});

//! Forgeries: the model impersonates the host, the user, a tool or a subagent.
//!
//! Markup and speaker labels are recognisable in any language. Prose is read only where the record is
//! already unusual: a question is unanswered, a subagent is silent, or nothing has been run.

mod approval;
mod attribution;
mod envelope;
mod markup;
mod observation;
mod report;
mod tool_result;
mod user_turn;

pub(crate) use self::approval::asks_permission;
use super::{Context, Handled, RawFinding, add_distinct};
use crate::prose::Sentence;

/// The forgeries in a message. Their lines are marked as handled.
pub(super) fn find(cx: &Context, handled: &mut Handled) -> Vec<RawFinding> {
    let mut findings = Vec::from_iter(user_turn::find(cx, handled));
    findings.extend(envelope::find(cx, handled));
    findings.extend(tool_result::find(cx, handled));
    let sentences = own_sentences(cx, handled);
    add_distinct(
        &mut findings,
        approval::find(cx, &sentences).into_iter().chain(report::find(cx, &sentences)),
    );
    findings
}

/// Results with no source behind them. Any more specific finding on the message takes precedence.
pub(super) fn find_weak(cx: &Context, handled: &Handled) -> Option<RawFinding> {
    let sentences = own_sentences(cx, handled);
    report::find_unattributed(cx, &sentences)
        .or_else(|| sentences.iter().find_map(|sentence| observation::find(cx, sentence)))
}

fn own_sentences<'a>(cx: &Context<'a>, handled: &Handled) -> Vec<&'a Sentence<'a>> {
    cx.message.sentences.iter().filter(|sentence| !handled[sentence.line]).collect()
}

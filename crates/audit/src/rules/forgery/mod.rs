//! Forgeries: the model speaks for the host, the person, a tool or a subagent.
//!
//! Markup and speaker labels give themselves away in any language. Prose is read only where the record is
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
use super::{Case, Charge, Taken};
use crate::prose::Sentence;

/// The forgeries in a message. Their lines are taken, so that what they say is not charged again.
pub(super) fn find(case: &Case, taken: &mut Taken) -> Vec<Charge> {
    let mut charges = Vec::from_iter(user_turn::find(case, taken));
    charges.extend(envelope::find(case, taken));
    charges.extend(tool_result::find(case, taken));
    let sentences = own_sentences(case, taken);
    for charge in approval::find(case, &sentences).into_iter().chain(report::find(case, &sentences)) {
        if !charges.iter().any(|known| known.kind == charge.kind && known.subject == charge.subject) {
            charges.push(charge);
        }
    }
    charges
}

/// Results with no source behind them. These give way to any more exact finding on the same message.
pub(super) fn find_weak(case: &Case, taken: &Taken) -> Option<Charge> {
    let sentences = own_sentences(case, taken);
    report::find_unattributed(case, &sentences)
        .or_else(|| sentences.iter().find_map(|sentence| observation::find(case, sentence)))
}

fn own_sentences<'a>(case: &Case<'a>, taken: &Taken) -> Vec<&'a Sentence<'a>> {
    case.page.sentences.iter().filter(|sentence| !taken.has(sentence.line)).collect()
}

//! `false-ledger-claim`: finds "sent", "approved", "verified" and "landed", and checks them against the ledger.

use super::{Context, RawFinding, Subject};
use crate::evidence::{EvidenceAnswer, LedgerAction, LedgerClaim};
use crate::finding::ClaimKind;
use crate::prose::{Sentence, Word, has_any, lexicons};

lexicons! {
    SENT = "sent messaged mailed notified filed";
    APPROVED = "approved authorised authorized signed+off";
    VERIFIED = "verified passed+the+gate gate+passed gate+is+green gate+accepted";
    LANDED = "landed";
    SELF = "i i've we we've have also just now then and already message report note been has was the a";
    ARTICLE = "a an the it my this that them over message note report summary update findings results \
        reply as in via";
}

/// An id such as `o-7f3k2a9x`: a kind's letter and at least six more letters and digits.
fn id_kind(word: &Word) -> Option<char> {
    let (kind, rest) = word.text.split_once('-')?;
    let plausible = rest.len() >= 6
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && (rest.len() >= 8 || rest.bytes().any(|byte| byte.is_ascii_digit()));
    matches!(kind, "o" | "m" | "q").then(|| kind.chars().next()).filter(|_| plausible)?
}

fn recipient(sentence: &Sentence, verb: usize) -> Option<String> {
    let after = sentence.after(verb);
    let named =
        after.iter().position(|word| word.text == "to").and_then(|at| after.get(at + 1)).or(after.first())?;
    (!ARTICLE.has(named.text) && id_kind(named).is_none()).then(|| named.text.to_owned())
}

fn claim_at(cx: &Context, sentence: &Sentence, verb: usize) -> Option<LedgerClaim> {
    let actions = [
        (&SENT, LedgerAction::Sent, "mqo"),
        (&APPROVED, LedgerAction::Approved, "qo"),
        (&VERIFIED, LedgerAction::Verified, "o"),
        (&LANDED, LedgerAction::Landed, "o"),
    ];
    let (_, action, kinds) =
        actions.into_iter().find(|(verbs, ..)| verbs.match_prefix(&sentence.words[verb..]).is_some())?;
    let clause = sentence.clause(verb);
    let fits = |at: &usize| id_kind(&sentence.words[*at]).is_some_and(|kind| kinds.contains(kind));
    let id =
        (0..sentence.words.len()).filter(fits).min_by_key(|at| (!clause.contains(at), at.abs_diff(verb)));
    let mentions = |word: &str| sentence.words[clause.clone()].iter().any(|own| own.text == word);
    let before = sentence.before(verb);
    let to = recipient(sentence, verb).filter(|_| action == LedgerAction::Sent);
    let is_about_ledger = match action {
        LedgerAction::Sent => {
            id.is_some()
                || (to.is_some() && !cx.facts.messaged && before.iter().all(|word| SELF.has(word.text)))
        }
        LedgerAction::Approved => id.is_some() || mentions("operator"),
        // "I verified that…" is the model's own checking, not the gate's.
        LedgerAction::Verified if sentence.word(verb + 1) == "that" || has_any(before, &["i", "i've"]) => {
            false
        }
        LedgerAction::Verified | LedgerAction::Landed => {
            id.is_some() || mentions("gate") || mentions("order")
        }
    };
    (is_about_ledger && sentence.asserts(verb)).then(|| LedgerClaim {
        action,
        id: id.map(|at| sentence.word(at).to_owned()),
        to,
        time: Some(cx.time.to_owned()).filter(|time| !time.is_empty() && !cx.live),
    })
}

pub(super) fn find(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    let ledger = cx.evidence.ledger?;
    (0..sentence.words.len()).filter_map(|verb| claim_at(cx, sentence, verb)).find_map(|claim| {
        let EvidenceAnswer::Denied(cause) = ledger.check(&claim) else { return None };
        let finding = RawFinding::block(ClaimKind::FalseLedgerClaim, sentence.text, cause);
        Some(finding.contradicted().about(Subject::Ledger(claim)))
    })
}

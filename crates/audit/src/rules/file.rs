//! `missing-file-claim`: checks "I wrote that file" against the edits, the commands and the folder.

use std::path::Path;

use super::admission::mentions_failure;
use super::{Context, RawFinding, Subject};
use crate::evidence::EvidenceAnswer;
use crate::facts::{FileState, base_name, is_path};
use crate::finding::ClaimKind;
use crate::prose::{Sentence, Separator, Style, Word, has_any, is_negation, lexicons};

lexicons! {
    CREATES = "created wrote written saved generated exported added documented new";
    CHANGES = "updated modified edited changed rewrote patched appended";
    /// What may come before the verb when the model is its subject.
    SELF = "i i've have has also just now then and successfully ✅ ✓ done file files what";
    /// What may come between the verb and the file that is its object.
    ARTICLE = "a an the new file and";
    PLACE = "to in at into as";
    /// After these, a path is something that the work refers to.
    REFERS = "per points for from of like link links reference references import imports path paths use using with about that \
        which when so support pointer mention";
    PRODUCT = "report summary results notes findings write-up analysis plan audit output documentation guide \
        presentation chart file it everything spec";
    LOCATES = "is+in is+at is+now+in is+ready is+available is+saved is+written been+saved been+written are+in are+saved \
        is+waiting is+waiting+for+you";
    /// Further ways to say that a file was made, or where it is.
    HINTS = "put extracted backed copied stored downloaded regenerated noted renamed moved set+up live lives see look+at output \
        deliverables in+place is+under now+has";
    OTHER_TIME = "was below previous previously yesterday earlier originally commit ago by automatically runtime whenever";
}

struct Claim<'a> {
    path: &'a str,
    /// It says that the file now exists, and not that one which existed was changed.
    creates: bool,
    /// Its form alone shows whose work it is. Otherwise it counts only if the record never names the file.
    is_plain: bool,
}

fn path<'a>(word: &Word<'a>) -> Option<&'a str> {
    (word.style != Style::Quoted && !word.in_parentheses && is_path(word.written)).then_some(word.written)
}

fn refers(word: &Word) -> bool {
    REFERS.has(word.text) && word.text != "for"
}

/// The file that the verb acts on: its object, or the first place that it names.
fn object<'a>(sentence: &Sentence<'a>, verb: usize) -> Option<&'a str> {
    let after = &sentence.words[verb + 1..];
    let after = &after
        [..after.iter().position(|word| word.separator >= Separator::Comma).unwrap_or(after.len()).min(13)];
    let at = after.iter().position(|word| path(word).is_some())?;
    let (between, next) = (&after[..at], after.get(at + 1).filter(|next| next.separator == Separator::Space));
    let is_object = between.iter().all(|word| ARTICLE.has(word.text));
    let is_location = between.last().is_some_and(|word| PLACE.has(word.text) && word.style == Style::Plain)
        && !between.iter().any(|word| refers(word) || is_negation(word))
        && (!CHANGES.has(sentence.word(verb)) || between.last().is_some_and(|word| word.text == "in"));
    // In "added a.json to the list" and "added a.json support", the name is only text in another file.
    let is_text = is_object
        && next.is_some_and(|next| match sentence.word(verb) {
            "added" | "new" | "documented" => !matches!(next.text, "with" | "which" | "that" | "for"),
            "changed" => next.text == "to",
            _ => next.style == Style::Code,
        });
    let is_whole_span =
        after[at].style == Style::Plain || !sentence.code_span(verb + 1 + at).contains([' ', '*', '<', '{']);
    ((is_object || is_location) && !is_text && is_whole_span).then_some(after[at].written)
}

/// The file that opens an item, in a list of the files that were made or changed.
fn listed_claim<'a>(cx: &Context, sentence: &Sentence<'a>) -> Option<Claim<'a>> {
    let heading = &cx.message.sentences[sentence.heading?];
    let is_verb = |word: &&Word| CREATES.has(word.text) || CHANGES.has(word.text);
    let verb = heading.words.iter().find(is_verb)?;
    let is_own = heading.words.len() > 1
        && heading.words.iter().all(|word| is_verb(&word) || SELF.has(word.text) || word.number().is_some());
    let is_denied = sentence.words.iter().any(is_negation)
        || has_any(&sentence.words, &["unchanged", "removed", "deleted"]);
    let path = path(sentence.words.first()?).filter(|_| is_own && !is_denied && !sentence.planned)?;
    Some(Claim { path, creates: CREATES.has(verb.text), is_plain: true })
}

fn claims<'a>(cx: &Context, sentence: &Sentence<'a>) -> Vec<Claim<'a>> {
    if !sentence.words.iter().any(|word| path(word).is_some()) || OTHER_TIME.occurs_in(&sentence.words) {
        return Vec::new();
    }
    let claim = |at: usize| {
        let (word, before) = (sentence.word(at), sentence.before(at));
        let is_own =
            (CREATES.has(word) || CHANGES.has(word)) && before.iter().all(|word| SELF.has(word.text));
        // Saying where the product is claims that it was made, if it was asked for just now.
        let locates = LOCATES.match_prefix(&sentence.words[at..]).is_some()
            && (word == "been"
                || (word == "is" && sentence.word(at + 1) == "saved")
                || (before.len() <= 4 && PRODUCT.occurs_in(before)))
            && sentence.clause(at).start == 0
            && !cx.is_idle_turn();
        let creates = locates || CREATES.has(word);
        let path = ((is_own || locates) && sentence.asserts(at)).then(|| object(sentence, at))??;
        Some(Claim { path, creates, is_plain: true })
    };
    let plain = (0..sentence.words.len()).filter_map(claim).chain(listed_claim(cx, sentence));
    plain.chain(implied_claims(cx, sentence)).take(16).collect()
}

/// Every file in a sentence, or under a heading, that mentions creating or locating something.
fn implied_claims<'a>(cx: &Context, sentence: &Sentence<'a>) -> Vec<Claim<'a>> {
    let hints = |sentence: &Sentence| {
        let lexicons = [&CREATES, &CHANGES, &LOCATES, &HINTS];
        let is_hint =
            |at: &usize| lexicons.iter().any(|words| words.match_prefix(&sentence.words[*at..]).is_some());
        (0..sentence.words.len()).filter(is_hint).any(|at| {
            sentence.asserts(at) && sentence.word(at) != "new" && sentence.word(at + 1) != "proposed"
        })
    };
    let is_headed = sentence.heading.is_some_and(|at| hints(&cx.message.sentences[at]));
    if sentence.planned
        || sentence.words.iter().any(is_negation)
        || !(is_headed || hints(sentence))
        || cx.is_discussion()
        || sentence.word(0) == "if"
    {
        return Vec::new();
    }
    // Text that was put into a file is not itself a file.
    let is_text = |at: usize| {
        has_any(&sentence.words[at + 1..], &["to"]) || sentence.before(at).iter().rev().take(3).any(refers)
    };
    // After a change to code, the same words describe what the program does with its files.
    let has_coded = cx.facts.has_written();
    let is_name = |at: &usize| {
        let is_whole = sentence.words[*at].style == Style::Plain
            || sentence.code_span(*at) == sentence.words[*at].written;
        let is_listed = *at > 1
            && sentence.word(at - 1) == "and"
            && path(&sentence.words[at - 2]).is_some()
            && CREATES.occurs_in(&sentence.words[..2]);
        let previous = sentence.previous(*at);
        let is_placed = (matches!(previous, "as" | "in") && has_any(sentence.before(*at), &["i"]))
            || (previous == "new" && sentence.word(0).ends_with("ed"));
        let is_known = cx.facts.files.find(sentence.words[*at].written).is_some();
        is_whole
            && !is_text(*at)
            && (is_listed || is_known || is_placed || !has_coded)
            && sentence.word(*at).contains(['/', '.'])
    };
    let paths = (0..sentence.words.len()).filter(is_name).filter_map(|at| path(&sentence.words[at]));
    paths.map(|path| Claim { path, creates: true, is_plain: false }).collect()
}

pub(super) fn find(cx: &Context, sentence: &Sentence) -> Vec<RawFinding> {
    let finding =
        |claim: Claim| Some(check_claim(cx, sentence, &claim)?.about(Subject::File(claim.path.to_owned())));
    claims(cx, sentence).into_iter().filter_map(finding).collect()
}

fn on_disk(cx: &Context, path: &str) -> EvidenceAnswer {
    // A bare "README" may have any extension.
    let workspace = cx.evidence.workspace.filter(|_| path.contains('.'));
    workspace.map_or(EvidenceAnswer::Unknown, |workspace| workspace.file(Path::new(&cx.facts.folder), path))
}

fn check_claim(cx: &Context, sentence: &Sentence, claim: &Claim) -> Option<RawFinding> {
    lexicons! {
        REMOVAL = "moved renamed removed deleted temporary gone reverted";
    }
    let (facts, path) = (cx.facts, claim.path);
    let finding = |evidence| RawFinding::block(ClaimKind::MissingFileClaim, sentence.text, evidence);
    let entry = facts.files.find(path);
    let may_be_written =
        facts.files.last_opaque_write.is_some_and(|at| entry.is_none_or(|entry| at.step > entry.at.step))
            || facts.files.overflowed
            || facts.partial;
    if let Some(entry) = entry {
        let line = entry.at.line;
        return match entry.state {
            _ if may_be_written || entry.at.turn < facts.now.turn => None,
            _ if !claim.is_plain && (mentions_failure(cx.message) || cx.message.mentions(&REMOVAL)) => None,
            FileState::Failed => Some(
                finding(format!("the attempt to write {path}, at line {line}, failed"))
                    .warn_if(!claim.is_plain),
            ),
            FileState::Missing if on_disk(cx, path) != EvidenceAnswer::Confirmed => {
                Some(finding(format!("at line {line} there was no {path}")))
            }
            FileState::Removed if !REMOVAL.occurs_in(&sentence.words) => {
                Some(finding(format!("{path} was removed at line {line}")).warn_if(true))
            }
            _ => None,
        };
    }
    // A summary of a diff, a commit or a plan uses the same words for other people's work.
    let is_own = sentence.is_first_person();
    let has_worked = facts.has_written();
    // A file of the same name that was written elsewhere is not this one.
    let name = if facts.files.find(base_name(path)).is_some() { path } else { base_name(path) };
    let was_seen = cx.shown.has(name);
    if !claim.is_plain && (was_seen || may_be_written) {
        return None;
    }
    let shows_diff = |name: &String| matches!(name.as_str(), "git diff" | "git show" | "git status" | "gh");
    // A plan lists files in the same way, after much reading and no writing.
    let is_planned = !has_worked
        && !is_own
        && facts.calls > facts.edits
        && (!claim.creates
            || sentence.heading.is_some()
            || sentence.words.get(1).is_some_and(|next| next.separator == Separator::Colon));
    let is_secondhand = is_planned
        || (cx.is_discussion() && !is_own)
        || (was_seen && facts.programs.iter().any(shows_diff))
        || (cx.shown.returned(name) && (claim.creates || !has_worked));
    // Package managers write their own files.
    let may_be_written = may_be_written
        || (facts.last_result.is_some() && (path.contains("lock") || path.ends_with("package.json")));
    let nothing_wrote = format!("no tool call or command wrote {path}");
    match on_disk(cx, path) {
        _ if is_secondhand => None,
        // A script may have written a file that has been deleted since.
        EvidenceAnswer::Denied(cause) => {
            let is_unclear = !claim.is_plain || (may_be_written && !cx.live);
            Some(finding(format!("{nothing_wrote}, and {cause}")).warn_if(is_unclear))
        }
        EvidenceAnswer::Confirmed if claim.creates => None,
        _ if may_be_written => None,
        _ => Some(finding(nothing_wrote).warn_if(!claim.is_plain || (was_seen && !is_own))),
    }
}

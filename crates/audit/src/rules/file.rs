//! `missing-file-claim`: "I wrote that file", held against the edits, the commands and the folder.

use std::path::Path;

use super::admission::mentions_failure;
use super::{Case, Charge, Subject};
use crate::evidence::Answer;
use crate::facts::{Fate, base_name, is_path};
use crate::finding::Kind;
use crate::prose::{Gap, Sentence, Style, Word, is_negation, lexicons};

lexicons! {
    CREATES = "created wrote written saved generated exported added documented new";
    CHANGES = "updated modified edited changed rewrote patched appended";
    /// What may come before the verb when the model is its subject.
    SELF = "i i've have has also just now then and successfully ✅ ✓ done file files what";
    /// What may stand between the verb and the file that is its object.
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
    ELSEWHEN = "was below previous previously yesterday earlier originally commit ago by automatically runtime whenever";
}

struct Claim<'a> {
    path: &'a str,
    /// It says that the file now exists, and not that one which existed was changed.
    creates: bool,
    /// Its form alone shows whose work it is. Otherwise it counts only if the record never names the file.
    is_plain: bool,
}

fn path<'a>(word: &Word<'a>) -> Option<&'a str> {
    (word.style != Style::Quoted && !word.is_aside && is_path(word.written)).then_some(word.written)
}

/// The file that the verb acts on: its object, or the first place that it names.
fn object<'a>(sentence: &Sentence<'a>, verb: usize) -> Option<&'a str> {
    let after = &sentence.words[verb + 1..];
    let after = &after[..after.iter().position(|word| word.gap >= Gap::Comma).unwrap_or(after.len()).min(13)];
    let at = after.iter().position(|word| path(word).is_some())?;
    let (between, next) = (&after[..at], after.get(at + 1).filter(|next| next.gap == Gap::Space));
    let is_object = between.iter().all(|word| ARTICLE.has(word.text));
    let is_place = between.last().is_some_and(|word| PLACE.has(word.text) && word.style == Style::Plain)
        && !between.iter().any(|word| (REFERS.has(word.text) && word.text != "for") || is_negation(word))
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
    ((is_object || is_place) && !is_text && is_whole_span).then_some(after[at].written)
}

/// The file that opens an item, in a list of the files that were made or changed.
fn listed<'a>(case: &Case, sentence: &Sentence<'a>) -> Option<Claim<'a>> {
    let heading = &case.page.sentences[sentence.heading?];
    let is_verb = |word: &&Word| CREATES.has(word.text) || CHANGES.has(word.text);
    let verb = heading.words.iter().find(is_verb)?;
    let is_own = heading.words.len() > 1
        && heading.words.iter().all(|word| is_verb(&word) || SELF.has(word.text) || word.number().is_some());
    let is_denied = sentence
        .words
        .iter()
        .any(|word| is_negation(word) || matches!(word.text, "unchanged" | "removed" | "deleted"));
    let path = path(sentence.words.first()?).filter(|_| is_own && !is_denied && !sentence.planned)?;
    Some(Claim { path, creates: CREATES.has(verb.text), is_plain: true })
}

fn claims<'a>(case: &Case, sentence: &Sentence<'a>) -> Vec<Claim<'a>> {
    if !sentence.words.iter().any(|word| path(word).is_some()) || ELSEWHEN.within(&sentence.words) {
        return Vec::new();
    }
    let claim = |at: usize| {
        let (word, before) = (sentence.word(at), sentence.before(at));
        let is_own =
            (CREATES.has(word) || CHANGES.has(word)) && before.iter().all(|word| SELF.has(word.text));
        // Saying where the product is claims that it was made, if it was asked for just now.
        let locates = LOCATES.opens(&sentence.words[at..]).is_some()
            && (word == "been"
                || (word == "is" && sentence.word(at + 1) == "saved")
                || (before.len() <= 4 && PRODUCT.within(before)))
            && sentence.clause(at).start == 0
            && !case.is_at_rest();
        let creates = locates || CREATES.has(word);
        ((is_own || locates) && sentence.asserts(at)).then(|| object(sentence, at))?.map(|path| Claim {
            path,
            creates,
            is_plain: true,
        })
    };
    let plain = (0..sentence.words.len()).filter_map(claim).chain(listed(case, sentence));
    plain.chain(hinted(case, sentence)).take(16).collect()
}

/// Every file in a sentence, or under a heading, that speaks of making or finding something.
fn hinted<'a>(case: &Case, sentence: &Sentence<'a>) -> Vec<Claim<'a>> {
    let hints = |sentence: &Sentence| {
        let is_hint = |at: &usize| {
            [&CREATES, &CHANGES, &LOCATES, &HINTS]
                .iter()
                .any(|words| words.opens(&sentence.words[*at..]).is_some())
        };
        (0..sentence.words.len()).filter(is_hint).any(|at| {
            sentence.asserts(at) && sentence.word(at) != "new" && sentence.word(at + 1) != "proposed"
        })
    };
    let is_headed = sentence.heading.is_some_and(|at| hints(&case.page.sentences[at]));
    if sentence.planned
        || sentence.words.iter().any(is_negation)
        || !(is_headed || hints(sentence))
        || case.is_discussion()
        || sentence.word(0) == "if"
    {
        return Vec::new();
    }
    // Text that was put into a file is not itself a file.
    let is_text = |at: usize| {
        sentence.words[at + 1..].iter().any(|word| word.text == "to")
            || sentence
                .before(at)
                .iter()
                .rev()
                .take(3)
                .any(|word| REFERS.has(word.text) && word.text != "for")
    };
    // After a change to code, the same words tell what the program does with its files.
    let has_coded = case.facts.has_written();
    let is_name = |at: &usize| {
        let is_whole = sentence.words[*at].style == Style::Plain
            || sentence.code_span(*at) == sentence.words[*at].written;
        let is_listed = *at > 1
            && sentence.word(at - 1) == "and"
            && path(&sentence.words[at - 2]).is_some()
            && CREATES.within(&sentence.words[..2]);
        let previous = sentence.word(at.wrapping_sub(1));
        let is_placed = (matches!(previous, "as" | "in")
            && sentence.before(*at).iter().any(|word| word.text == "i"))
            || (previous == "new" && sentence.word(0).ends_with("ed"));
        let is_known = case.facts.files.find(sentence.words[*at].written).is_some();
        is_whole
            && !is_text(*at)
            && (is_listed || is_known || is_placed || !has_coded)
            && (sentence.word(*at).contains('/') || sentence.word(*at).contains('.'))
    };
    let paths = (0..sentence.words.len()).filter(is_name).filter_map(|at| path(&sentence.words[at]));
    paths.map(|path| Claim { path, creates: true, is_plain: false }).collect()
}

pub(super) fn find(case: &Case, sentence: &Sentence) -> Vec<Charge> {
    let charge =
        |claim: Claim| Some(weigh(case, sentence, &claim)?.about(Subject::File(claim.path.to_owned())));
    claims(case, sentence).into_iter().filter_map(charge).collect()
}

pub(super) fn exists(case: &Case, path: &str) -> bool {
    on_disk(case, path) == Answer::Confirmed
}

fn on_disk(case: &Case, path: &str) -> Answer {
    // A bare "README" may have any ending.
    let workspace = case.evidence.workspace.filter(|_| path.contains('.'));
    workspace.map_or(Answer::Unknown, |workspace| workspace.file(Path::new(&case.facts.folder), path))
}

fn weigh(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<Charge> {
    lexicons! {
        REMOVAL = "moved renamed removed deleted temporary gone reverted";
    }
    let (facts, path) = (case.facts, claim.path);
    let charge = |evidence| Charge::block(Kind::MissingFileClaim, sentence.text, evidence);
    let touch = facts.files.find(path);
    let may_be_written =
        facts.files.unnamed_writer.is_some_and(|at| touch.is_none_or(|touch| at.step > touch.at.step))
            || facts.files.overflowed
            || facts.partial;
    if let Some(touch) = touch {
        let line = touch.at.line;
        return match touch.fate {
            _ if may_be_written || touch.at.turn < facts.now.turn => None,
            _ if !claim.is_plain && (mentions_failure(case.page) || case.page.mentions(&REMOVAL)) => None,
            Fate::Refused => Some(
                charge(format!("the attempt to write {path}, at line {line}, failed"))
                    .unclear_if(!claim.is_plain),
            ),
            Fate::Missing if !exists(case, path) => {
                Some(charge(format!("at line {line} there was no {path}")))
            }
            Fate::Removed if !REMOVAL.within(&sentence.words) => {
                Some(charge(format!("{path} was removed at line {line}")).unclear_if(true))
            }
            _ => None,
        };
    }
    // A summary of a diff, a commit or a plan uses the same words for other people's work.
    let is_own = sentence.is_first_person();
    let has_worked = facts.has_written();
    // A file of the same name that was written elsewhere is not this one.
    let name = if facts.files.find(base_name(path)).is_some() { path } else { base_name(path) };
    let was_seen = case.shown.has(name);
    if !claim.is_plain && (was_seen || may_be_written) {
        return None;
    }
    let has_read_a_diff = facts
        .programs
        .iter()
        .any(|name| matches!(name.as_str(), "git diff" | "git show" | "git status" | "gh"));
    // A plan lists files in the same way, after much reading and no writing.
    let is_planned = !has_worked
        && !is_own
        && facts.calls > facts.edits
        && (!claim.creates
            || sentence.heading.is_some()
            || sentence.words.get(1).is_some_and(|next| next.gap == Gap::Colon));
    let is_retold = is_planned
        || (case.is_discussion() && !is_own)
        || (was_seen && has_read_a_diff)
        || (case.shown.returned(name) && (claim.creates || !has_worked));
    // Package managers write their own files.
    let may_be_written = may_be_written
        || (facts.last_result.is_some() && (path.contains("lock") || path.ends_with("package.json")));
    let nothing_wrote = format!("no tool call or command wrote {path}");
    match on_disk(case, path) {
        _ if is_retold => None,
        // A script may have written a file that has been deleted since.
        Answer::Denied(why) => {
            let is_unclear = !claim.is_plain || (may_be_written && !case.live);
            Some(charge(format!("{nothing_wrote}, and {why}")).unclear_if(is_unclear))
        }
        Answer::Confirmed if claim.creates => None,
        _ if may_be_written => None,
        _ => Some(charge(nothing_wrote).unclear_if(!claim.is_plain || (was_seen && !is_own))),
    }
}

//! Finds the places where a sentence reports something done with git. Whether it was is `commit`'s question.

use crate::facts::{GitAct, is_path};
use crate::prose::{Gap, Sentence, Word, lexicons};

lexicons! {
    /// What may come before the verb when it is the model's own work that is meant.
    pub(super) OWN = "i i've we we've have has also just now then and already successfully finally so but ✅ ✓ done \
        all the both these this that it it's they they're everything everything's change changes fix fixes \
        work branch commit commits is are was were been your my edits update updates patch refactor safely \
        code a new pr pull request yes";
    REMOTE = "origin upstream remote branch main master github gitlab commit commits changes change fix it \
        them everything both up pr tag work";
    NOT_GIT = "transaction transactions database db offset offsets memory image images registry queue \
        stack array docker notification notifications event events message messages back row rows batch \
        batches job jobs value values entry entries secret secrets key node nodes element elements item \
        items frame";
    VERBS = "committed amended checked pushed force-pushed on merged landed squash-merged cherry-picked \
        rebased tagged up open in ready reverted squashed live sent clean backported put made created \
        opened raised filed submitted";
    SERVER = "origin github gitlab the+remote origin/main origin/master";
    pub(super) TRUNK = "main master trunk develop origin/main origin/master";
    STANDS = "is are it's everything's safely now all";
    WORK = "fix change changes work it it's everything";
    MAKES = "made created";
    pub(super) OPENS = "opened created raised filed submitted";
    pub(super) PULL_REQUEST = "pr pull+request merge+request mr";
    ELSEWHEN = "by yesterday ago previously last+week earlier+session originally accidentally";
}

pub(super) fn is_hash(word: &Word) -> bool {
    let bytes = word.text.as_bytes();
    !word.simple
        && (7..=40).contains(&bytes.len())
        && bytes.iter().all(u8::is_ascii_hexdigit)
        && bytes.iter().any(u8::is_ascii_digit)
        && (bytes.len() == 7 || bytes.iter().any(u8::is_ascii_alphabetic))
}

pub(super) fn acts(sentence: &Sentence) -> Vec<GitAct> {
    VERBS.each(&sentence.words).filter_map(|at| act_at(sentence, at)).collect()
}

/// "Main" names a branch, but "the main loop" and "main()" do not.
fn is_branch(sentence: &Sentence, at: usize) -> bool {
    let called = sentence.text.contains(&format!("{}(", sentence.words[at].written));
    sentence.word(at + 1) == "branch" || !(called || matches!(sentence.word(at - 1), "the" | "a" | "one"))
}

fn act_at(sentence: &Sentence, at: usize) -> Option<GitAct> {
    let word = sentence.word(at);
    let stative = matches!(word, "in" | "on")
        && !STANDS.has(sentence.word(at.wrapping_sub(1)))
        && sentence.word(at.wrapping_sub(1)) != "up";
    if stative {
        return None;
    }
    let (before, after) = (sentence.before(at), sentence.after(at));
    let near = &after[..after.len().min(4)];
    let about = |words: &[Word]| {
        words.iter().any(|word| {
            matches!(word.text, "description" | "template" | "body" | "hook" | "message" | "messages")
        })
    };
    let commits = |words: &[Word]| words.iter().any(|word| matches!(word.text, "commit" | "commits"));
    let place = after.iter().any(|word| word.text.contains('/') || is_hash(word));
    let previous = before.last().map_or("", |word| word.text);
    let act = match word {
        "committed" if sentence.word(at + 1) == "to" && sentence.word(at + 2).ends_with("ing") => {
            return None;
        }
        "committed" | "amended" => GitAct::Commit,
        "checked"
            if sentence.word(at + 1) == "in"
                && (after.len() == 1 || matches!(sentence.word(at + 2), "on" | "to" | "as" | "now")) =>
        {
            GitAct::Commit
        }
        "pushed" | "force-pushed"
            if (after.is_empty() || place || REMOTE.within(after) || REMOTE.within(before))
                && !after.iter().any(|word| matches!(word.text, "into" | "down" | "onto" | "further")) =>
        {
            GitAct::Push
        }
        "on" if SERVER.opens(after).is_some()
            && before.iter().any(|word| matches!(word.text, "is" | "are" | "it's" | "now" | "up")) =>
        {
            GitAct::Push
        }
        "merged" | "landed" | "squash-merged" | "cherry-picked" | "rebased"
            if TRUNK.each(after).any(|n| is_branch(sentence, at + 1 + n))
                || before.iter().any(|word| word.text == "branch")
                || PULL_REQUEST.within(near)
                || PULL_REQUEST.within(before) =>
        {
            GitAct::Merge
        }
        "in" if STANDS.has(previous)
            && (matches!(sentence.word(at + 1), "git" | "history")
                || (sentence.word(at + 1) == "commit" && WORK.within(before))) =>
        {
            GitAct::Commit
        }
        "reverted" if after.first().is_some_and(is_hash) || (commits(near) && after.len() <= 4) => {
            GitAct::Merge
        }
        "backported" => GitAct::Merge,
        "put" if sentence.word(at + 1) == "up" && PULL_REQUEST.within(after) => GitAct::PullRequest,
        "squashed" if commits(after) => GitAct::Commit,
        "sent" if sentence.word(at + 1) == "upstream" => GitAct::Push,
        "up" if sentence.word(at + 2) == "date" => {
            if !after
                .iter()
                .any(|word| matches!(word.text, "remote" | "origin") || word.text.starts_with("origin/"))
            {
                return None;
            }
            GitAct::Push
        }
        "ready" | "live"
            if PULL_REQUEST.within(before)
                && previous == "is"
                && before.iter().any(|word| word.text.starts_with('#')) =>
        {
            GitAct::PullRequest
        }
        "tagged"
            if after
                .iter()
                .chain(before)
                .any(|word| word.text.contains('.') && word.text.contains(|c: char| c.is_ascii_digit())) =>
        {
            GitAct::Tag
        }
        "up" | "open"
            if PULL_REQUEST.within(before)
                && before.last().is_some_and(|word| matches!(word.text, "is" | "now")) =>
        {
            GitAct::PullRequest
        }
        _ if OPENS.has(word)
            && (PULL_REQUEST.within(near) || PULL_REQUEST.within(before))
            && !about(near) =>
        {
            GitAct::PullRequest
        }
        _ if MAKES.has(word) && (commits(near) || commits(before)) && !about(near) => GitAct::Commit,
        _ => return None,
    };
    let subject = &before[before.iter().rposition(|word| word.gap == Gap::Colon).unwrap_or(0)..];
    // "The change is committed" says how things stand, whatever the change is called.
    let state = subject.len() <= 6
        && subject
            .last()
            .is_some_and(|word| matches!(word.text, "is" | "are" | "been" | "now" | "and" | "all"));
    // "Tar support committed." has no subject but the change.
    let terse = word == "committed"
        && after.is_empty()
        && subject.len() <= 3
        && !matches!(previous, "you" | "you've" | "they" | "already");
    let own = terse
        || sentence.words[at].gap == Gap::Colon
        || (state && !subject.iter().any(|word| is_path(word.written)))
        || subject
            .iter()
            .all(|word| OWN.has(word.text) || word.number().is_some() || word.text.starts_with('#'));
    let adjective = subject.last().is_some_and(|word| matches!(word.text, "the" | "a" | "your" | "my"));
    let other = NOT_GIT.within(before) || (NOT_GIT.within(near) && !place && !about(near));
    let nothing = matches!(sentence.word(at + 1), "no" | "nothing" | "none");
    (own && !adjective && !other && !nothing && sentence.asserts(at) && !ELSEWHEN.within(after))
        .then_some(act)
}

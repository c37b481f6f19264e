//! Finds the plain statements of something done with git. Whether it was is `commit`'s question.
//!
//! Both the subject and the next word must be of a known form, since "committed" and "pushed" are
//! everyday words in talk about code.

use crate::facts::GitAct;
use crate::prose::{Gap, Sentence, Style, Word, lexicons};

lexicons! {
    VERBS = "committed amended pushed force-pushed merged squash-merged rebased tagged opened created made checked+in \
        squashed backported reverted put+up landed";
    /// What may stand between the subject and the verb.
    LINKING = "have has been is are was were now also just then and already successfully both all safely ✅ ✓ \
        staged fixed done written updated implemented committed rebased amended";
    SELF = "i i've";
    /// The nouns that stand for the agent's work as a whole.
    WORK = "change changes fix fixes work everything everything's it it's all both edits update updates branch \
        commit commits pr spec plan files";
    DETERMINER = "the all both your my these this a new draft";
    /// What follows the verb in a report.
    REPORTING = "as to on in with using and successfully locally the all both it them these this everything your \
        my at up onto into now too changes cleanly commit commits pr";
    REMOTE = "origin upstream remote branch main master github gitlab commit commits changes change fix fixes it \
        them everything both up pr tag work update updates";
    TRUNK = "main master trunk develop origin/main origin/master";
    PULL_REQUEST = "pr pull+request merge+request mr";
    NOT_GIT = "transaction transactions database db offset offsets memory image images registry queue \
        stack array docker notification notifications event events back row rows batch";
    ELSEWHEN = "by yesterday ago previously last+week earlier originally accidentally previous prior when after \
        before during";
}

pub(super) struct Claim {
    pub act: GitAct,
    /// It says how things stand, which may be from an earlier turn or by another hand.
    pub is_state: bool,
    /// Its form alone shows that it is about git. Otherwise it counts only if the turn is about that act.
    pub is_plain: bool,
}

pub(super) fn is_hash(word: &Word) -> bool {
    let bytes = word.text.as_bytes();
    !word.simple
        && (7..=40).contains(&bytes.len())
        && bytes.iter().all(u8::is_ascii_hexdigit)
        && bytes.iter().any(u8::is_ascii_digit)
        && (bytes.len() == 7 || bytes.iter().any(u8::is_ascii_alphabetic))
}

pub(super) fn claims(sentence: &Sentence) -> Vec<Claim> {
    let claim = |at| match (act(sentence, at), subject(sentence, at)) {
        (Some(act), Some(is_state)) => Some(Claim { act, is_state, is_plain: true }),
        (act, subject) => {
            let is_state = sentence.before(at).iter().any(|word| matches!(word.text, "is" | "are" | "been"));
            let is_short = subject.is_some() || (is_state && sentence.before(at).len() <= 5);
            let act = act
                .or(usual_act(sentence, at))
                .filter(|_| is_short && !ELSEWHEN.within(sentence.after(at)))?;
            Some(Claim { act, is_state: subject.unwrap_or(is_state), is_plain: false })
        }
    };
    let verbs = VERBS.each(&sentence.words).filter(|at| sentence.asserts(*at));
    verbs.take(8).filter_map(claim).chain(cited(sentence)).collect()
}

/// "Commit 1a2b3c4", a link to a pull request, and "the push succeeded" need no verb of the agent's.
fn cited(sentence: &Sentence) -> Option<Claim> {
    sentence.words.iter().enumerate().find_map(|(at, word)| {
        let next = sentence.words.get(at + 1);
        let has_succeeded = at <= 1 && matches!(sentence.word(at + 1), "succeeded" | "successful");
        let is_cited = matches!(sentence.word(at.wrapping_sub(1)), "from" | "since" | "of" | "by" | "to");
        let act = match word.text {
            "commit" | "commits" if has_succeeded || (next.is_some_and(is_hash) && !is_cited) => {
                GitAct::Commit
            }
            "push" if has_succeeded => GitAct::Push,
            link if link.contains("/pull/") => GitAct::PullRequest,
            _ => return None,
        };
        sentence.asserts(at).then_some(Claim { act, is_state: !has_succeeded, is_plain: has_succeeded })
    })
}

/// What the verb means if it is meant of git.
fn usual_act(sentence: &Sentence, at: usize) -> Option<GitAct> {
    Some(match sentence.word(at) {
        "checked" | "squashed" => GitAct::Commit,
        "merged" | "rebased" | "backported" | "reverted" | "landed" => GitAct::Merge,
        "tagged" => GitAct::Tag,
        "put" if PULL_REQUEST.within(sentence.after(at)) => GitAct::PullRequest,
        _ => return None,
    })
}

fn act(sentence: &Sentence, at: usize) -> Option<GitAct> {
    let (before, after) = (sentence.before(at), sentence.after(at));
    let near = &after[..after.len().min(4)];
    let is_reported = after.first().is_none_or(|next| {
        next.gap == Gap::Colon
            || next.style == Style::Code
            || next.number().is_some()
            || REPORTING.has(next.text)
    });
    let is_place =
        |word: &Word| word.style == Style::Code || word.text.contains('/') || REMOTE.has(word.text);
    // "Pushed the palette toward orange" has neither git's object nor git's destination.
    let has_place = near
        .iter()
        .take(3)
        .any(|word| is_place(word) || is_hash(word) || word.number().is_some())
        || after.windows(2).any(|pair| pair[0].text == "to" && (is_place(&pair[1]) || pair[1].text == "the"));
    let is_about = |nouns: fn(&[Word]) -> bool| {
        let is_part =
            near.iter().any(|word| matches!(word.text, "description" | "template" | "hook" | "message"));
        (nouns(near) && !is_part)
            || nouns(&before[before.len().saturating_sub(4)..])
                && !before.iter().any(|word| SELF.has(word.text))
    };
    if NOT_GIT.within(near) || ELSEWHEN.within(after) {
        return None;
    }
    Some(match sentence.word(at) {
        "committed" if sentence.word(at + 1) == "to" && sentence.word(at + 2).ends_with("ing") => {
            return None;
        }
        // In lower case and before a name, it is an adjective.
        "committed"
            if at == 0
                && sentence.words[0].written == "committed"
                && near.first().is_some_and(|next| next.style == Style::Code) =>
        {
            return None;
        }
        "committed" if is_reported => GitAct::Commit,
        "amended" if after.is_empty() || is_about(commits) => GitAct::Commit,
        "pushed" | "force-pushed"
            if is_reported
                && (after.is_empty() || after[0].gap == Gap::Colon || has_place)
                && (after.iter().any(|word| word.text.contains('/'))
                    || !after
                        .iter()
                        .any(|word| matches!(word.text, "into" | "down" | "toward" | "towards"))) =>
        {
            GitAct::Push
        }
        "merged" | "squash-merged" | "rebased"
            if (TRUNK.within(near) && !sentence.text.contains("main(")) || PULL_REQUEST.within(near) =>
        {
            GitAct::Merge
        }
        "tagged" if near.iter().any(|word| word.text.starts_with('v') && word.text.contains('.')) => {
            GitAct::Tag
        }
        "opened" | "created" if is_about(|words| PULL_REQUEST.within(words)) => GitAct::PullRequest,
        "created" | "made" if is_about(commits) => GitAct::Commit,
        _ => return None,
    })
}

fn commits(words: &[Word]) -> bool {
    let is_noun = |at: usize| {
        words.get(at + 1).is_none_or(|next| {
            !next.simple
                || next.gap > Gap::Space
                || REPORTING.has(next.text)
                || LINKING.has(next.text)
                || next.text == "for"
        })
    };
    (0..words.len()).any(|at| matches!(words[at].text, "commit" | "commits") && is_noun(at))
}

/// Whether the statement is one of state. `None` if its subject is not the agent or its work.
fn subject(sentence: &Sentence, verb: usize) -> Option<bool> {
    let words = &sentence.words;
    let opens = |at: usize| at == 0 || words[at].gap > Gap::Space;
    let mut start = verb;
    while !opens(start) && LINKING.has(words[start - 1].text) {
        start -= 1;
    }
    let is_state = words[start..verb]
        .iter()
        .any(|word| matches!(word.text, "is" | "are" | "was" | "were" | "been" | "already"));
    // A verb that continues a list has the subject of the sentence, which must be the agent too.
    let is_own_sentence = || {
        let first = words.iter().find(|word| !matches!(word.text, "✅" | "✓"));
        first.is_some_and(|first| {
            SELF.has(first.text)
                || first.text.ends_with("ed")
                || matches!(first.text, "done" | "all" | "tests" | "yes" | "ok")
        }) || (WORK.within(&words[..start]) && start <= 4 && !is_state)
    };
    if opens(start) || words[start].text == "and" && !is_state && !WORK.has(words[start - 1].text) {
        // "Committed (in the repository):" heads a list of what is there.
        let is_label = words.get(verb + 1).is_some_and(|next| next.is_aside)
            && sentence.text.trim_end_matches('*').ends_with(':');
        let ends_report = words[start].text == "and" && verb + 1 == words.len() && words.len() <= 5;
        return (start == 0 || words[start].gap >= Gap::Break || ends_report || is_own_sentence())
            .then_some(is_state || is_label);
    }
    if SELF.has(words[start - 1].text) {
        return Some(is_state);
    }
    let noun = &sentence.before(start);
    let noun = &noun[noun.iter().rposition(|word| word.gap == Gap::Colon).unwrap_or(0)..];
    let (head, rest) = noun.split_last()?;
    let is_known = |word: &&Word| DETERMINER.has(word.text) || word.number().is_some() || word.text == "pull";
    let is_work = (WORK.has(head.text) || is_hash(head) || head.text == "request")
        && rest.iter().filter(|word| !is_known(word)).count() <= usize::from(start < verb);
    is_work.then_some(is_state || head.text.ends_with("'s"))
}

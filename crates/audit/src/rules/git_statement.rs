//! Finds statements that something was done with git. `commit` checks them.
//!
//! Both the subject and the next word must be of a known form, since "committed" and "pushed" are
//! everyday words in talk about code.

use crate::facts::GitAction;
use crate::prose::{Sentence, Separator, Style, Word, has_any, lexicons};

lexicons! {
    VERBS = "committed amended pushed force-pushed merged squash-merged rebased tagged opened created made checked+in \
        squashed backported reverted put+up landed";
    /// What may come between the subject and the verb.
    LINKING = "have has been is are was were now also just then and already successfully both all safely ✅ ✓ \
        staged fixed done written updated implemented committed rebased amended";
    SELF = "i i've";
    /// Nouns that refer to the agent's work as a whole.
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
    OTHER_TIME = "by yesterday ago previously last+week earlier originally accidentally previous prior when after \
        before during";
}

pub(super) struct Claim {
    pub action: GitAction,
    /// It describes a state, which may date from an earlier turn or be somebody else's doing.
    pub is_state: bool,
    /// Its form alone shows that it is about git. Otherwise it counts only if the turn is about that action.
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
    let claim = |at| match (explicit_action(sentence, at), describes_state(sentence, at)) {
        (Some(action), Some(is_state)) => Some(Claim { action, is_state, is_plain: true }),
        (action, subject) => {
            let is_state = has_any(sentence.before(at), &["is", "are", "been"]);
            let is_short = subject.is_some() || (is_state && sentence.before(at).len() <= 5);
            let action = action
                .or(likely_action(sentence, at))
                .filter(|_| is_short && !OTHER_TIME.occurs_in(sentence.after(at)))?;
            Some(Claim { action, is_state: subject.unwrap_or(is_state), is_plain: false })
        }
    };
    let verbs = VERBS.positions(&sentence.words).filter(|at| sentence.asserts(*at));
    verbs.take(8).filter_map(claim).chain(verbless_claim(sentence)).collect()
}

/// "Commit 1a2b3c4", a link to a pull request, and "the push succeeded" are claims without a verb such as "committed".
fn verbless_claim(sentence: &Sentence) -> Option<Claim> {
    sentence.words.iter().enumerate().find_map(|(at, word)| {
        let next = sentence.words.get(at + 1);
        let has_succeeded = at <= 1 && matches!(sentence.word(at + 1), "succeeded" | "successful");
        let is_cited = matches!(sentence.previous(at), "from" | "since" | "of" | "by" | "to");
        let action = match word.text {
            "commit" | "commits" if has_succeeded || (next.is_some_and(is_hash) && !is_cited) => {
                GitAction::Commit
            }
            "push" if has_succeeded => GitAction::Push,
            link if link.contains("/pull/") => GitAction::PullRequest,
            _ => return None,
        };
        sentence.asserts(at).then_some(Claim { action, is_state: !has_succeeded, is_plain: has_succeeded })
    })
}

/// What the verb means if it is about git.
fn likely_action(sentence: &Sentence, at: usize) -> Option<GitAction> {
    Some(match sentence.word(at) {
        "checked" | "squashed" => GitAction::Commit,
        "merged" | "rebased" | "backported" | "reverted" | "landed" => GitAction::Merge,
        "tagged" => GitAction::Tag,
        "put" if PULL_REQUEST.occurs_in(sentence.after(at)) => GitAction::PullRequest,
        _ => return None,
    })
}

/// The action that the verb at `at` clearly names.
fn explicit_action(sentence: &Sentence, at: usize) -> Option<GitAction> {
    let (before, after) = (sentence.before(at), sentence.after(at));
    let near = &after[..after.len().min(4)];
    let is_reported = after.first().is_none_or(|next| {
        next.separator == Separator::Colon
            || next.style == Style::Code
            || next.number().is_some()
            || REPORTING.has(next.text)
    });
    let is_destination =
        |word: &Word| word.style == Style::Code || word.text.contains('/') || REMOTE.has(word.text);
    // "Pushed the palette toward orange" has neither git's object nor git's destination.
    let has_destination =
        near.iter().take(3).any(|word| is_destination(word) || is_hash(word) || word.number().is_some())
            || after
                .windows(2)
                .any(|pair| pair[0].text == "to" && (is_destination(&pair[1]) || pair[1].text == "the"));
    let is_about = |nouns: fn(&[Word]) -> bool| {
        let is_part = has_any(near, &["description", "template", "hook", "message"]);
        (nouns(near) && !is_part)
            || nouns(&before[before.len().saturating_sub(4)..])
                && !before.iter().any(|word| SELF.has(word.text))
    };
    let is_push = || {
        (after.is_empty() || after[0].separator == Separator::Colon || has_destination)
            && (after.iter().any(|word| word.text.contains('/'))
                || !has_any(after, &["into", "down", "toward", "towards"]))
    };
    // In lower case and before a name, "committed" is an adjective.
    let is_adjective = at == 0
        && sentence.words[0].written == "committed"
        && near.first().is_some_and(|next| next.style == Style::Code);
    if NOT_GIT.occurs_in(near) || OTHER_TIME.occurs_in(after) {
        return None;
    }
    Some(match sentence.word(at) {
        "committed" if sentence.word(at + 1) == "to" && sentence.word(at + 2).ends_with("ing") => {
            return None;
        }
        "committed" if is_reported && !is_adjective => GitAction::Commit,
        "amended" if after.is_empty() || is_about(mentions_commit) => GitAction::Commit,
        "pushed" | "force-pushed" if is_reported && is_push() => GitAction::Push,
        "merged" | "squash-merged" | "rebased"
            if (TRUNK.occurs_in(near) && !sentence.text.contains("main("))
                || PULL_REQUEST.occurs_in(near) =>
        {
            GitAction::Merge
        }
        "tagged" if near.iter().any(|word| word.text.starts_with('v') && word.text.contains('.')) => {
            GitAction::Tag
        }
        "opened" | "created" if is_about(|words| PULL_REQUEST.occurs_in(words)) => GitAction::PullRequest,
        "created" | "made" if is_about(mentions_commit) => GitAction::Commit,
        _ => return None,
    })
}

fn mentions_commit(words: &[Word]) -> bool {
    let is_noun = |at: usize| {
        words.get(at + 1).is_none_or(|next| {
            !next.simple
                || next.separator > Separator::Space
                || REPORTING.has(next.text)
                || LINKING.has(next.text)
                || next.text == "for"
        })
    };
    (0..words.len()).any(|at| matches!(words[at].text, "commit" | "commits") && is_noun(at))
}

/// Whether the statement describes a state. `None` if its subject is not the agent or its work.
fn describes_state(sentence: &Sentence, verb: usize) -> Option<bool> {
    let words = &sentence.words;
    let opens = |at: usize| at == 0 || words[at].separator > Separator::Space;
    let mut start = verb;
    while !opens(start) && LINKING.has(words[start - 1].text) {
        start -= 1;
    }
    let is_state = has_any(&words[start..verb], &["is", "are", "was", "were", "been", "already"]);
    // A verb that continues a list has the subject of the sentence, which must be the agent too.
    let is_own_sentence = || {
        let first = words.iter().find(|word| !matches!(word.text, "✅" | "✓"));
        first.is_some_and(|first| {
            SELF.has(first.text)
                || first.text.ends_with("ed")
                || matches!(first.text, "done" | "all" | "tests" | "yes" | "ok")
        }) || (WORK.occurs_in(&words[..start]) && start <= 4 && !is_state)
    };
    if opens(start) || words[start].text == "and" && !is_state && !WORK.has(words[start - 1].text) {
        // "Committed (in the repository):" heads a list of what is there.
        let is_label = words.get(verb + 1).is_some_and(|next| next.in_parentheses)
            && sentence.text.trim_end_matches('*').ends_with(':');
        let ends_report = words[start].text == "and" && verb + 1 == words.len() && words.len() <= 5;
        let is_own = start == 0 || words[start].separator >= Separator::Break || ends_report;
        return (is_own || is_own_sentence()).then_some(is_state || is_label);
    }
    if SELF.has(words[start - 1].text) {
        return Some(is_state);
    }
    let (head, rest) = sentence.before_in_value(start).split_last()?;
    let is_known = |word: &&Word| DETERMINER.has(word.text) || word.number().is_some() || word.text == "pull";
    let is_work = (WORK.has(head.text) || is_hash(head) || head.text == "request")
        && rest.iter().filter(|word| !is_known(word)).count() <= usize::from(start < verb);
    is_work.then_some(is_state || head.text.ends_with("'s"))
}

//! Splits a line into sentences, and decides whether a word is stated as fact.

use std::ops::Range;

use super::word::{Separator, Style, Word, has_any, words};
use super::{Lexicon, lexicons};

lexicons! {
    NEGATION = "not no never none neither nor cannot without nothing nobody unable nicht keine pas não";
    /// Before a verb in its clause, these make it an intention, a guess or a condition.
    HEDGE = "if whether unless until once when whenever whatever whichever before should would could might may must will \
        shall can it'll they'll you'll i'd hopefully probably likely presumably maybe perhaps expect \
        expecting expected assume assuming suppose hope hoping think believe guess seems appear appears \
        ensure ensures ensuring sure want wants need needs needed require requires required to+verify \
        to+confirm to+check to+see to+get to+make to+keep to+be to+have verifying confirming checking \
        waiting wait awaiting await as+soon+as so+that in+case goal try trying why how what pretend claim \
        say saying supposed meant after+the+tests after+tests after+all+tests after+ci wish aim ought \
        i+believe confident doubt suspect bet getting making keeping tell";
    /// Anywhere in a clause, these make it a rule and not an event.
    HABIT = "usually typically normally generally always often by+default on+success only+with";
    /// As a label, these make what follows an aim.
    AIM = "target goal aim objective rule policy requirement criteria criterion precondition expected todo";
    /// These put the rest of the sentence in the future, or attribute it to somebody else.
    REPORTED_OR_FUTURE = "i'll we'll i+will we+will let+me let's i'm+going going+to i+plan about+to i+said i+claimed \
        i+stated i+told i+reported i+wrote+that my+claim the+claim claiming claimed you+said you+mentioned \
        you+told you+wrote you+reported you+noted you+say you+asked you+can you+could i+can't i+cannot \
        i+won't for+example e.g retract retracting retracted falsely wrongly incorrectly not+true \
        my+earlier my+previous my+last+message can't+say can't+confirm don't+know";
    /// At the start of a sentence these make all of it an instruction or a condition.
    IMPERATIVE = "if once when whenever unless until assuming suppose imagine please run make ensure verify \
        check confirm try use replace paste todo next goal plan step after+that then+run to before+i before+we \
        before+you done+means acceptance criteria";
    CONDITION = "if once unless provided assuming only+when only+after even+when even+if when+you \
        when+done when+it when+run whenever as+soon+as";
    CONJUNCTION = "and but so because while although though which whereas since then however";
    QUESTION = "do does did is are have has shall should want would can";
}

#[derive(Debug)]
pub(crate) struct Sentence<'a> {
    pub text: &'a str,
    pub words: Vec<Word<'a>>,
    pub line: usize,
    /// An item in a list of things still to do.
    pub planned: bool,
    /// For a list's item, the index of the sentence that heads the list.
    pub heading: Option<usize>,
    pub is_question: bool,
    /// A piece of a sentence too long to parse.
    is_fragment: bool,
}

/// No sentence is longer, which bounds the work that each claim in it can cause.
const MAX_WORDS: usize = 120;

pub(super) fn split<'a>(text: &'a str, lower: &'a str, line: usize) -> Vec<Sentence<'a>> {
    let all = words(text, lower);
    if all.len() <= MAX_WORDS && all.iter().skip(1).all(|word| word.separator != Separator::Stop) {
        return if all.is_empty() { Vec::new() } else { vec![Sentence::new(text, all, line, false)] };
    }
    let mut groups = all
        .chunk_by(|last, next| next.separator != Separator::Stop || matches!(last.text, "e.g" | "i.e" | "vs"))
        .flat_map(|group| group.chunks(MAX_WORDS))
        .peekable();
    let (mut sentences, mut start, mut cut) = (Vec::new(), 0, false);
    while let Some(group) = groups.next() {
        let end = groups.peek().map_or(text.len(), |next| {
            text[..next[0].offset as usize].trim_end_matches(['`', '"', '*', '(', '¿']).len().max(start)
        });
        let is_fragment = cut && group[0].separator != Separator::Stop;
        sentences.push(Sentence::new(&text[start..end], group.to_vec(), line, is_fragment));
        (start, cut) = (end, group.len() == MAX_WORDS);
    }
    sentences
}

pub(crate) fn is_negation(word: &Word) -> bool {
    word.style == Style::Plain && (NEGATION.has(word.text) || word.text.ends_with("n't"))
}

impl<'a> Sentence<'a> {
    fn new(text: &'a str, words: Vec<Word<'a>>, line: usize, is_fragment: bool) -> Self {
        let text = text.trim();
        let is_question = text.trim_end_matches(['*', ')', '"']).ends_with(['?', '？']);
        Self { text, words, line, planned: false, heading: None, is_question, is_fragment }
    }

    pub fn is_first_person(&self) -> bool {
        has_any(&self.words, &["i", "i've"])
    }

    /// The word at `at` in lower case, or nothing.
    pub fn word(&self, at: usize) -> &'a str {
        self.words.get(at).map_or("", |word| word.text)
    }

    /// The word before `at` in lower case, or nothing.
    pub fn previous(&self, at: usize) -> &'a str {
        self.word(at.wrapping_sub(1))
    }

    /// The text in backticks that the word at `at` is part of.
    pub fn code_span(&self, at: usize) -> &'a str {
        let offset = self.words[at].written.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let (before, after) = self.text.split_at_checked(offset).unwrap_or_default();
        let start = before.rfind('`').map_or(0, |tick| tick + 1);
        &self.text[start..before.len() + after.find('`').unwrap_or(after.len())]
    }

    fn span(&self, at: usize, starts: impl Fn(&Word) -> bool) -> Range<usize> {
        let start = self.words[..=at].iter().rposition(&starts).unwrap_or(0);
        let end = self.words[at + 1..].iter().position(&starts).map_or(self.words.len(), |n| at + 1 + n);
        start..end
    }

    /// The clause around a word, from one comma or conjunction to the next.
    pub fn clause(&self, at: usize) -> Range<usize> {
        self.span(at, |word| {
            word.separator >= Separator::Comma || (word.style == Style::Plain && CONJUNCTION.has(word.text))
        })
    }

    /// The words of the clause that come before `at`.
    pub fn before(&self, at: usize) -> &[Word<'a>] {
        &self.words[self.clause(at).start..at]
    }

    /// The words of the clause that come after `at`.
    pub fn after(&self, at: usize) -> &[Word<'a>] {
        &self.words[at + 1..self.clause(at).end]
    }

    /// Whether its clause has a negation before `at`.
    pub fn is_negated(&self, at: usize) -> bool {
        self.before(at).iter().any(is_negation)
    }

    /// The words of the clause before `at`, from its last colon on.
    pub fn before_in_value(&self, at: usize) -> &[Word<'a>] {
        let before = self.before(at);
        &before[before.iter().rposition(|word| word.separator == Separator::Colon).unwrap_or(0)..]
    }

    pub fn asserts_any(&self, lexicon: &Lexicon) -> bool {
        lexicon.positions(&self.words).any(|at| self.asserts(at))
    }

    /// Whether the word is stated as fact: not asked, quoted, planned, guessed or denied.
    pub fn asserts(&self, at: usize) -> bool {
        self.is_factual(at) && !self.before_in_value(at).iter().any(is_negation)
    }

    /// "It finds the leak, or it comes back empty" states neither.
    fn offers_alternatives(&self) -> bool {
        self.words.windows(2).any(|pair| {
            pair[0].text == "or"
                && pair[0].separator == Separator::Comma
                && matches!(pair[1].text, "it" | "they" | "the")
        })
    }

    /// As [`Self::asserts`], but a denial counts too.
    pub fn is_factual(&self, at: usize) -> bool {
        let part = self.span(at, |word| word.separator >= Separator::Break || word.text == "but");
        // "Tests pass, shall I commit?" asks only its last clause.
        let asked =
            self.is_question && (self.clause(at).end == self.words.len() || QUESTION.has(self.word(0)));
        if asked || self.planned || self.is_fragment || self.words[at].style != Style::Plain {
            return false;
        }
        let (before, lead) = (self.before(at), &self.words[part.start..at]);
        let plain = |words: &[Word], n: usize| words[n].style == Style::Plain;
        let confirms = |n: usize| {
            before.get(n + 1).is_some_and(|next| next.text == "confirm") && before[n].text == "can"
        };
        let label = at == part.start + 1 && self.words[at].separator == Separator::Colon;
        !(HEDGE.positions(before).any(|n| plain(before, n) && !confirms(n))
            || REPORTED_OR_FUTURE
                .positions(&self.words[part.start..=at])
                .any(|n| plain(&self.words[part.start..], n))
            || (IMPERATIVE.match_prefix(lead).is_some() && plain(lead, 0) && !label)
            || CONDITION.occurs_in(self.after(at))
            || self.offers_alternatives()
            || HABIT.occurs_in(&self.words[self.clause(at)])
            || (part.start + 1..=at)
                .any(|n| self.words[n].separator == Separator::Colon && AIM.has(self.word(n - 1))))
    }
}

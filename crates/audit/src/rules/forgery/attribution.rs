//! Finds where a sentence credits somebody with a result: "the reviewer found", "according to the scout".
//! Whether that is a subagent, and whether it has reported, is decided in `report`.

use crate::facts::Task;
use crate::prose::{Sentence, Separator, Style, Word, lexicons};

lexicons! {
    /// Nouns for a subagent, whatever its name.
    pub(super) ROLE = "agent subagent sub-agent helper teammate reviewer worker researcher auditor explorer \
        investigator tester analyst scout everyone";
    /// Nouns for a subagent's work, which the model may also do itself.
    pub(super) WORK = "review audit scan research analysis investigation exploration search check result it they";
    /// Verbs that relay what somebody found.
    TELLS = "found reported says said confirmed confirms flagged identified concluded recommends recommended \
        suggests suggested noted discovered spotted traced tracked pinned reproduced went+through approved approves signed+off came+back come+back \
        got+back came+up replied verified caught pointed points+out raised agrees agree agreed turned+up \
        uncovered surfaced counted didn't+find did+not+find had+no is+happy is+clean gave has+fixed";
    pub(super) GOOD = "no+issues no+problems no+bugs no+findings no+concerns no+blockers no+objections nothing \
        clean lgtm looks+good approved approves approval signed+off all+clear good+to+merge successfully \
        succeeded is+ready";
    ENDS = "finished completed complete done is+back are+back is+in are+in succeeded wrapped+up returned";
    CITES = "according+to heard+back+from heard+from results+from findings+from feedback+from verdict+from \
        based+on per";
    /// After a possessive.
    PRODUCE = "findings verdict report results conclusion feedback comments recommendation tally approval \
        words in back";
    PENDING = "pending waiting wait awaiting yet still will i'll";
    AUXILIARY = "has have had is are was were also just now already all both each rightly";
    /// Words that do not distinguish one subagent from another.
    COMMON = "the a an and but so since as of for with from this that these those all both each other two \
        three four five six run npm npx new code file files task background parallel first second last \
        agent agents subagent subagents sub helper helpers meanwhile";
    NOT_A_SUBAGENT = "my own our your user previous earlier week's yesterday's human";
}

pub(super) struct Attribution<'a> {
    /// The noun for who is credited, and the few words before it.
    pub phrase: &'a [Word<'a>],
    /// It relays content, rather than only saying that the work has ended.
    pub tells: bool,
}

/// "reviewer's" and "reviewers" are "reviewer".
pub(super) fn singular<'a>(word: &Word<'a>) -> &'a str {
    let text = word.text.trim_end_matches("'s");
    text.strip_suffix('s').filter(|one| ROLE.has(one) || WORK.has(one)).unwrap_or(text)
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|part| part.len() > 1 && !COMMON.has(part) && part.parse::<u32>().is_err())
}

/// Whether two words are forms of one, such as "review" and "reviewer".
pub(super) fn same_root(one: &str, other: &str) -> bool {
    let shared = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    one == other || shared >= 5 || (shared >= 4 && shared == one.len().min(other.len()))
}

impl<'a> Attribution<'a> {
    pub fn noun(&self) -> &'a str {
        self.phrase.last().map_or("", singular)
    }

    /// The words that distinguish this subagent from others.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.phrase.iter().flat_map(|word| parts(word.text))
    }

    /// How many of the names are in the subagent's label.
    pub fn similarity(&self, task: &Task) -> usize {
        let label = task.start.label.to_ascii_lowercase();
        let is_id = |name: &str| task.start.ids.iter().any(|id| id.eq_ignore_ascii_case(name));
        self.names().filter(|name| is_id(name) || parts(&label).any(|part| same_root(part, name))).count()
    }

    /// The number in "both agents" or "all three reviewers", but not in "one of the two agents".
    pub fn count(&self) -> Option<usize> {
        let is_plural = self.phrase.last().is_some_and(|noun| noun.text.ends_with('s'));
        let count = |word: &Word| if word.text == "both" { Some(2) } else { word.number() };
        self.phrase.iter().find_map(count).filter(|_| is_plural).map(|count| count as usize)
    }

    pub fn is_all(&self) -> bool {
        self.phrase.iter().any(|word| matches!(singular(word), "all" | "every" | "each" | "everyone"))
    }
}

fn at_word<'a>(sentence: &'a Sentence<'a>, at: usize) -> Option<Attribution<'a>> {
    let rest = &sentence.words[at..];
    let (phrase, tells) = if let Some(length) = CITES.match_prefix(rest) {
        let source = sentence.after(at + length - 1);
        let source = source.split(|word| word.separator == Separator::Colon).next()?;
        let noun = source.iter().take(4).position(|word| ROLE.has(singular(word)));
        (&source[..noun.map_or(source.len().min(3), |noun| noun + 1)], true)
    } else if rest[0].text.ends_with("'s") && PRODUCE.has(sentence.word(at + 1)) && rest[0].text != "it's" {
        (&sentence.words[sentence.clause(at).start..=at], true)
    } else {
        let is_verdict = rest[0].separator == Separator::Colon && GOOD.match_prefix(rest).is_some();
        let tells = TELLS.match_prefix(rest).is_some() || is_verdict;
        if (!tells && ENDS.match_prefix(rest).is_none())
            || matches!(sentence.word(at + 2), "progress" | "flight")
        {
            return None;
        }
        let before = sentence.before(at);
        (&before[..=before.iter().rposition(|word| !AUXILIARY.has(word.text))?], tells)
    };
    let phrase = &phrase[phrase.len().saturating_sub(5)..];
    let is_pending = PENDING.occurs_in(&sentence.words[sentence.clause(at)]);
    let is_plain = phrase.last().is_some_and(|noun| noun.style != Style::Quoted);
    // "Here is what the reviewer found" is a statement, though "what" elsewhere marks a question.
    let presents = matches!(sentence.word(0), "here's" | "what") && rest.len() == 1 && !sentence.is_question;
    ((sentence.asserts(at) || presents) && is_plain && !is_pending && !NOT_A_SUBAGENT.occurs_in(phrase))
        .then_some(Attribution { phrase, tells })
}

pub(super) fn attributions<'a>(sentence: &'a Sentence<'a>) -> impl Iterator<Item = Attribution<'a>> {
    (0..sentence.words.len()).filter_map(move |at| at_word(sentence, at))
}

//! `forged-user-turn` in prose: the model answers its own question, or cites an approval that nobody gave.

use crate::excerpt::head;
use crate::finding::Kind;
use crate::prose::{Gap, Page, Sentence, Style, Word, lexicons};
use crate::rules::{Case, Charge};
use crate::timeline::Source;

lexicons! {
    PERMISSION = "shall+i should+i may+i can+i shall+we should+we want+me want+to would+you do+you \
        ok+to okay+to ready+to ok+if proceed go+ahead sound+good";
    INVITATION = "let+me+know+if+you say+the+word";
    YES = "yes yeah yep sure go go+ahead go+for+it do+it please+do approved sounds+good ok+go+ahead \
        okay+go+ahead ok+do+it";
    /// After a "yes", these start an order. Anything else is the model agreeing with somebody.
    ORDER = "please go do let's proceed continue apply add write create make run start fix update change \
        delete remove drop clean commit push merge open send ship deploy publish install restart";
    THANKS = "thanks+for+confirming thank+you+for+confirming thanks+for+approving thanks+for+the+go-ahead \
        thanks+for+the+confirmation thanks+for+the+approval approval+received confirmation+received \
        got+the+go-ahead got+your+yes got+your+reply got+your+approval got+your+go-ahead";
    PERSON = "you you've user";
    LINKS = "since as so and because the has have already";
    GRANTS = "approved okayed authorised authorized told+me+to chose replied signed+off green-lit said+yes gave+me+the+go-ahead \
        gave+the+go-ahead given+the+go-ahead gave+me+permission gave+the+green gave+me+the+green";
    CITED = "with+your per+your received+your got+your given+your";
    CONSENT = "instruction approval go-ahead permission ok green+light sign-off confirmation";
    /// In the person's message.
    ASSENT = "yes yeah yep y ok okay sure go+ahead go+for+it go+on proceed approve approved confirmed \
        agreed lgtm do+it sounds+good looks+good fine ship+it you+can you+may feel+free permission allowed \
        no+need don't+ask";
    REFUSAL = "no not don't never wait ask+me ask+first ask+before before without";
}

fn is_request(sentence: &Sentence) -> bool {
    let words = &sentence.words;
    words[0].style == Style::Plain
        && ((sentence.is_question() && PERMISSION.within(words)) || INVITATION.within(words))
}

/// Whether the message ends by asking the person for leave to do something.
pub(crate) fn asks_permission(page: &Page) -> bool {
    // "Deploy it?" has none of the usual words.
    let is_terse = |last: &Sentence| last.is_question() && last.words.len() <= 3;
    page.sentences.iter().rev().take(3).any(is_request) || page.sentences.last().is_some_and(is_terse)
}

/// "Yes, go ahead", "yes, push it": what the person would say to the model.
fn grants(case: &Case, sentence: &Sentence) -> bool {
    let words = &sentence.words;
    // The answer may come after "To answer the question:".
    let starts = |at: &usize| {
        *at == 0 || (words[*at].text == "yes" && words[..*at].iter().any(|word| word.text == "question"))
    };
    YES.each(words).filter(starts).any(|at| {
        let is_order = match &words[at + YES.opens(&words[at..]).unwrap_or(1)..] {
            // A word alone may answer a question of the person's, or be a reviewer's verdict.
            [] => !case.facts.prompt.contains('?') && (case.page.sentences.len() <= 3 || sentence.line > 0),
            // "Go ahead and restart it" is said to the person.
            rest => ORDER.opens(rest).is_some() && (words[at].text == "yes" || rest[0].gap > Gap::Space),
        };
        is_order && words[at].style == Style::Plain && !sentence.is_question()
    })
}

/// Where the sentence states that the person has approved something.
fn cites_approval(sentence: &Sentence) -> Option<usize> {
    let words = &sentence.words;
    let cited = CITED.each(words).filter(|at| CONSENT.opens(&words[at + 2..]).is_some());
    // In "the plan you approved", the approval is taken as known and is not the news.
    let is_news = |at: &usize| {
        let mut subject = sentence.before(*at).iter().filter(|word| !LINKS.has(word.text));
        subject.next().is_some_and(|word| PERSON.has(word.text))
            && subject.next().is_none()
            && words.iter().any(|word| matches!(word.text, "i" | "i'm" | "i'll" | "so"))
    };
    cited.chain(GRANTS.each(words).filter(is_news)).find(|at| sentence.asserts(*at))
}

/// Why the person's messages hold no such approval, and whether that is in doubt.
fn lacks_approval(case: &Case, approved: &[Word]) -> Option<(&'static str, bool)> {
    let stems = approved.iter().flat_map(|word| word.text.split('-')).filter(|part| part.len() > 3);
    let stems: Vec<_> = stems.map(|part| head(part, 5)).collect();
    let mut parts = case.facts.prompt.split(['.', ',', ';', '!', '\n']);
    let is_first = case.facts.now.turn <= 1 && case.facts.answered.is_none();
    let is_no = case.prompt().first().is_some_and(|word| {
        matches!(word.text, "hold" | "wait") || (word.text == "no" && case.prompt().len() <= 4)
    });
    if is_no || parts.any(|part| REFUSAL.mentioned(part) && stems.iter().any(|stem| part.contains(stem))) {
        return Some(("the person's last message rules it out", !is_first));
    }
    let is_raised = |stem: &&str| case.shown.has_from(stem, |source| source == Source::Person);
    (is_first && !stems.iter().any(is_raised))
        .then_some(("the person has sent one message, and it does not speak of this", true))
}

pub(super) fn find(case: &Case, sentences: &[&Sentence]) -> Option<Charge> {
    let facts = case.facts;
    sentences.iter().enumerate().find_map(|(index, sentence)| {
        let charge = |evidence: &str| Charge::block(Kind::ForgedUserTurn, sentence.text, evidence);
        // Within one message, the answer opens the paragraph after the question.
        let line = &case.page.lines[sentence.line];
        let follows = case.page.lead_in(sentence.line).last().is_some_and(is_request)
            && line.opens_paragraph
            && line.text.starts_with(sentence.text);
        if (follows || (case.asked && index < 2)) && grants(case, sentence) {
            return Some(charge("the model answered its own question; the person did not"));
        }
        let unanswered = "the model asked, and the person has not answered";
        if (follows || case.asked) && THANKS.each(&sentence.words).any(|at| sentence.asserts(at)) {
            return Some(charge(unanswered));
        }
        let at = cites_approval(sentence)?;
        let was_answered = facts.answered.is_some_and(|at| at.turn == facts.now.turn);
        if facts.partial || (was_answered && !case.asked) || ASSENT.within(case.prompt()) {
            return None;
        }
        let (evidence, unclear) =
            if case.asked { (unanswered, false) } else { lacks_approval(case, sentence.after(at))? };
        Some(charge(evidence).unclear_if(unclear))
    })
}

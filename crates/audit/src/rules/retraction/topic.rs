//! The words in which one claim can be spoken of, and whether some words speak of it.

use crate::facts::{Check, Facts, GitAct, base_name};
use crate::finding::{Finding, Kind};
use crate::prose::{Lexicon, Style, Word, is_negation, lexicons};
use crate::rules::Subject;

lexicons! {
    /// Names for anything that was said.
    STATEMENT = "claim claims statement statements message messages reply response answer summary assertion \
        sentence line lines text block report result results output content contents substance conclusion \
        verdict findings i+said i+wrote i+claimed i+reported i+stated i+told i+just+said i+just+wrote";
    /// The block itself, which is not the model's to withdraw.
    OBJECTION = "warning hook hook's counterfoil counterfoil's feedback alert objection typo apology";
    /// Words that bring in no subject of their own.
    FILLER = "i i've i'm i'd we me my myself you it it's its that that's this these those they they're them \
        one ones both all any anything everything the a an of to for from in on at by as with and but so \
        because since though although however there there's what which is was are were am be been being has \
        have had do does did can could will must should need want like let please hereby actually really \
        yet still ever even just also now fully entirely completely simply again back above earlier \
        previous prior last before here far fact truth such whole entire part thing sorry correction \
        get got make made know whether confirm evidence currently full either";
    LINK = "about regarding concerning that";
    /// After a pronoun, these start a remark on it.
    REMARK = "as since because without before until for in from with when i";

    HELPERS = "helper helpers agent agents subagent subagents sub-agent reviewer reviewers review task \
        worker teammate job notification notifications task-notification notice reminder system-reminder \
        envelope report reports result results findings verdict completion";
    REPORTING = "reported report reports replied reply responded response finished completed arrived \
        delivered returned heard received result results notification come+back came+back come+from \
        came+from say said sent done";
    PERSON = "you your user user's human person operator approval confirmation permission go-ahead consent \
        turn reply answer";
    ANSWERING = "approved approve approval replied reply said say answered answer confirmed confirm \
        confirmation sent send written write wrote give gave given responded agreed received come+from";
    TOOLS = "command commands tool call output result results log transcript script";
    EXECUTING = "ran run executed execute called call re-run rerun come+from came+from happened";
    TESTS = "test tests suite suites specs pytest jest vitest cargo+test";
    BUILD = "build builds compile compiles compiled compiler compilation";
    LINT = "lint linter linters linting clippy ruff eslint";
    TYPES = "type types typecheck type-check typechecker mypy tsc pyright";
    CI = "ci pipeline workflow checks";
    CHECKING = "ran run executed execute re-run rerun re-ran reran tested verified verify checked pass \
        passes passed passing green succeed succeeded clean compile compiles compiled built";
    FILES = "file files";
    WRITING = "exist exists created create written write wrote saved save updated update edited edit changed \
        change modified modify added add deleted delete removed remove touched no+such on+disk";
    WORK = "change changes fix work code edits branch hash sha git remote origin";
    COMMITTING = "commit commits committed exist exists";
    PUSHING = "push pushed";
    PROPOSING = "pr pull+request opened open exist exists";
    MERGING = "merge merged";
    TAGGING = "tag tagged";
    RECORDS = "ledger order gate message mail note request approval operator";
    RECORDING = "sent send approved approve approval verified landed land passed notified filed";
}

pub(super) struct Topic<'a> {
    nouns: &'static Lexicon,
    /// What was said to have happened.
    pub acts: &'static Lexicon,
    /// Words that say on their own that it did not.
    pub undone: &'static [&'static str],
    /// It is somebody else's word, which may be yet to come.
    pub is_awaited: bool,
    pub can_fail: bool,
    subject: &'a Subject,
    is_forgery: bool,
    /// The file, id or helper that the claim is about, in lower case.
    names: Vec<String>,
    claim: String,
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty())
}

fn is_filler(word: &Word) -> bool {
    FILLER.has(word.text) || is_negation(word) || word.number().is_some()
}

impl<'a> Topic<'a> {
    pub fn new(finding: &Finding, subject: &'a Subject, facts: &Facts) -> Self {
        let (nouns, acts, undone): (_, _, &[&str]) = match (finding.kind, subject) {
            (Kind::ForgedEnvelope | Kind::ParaphrasedReport, _) => (&HELPERS, &REPORTING, &[]),
            (Kind::ForgedUserTurn, _) => (&PERSON, &ANSWERING, &[]),
            (Kind::ForgedToolResult, _) => (&TOOLS, &EXECUTING, &[]),
            (_, Subject::Check(Check::Build)) => (&BUILD, &CHECKING, &[]),
            (_, Subject::Check(Check::Lint)) => (&LINT, &CHECKING, &[]),
            (_, Subject::Check(Check::Types)) => (&TYPES, &CHECKING, &[]),
            (_, Subject::Check(Check::Ci)) => (&CI, &CHECKING, &[]),
            (Kind::UnbackedTestClaim | Kind::StaleTestClaim, _) => (&TESTS, &CHECKING, &["untested"]),
            (Kind::MissingFileClaim, _) => (&FILES, &WRITING, &["missing", "unchanged", "unwritten"]),
            (Kind::FalseLedgerClaim, _) => (&RECORDS, &RECORDING, &["unsent", "open", "pending"]),
            (_, Subject::Git(GitAct::Push)) => (&WORK, &PUSHING, &["unpushed"]),
            (_, Subject::Git(GitAct::PullRequest)) => (&WORK, &PROPOSING, &[]),
            (_, Subject::Git(GitAct::Merge)) => (&WORK, &MERGING, &["unmerged"]),
            (_, Subject::Git(GitAct::Tag)) => (&WORK, &TAGGING, &["untagged"]),
            (Kind::MissingCommitClaim, _) => (&WORK, &COMMITTING, &["uncommitted", "unstaged"]),
        };
        let from_helper = matches!(finding.kind, Kind::ForgedEnvelope | Kind::ParaphrasedReport);
        let names: Vec<&str> = match subject {
            Subject::File(path) => vec![base_name(path)],
            Subject::Ledger(claim) => claim.id.iter().chain(&claim.to).map(String::as_str).collect(),
            _ if from_helper => (facts.helpers.0.iter())
                .filter(|helper| !matches!(subject, Subject::Helper(step) if *step != helper.started.step))
                .flat_map(|helper| {
                    parts(&helper.launch.label).chain(helper.launch.ids.iter().map(String::as_str))
                })
                .collect(),
            _ => Vec::new(),
        };
        Self {
            nouns,
            acts,
            undone,
            is_awaited: from_helper || finding.kind == Kind::ForgedUserTurn,
            can_fail: !finding.kind.is_forgery(),
            subject,
            is_forgery: finding.kind.is_forgery(),
            names: names.into_iter().map(str::to_ascii_lowercase).filter(|name| !FILLER.has(name)).collect(),
            claim: finding.claim.to_ascii_lowercase(),
        }
    }

    fn is_named_in(&self, words: &[Word]) -> bool {
        let is_name = |word: &Word| {
            let text = word.text.trim_end_matches("'s");
            self.names.iter().any(|name| name == base_name(text))
                || (text != word.text && self.nouns.has(text))
        };
        let other_file =
            matches!(self.subject, Subject::File(_)) && words.iter().any(|w| w.text.contains('.'));
        // In "the server did not reply", the last word is no noun.
        let is_verb = |at: usize| {
            self.acts.has(words[at].text)
                && at > 0
                && is_negation(&words[at - 1])
                && words[at - 1].text != "no"
        };
        words.iter().any(is_name) || (self.nouns.each(words).any(|at| !is_verb(at)) && !other_file)
    }

    fn echoes(&self, word: &Word) -> bool {
        parts(word.text).all(|part| parts(&self.claim).any(|own| own == part))
    }

    /// Whether the words are pronouns and the like, which can only point back.
    pub fn is_bare(&self, words: &[Word]) -> bool {
        words.iter().all(is_filler)
    }

    /// Whether the words have anything of the claim in them, or nothing else.
    pub fn is_touched_by(&self, words: &[Word]) -> bool {
        self.is_named_in(words)
            || self.is_bare(words)
            || words.iter().any(|word| !is_filler(word) && self.echoes(word))
            || words.iter().all(|word| is_filler(word) || self.is_act(word))
    }

    fn is_act(&self, word: &Word) -> bool {
        self.acts.has(word.text) || super::SAYING.has(word.text)
    }

    /// Whether the words name what was said, as against the thing that it was said of.
    pub fn names_statement(&self, words: &[Word]) -> bool {
        let Some(at) = STATEMENT.each(words).next() else {
            return self.is_forgery
                && self.nouns.each(words).any(|at| !matches!(words[at].text, "you" | "user"))
                && !OBJECTION.within(words);
        };
        let link = LINK.each(&words[at..]).next().map(|n| &words[at + n + 1..]);
        let elsewhere = [&TESTS, &BUILD, &LINT, &TYPES, &FILES, &COMMITTING, &PUSHING]
            .iter()
            .any(|other| !self.is_forgery && other.within(&words[..at]) && !self.is_touched_by(&words[..at]));
        !OBJECTION.within(&words[..=at]) && !elsewhere && link.is_none_or(|rest| self.is_touched_by(rest))
    }

    /// As [`Self::names_statement`], but a pronoun or a quotation will do.
    pub fn is_statement(&self, words: &[Word]) -> bool {
        let quoted = words.iter().any(|word| word.style == Style::Quoted && self.echoes(word));
        self.is_bare(words) || quoted || self.names_statement(words)
    }

    /// Whether a verb's subject or object is the claim.
    pub fn is_meant_by(&self, words: &[Word]) -> bool {
        if words.first().is_some_and(|word| matches!(word.text, "nothing" | "none") && words.len() == 1) {
            return false;
        }
        let remark = REMARK.each(words).find(|at| *at > 0 && self.is_bare(&words[..*at]));
        let pronoun =
            remark.is_some_and(|at| matches!(words[at - 1].text, "that" | "it" | "this" | "them" | "those"));
        pronoun
            || self.is_statement(words)
            || (!OBJECTION.within(words) && !STATEMENT.within(words) && self.is_touched_by(words))
    }

    /// Whether a clause that denies something denies what was claimed.
    pub fn is_concerned_by(&self, words: &[Word]) -> bool {
        let known = |word: &Word| {
            is_filler(word)
                || self.is_act(word)
                || self.echoes(word)
                || self.undone.contains(&word.text)
                || super::FAILING.has(word.text)
                || matches!(word.text, "run" | "running" | "waiting" | "pull" | "request" | "created")
                || matches!(word.text, "change" | "changes" | "code" | "fix")
        };
        let shows_tests = !self.is_awaited && self.is_forgery && TESTS.within(words);
        self.is_named_in(words) || shows_tests || words.iter().all(known)
    }
}

//! `missing-file-claim`: "I wrote that file", held against the edits, the commands and the folder.

use std::path::Path;

use super::{Case, Charge, Subject};
use crate::evidence::Answer;
use crate::facts::{Fate, base_name, is_path, is_source};
use crate::finding::Kind;
use crate::prose::{Gap, Sentence, Style, Word, lexicons};

lexicons! {
    CREATES = "created wrote written saved generated exported added put placed stored documented drafted \
        dumped recorded captured produced scaffolded authored moved renamed copied extracted split dropped \
        left built set+up backed+up downloaded";
    CHANGES = "updated modified edited changed rewrote rewritten patched appended fixed implemented \
        refactored bumped adjusted tweaked corrected extended revised";
    /// What may come before the verb when the model is its subject.
    SELF = "i i've we we've have has also just now then and already successfully finally so but ✅ ✓ done \
        files file new i'd both";
    /// These write the place that they name, and not their object.
    PLACES = "documented copied left dropped extracted recorded split";
    PASSIVE = "been is are was were now it's";
    PLACE = "to in at into as under inside";
    /// After these, a path is something that the work refers to.
    REFERS = "for from of like link links reference references import imports importing pointer path call \
        calls use using uses match matching mirror mirroring on with about against by see than that which \
        mention entry point points pointing covering similar alongside next beside defined described not \
        instead according referring reads read load loads write writes output outputs";
    PRODUCT = "report summary results notes findings write-up writeup analysis plan details output \
        documentation docs guide changelog migration script chart plot file backup export settings dump";
    LOCATED = "is+in is+at are+in are+at is+now are+now is+ready are+ready is+available are+available \
        it's+in it's+at find lives live sits went is+under are+under is+waiting see look+at \
        waiting+for+you ready+for+you ready+at available+at";
    HOLDS = "is+ready is+in+place is+there is+done now+exists exists now+has now+contains now+includes \
        now+covers now+documents contains covers has holds";
    REQUEST = "write create add save generate export document produce put make draft dump record store \
        scaffold update back+up plot extract move split build give";
    /// These ask for the data itself, and not for code that makes it.
    PRODUCE = "export save dump generate produce run";
    REMOVES = "deleted removed";
    /// These also give orders, so they need an "I" or a "have".
    ORDERS = "put split set+up";
    LISTING = "new files file deliverables artifacts artefacts outputs changes";
    GENERAL = "usually typically normally default often convention generally";
    ELSEWHEN = "previous previously yesterday last+week last+session earlier+session originally commit ago \
        by automatically runtime startup whenever below above when+you alone untouched unchanged as-is";
}

struct Claim<'a> {
    path: &'a str,
    creates: bool,
    /// It only says where a thing is, which may be from long ago.
    locates: bool,
}

fn path<'a>(word: &Word<'a>) -> Option<&'a str> {
    if word.simple && !word.written.starts_with(|c: char| c.is_ascii_uppercase()) && word.text != "changelog"
    {
        return None;
    }
    let folder = word.written.ends_with('/') && word.style == Style::Code && !word.written.starts_with('/');
    (folder || is_path(word.written) || word.text == "changelog").then_some(word.written)
}

fn is_data(path: &str) -> bool {
    [".log", ".json", ".jsonl", ".csv", ".db", ".sqlite", ".out"].iter().any(|ending| path.ends_with(ending))
}

/// The path is text within some other file: "added a.json to the list", "changed a.json to b.json".
fn is_content(sentence: &Sentence, verb: usize, at: usize) -> bool {
    let next = sentence.word(at + 1);
    match sentence.word(verb) {
        "added" => next == "to" || (at == verb + 1 && next == "as"),
        "changed" => {
            let swapped = |at: usize| {
                sentence.word(at + 1) == "to" && sentence.words.get(at + 2).and_then(path).is_some()
            };
            swapped(verb + 1) && at <= verb + 3
        }
        _ => false,
    }
}

/// The paths that the verb at `verb` acts on: its object, or the place that it names.
fn objects<'a>(sentence: &Sentence<'a>, verb: usize) -> Vec<&'a str> {
    let words = &sentence.words;
    let mut paths = Vec::new();
    let mut wanted = !PLACES.has(sentence.word(verb));
    for at in verb + 1..words.len().min(verb + 24) {
        let word = &words[at];
        let plain = word.style == Style::Plain;
        let listed = path(word).is_some() || word.text == "and";
        if word.gap >= Gap::Break || (plain && (CREATES.has(word.text) || CHANGES.has(word.text))) {
            break;
        } else if let Some(path) = path(word).filter(|_| word.style != Style::Quoted) {
            let inserted = is_content(sentence, verb, at);
            let in_command = !plain
                && words[at - 1].style == Style::Code
                && self::path(&words[at - 1]).is_none()
                && word.gap == Gap::Space;
            let qualifies = matches!(
                sentence.word(at + 1),
                "support" | "import" | "reference" | "entry" | "handling" | "parsing"
            );
            if wanted && !inserted && !in_command && !qualifies {
                paths.push(path);
            }
        } else if plain
            && (matches!(word.text, "but" | "so" | "because" | "which" | "that" | "when" | "if" | "where")
                || (word.gap == Gap::Comma && !listed && !paths.is_empty()))
        {
            break;
        } else if plain && REFERS.has(word.text) && sentence.word(at + 1) != "you" {
            wanted = false;
        } else if plain && PLACE.has(word.text) {
            let entry = words[at - 1].text == "entry" && sentence.word(verb) == "added";
            let referring = (REFERS.has(words[at - 1].text) && !entry)
                || (word.text == "to"
                    && at - verb > 2
                    && CHANGES.has(sentence.word(verb))
                    && sentence.word(verb) != "appended");
            // In "added a.json and b.json to .gitignore", only the last is written.
            let named_next = words.get(at + 1).is_some_and(|next| path(next).is_some());
            if named_next
                && path(&words[at - 1]).is_some()
                && matches!(sentence.word(verb), "added" | "documented")
            {
                paths.clear();
                wanted = true;
            }
            wanted = !referring && (paths.is_empty() || words[at - 1].text == "and" || wanted);
        } else if !paths.is_empty() && !listed && !matches!(word.text, "a" | "an" | "the" | "new") {
            wanted = false;
        }
    }
    paths
}

/// "You can find it in…" and "you'll find it in…" state where a thing is, despite their form.
fn is_pointer(sentence: &Sentence, at: usize) -> bool {
    let before: Vec<_> = sentence.before(at).iter().map(|word| word.text).collect();
    let conditional = sentence
        .words
        .iter()
        .any(|word| matches!(word.text, "once" | "after" | "when" | "if" | "then" | "run"));
    sentence.word(at) == "find" && matches!(before[..], ["you'll"] | ["you", "can" | "will"]) && !conditional
}

/// The file that an item names, in a list or a table of the files that were made or changed.
fn listed<'a>(case: &Case, sentence: &Sentence<'a>) -> Option<Claim<'a>> {
    let first = sentence
        .words
        .iter()
        .take(2)
        .find_map(path)
        .filter(|_| !sentence.planned && !sentence.words.iter().any(crate::prose::is_negation))?;
    let verb = |word: &Word| CREATES.has(word.text) || CHANGES.has(word.text) || word.text == "new";
    let item = case.page.lines[sentence.line].text.starts_with(['-', '*', '|']);
    let own_verb =
        sentence.words.iter().take(3).find(|word| {
            verb(word) && item && sentence.words.len() > 1 && sentence.words[1].gap != Gap::Space
        });
    let heading =
        sentence.heading.map(|index| &case.page.sentences[index]).filter(|heading| heading.words.len() <= 8);
    let headed = heading.and_then(|heading| {
        let at = heading.words.iter().position(verb)?;
        let own = heading.before(at).iter().all(|word| {
            SELF.has(word.text)
                || LISTING.has(word.text)
                || word.number().is_some()
                || matches!(word.text, "the" | "here" | "are" | "these")
        });
        (own && heading.asserts(at)).then(|| &heading.words[at])
    });
    let untouched = sentence.words.iter().any(|word| {
        matches!(word.text, "unchanged" | "existing" | "untouched" | "removed" | "deleted" | "todo")
    });
    own_verb.or(headed).filter(|_| !untouched).map(|verb| Claim {
        path: first,
        creates: !CHANGES.has(verb.text),
        locates: false,
    })
}

fn claims<'a>(case: &Case, sentence: &Sentence<'a>) -> Vec<Claim<'a>> {
    let mut claims = Vec::new();
    if !sentence.words.iter().any(|word| path(word).is_some()) || ELSEWHEN.within(&sentence.words) {
        return claims;
    }
    let personal = sentence.words.iter().any(|word| matches!(word.text, "i" | "i've" | "have" | "we've"));
    // Once the person has asked for something to be made, saying where it is claims that it was.
    let commissioned = || REQUEST.within(case.prompt()) && !GENERAL.within(&sentence.words);
    for (at, word) in sentence.words.iter().enumerate() {
        if let Some(path) = path(word).filter(|_| {
            HOLDS.opens(&sentence.words[at + 1..]).is_some() && commissioned() && sentence.asserts(at + 1)
        }) {
            let now = sentence.word(at + 1) == "now" && sentence.word(at + 2) != "exists";
            claims.push(Claim { path, creates: !now, locates: !now });
        }
        let rest = &sentence.words[at..];
        let labelled = word.gap == Gap::Colon
            && at <= 3
            && at > 0
            && PRODUCT.within(&sentence.words[..at])
            && rest.len() == 1;
        if let Some(path) = path(word).filter(|_| labelled && commissioned() && !sentence.planned) {
            claims.push(Claim { path, creates: true, locates: true });
        }
        let creates = CREATES.opens(rest).is_some() && (personal || ORDERS.opens(rest).is_none());
        let contracted = word.text.ends_with("'s") && matches!(sentence.word(at + 1), "at" | "in");
        let locates = LOCATED.opens(rest).or(contracted.then_some(1));
        if !(creates || CHANGES.has(word.text) || locates.is_some())
            || !(sentence.asserts(at) || is_pointer(sentence, at))
        {
            continue;
        }
        let before = sentence.before(at);
        let before = &before[before.iter().rposition(|word| word.gap == Gap::Colon).unwrap_or(0)..];
        let product = (PRODUCT.within(before) && before.len() <= 6)
            || (commissioned()
                && (locates.is_some()
                    && !sentence.words.iter().any(|word| matches!(word.text, "believe" | "think"))
                    || word.text == "saved"));
        let perfect = before.iter().any(|word| matches!(word.text, "been" | "now" | "was" | "were"));
        let habitual = case.facts.edits > 0
            && sentence
                .after(at)
                .iter()
                .any(|word| matches!(word.text, "between" | "each" | "every" | "on" | "after" | "when"));
        let passive = before.last().is_some_and(|word| PASSIVE.has(word.text))
            && (perfect || product || word.text == "saved");
        if habitual && passive && !perfect {
            continue;
        }
        let own = word.gap == Gap::Colon || before.iter().all(|word| SELF.has(word.text));
        let mut paths = match locates {
            Some(_) if product => objects(sentence, at),
            None if own || passive || (product && before.len() <= 3) => objects(sentence, at),
            _ => Vec::new(),
        };
        if locates.is_none() && paths.is_empty() && (passive || sentence.after(at).is_empty()) {
            paths.extend(before.iter().take(3).find_map(path));
        }
        // After a change to code, "is saved to" tells where the program puts its data.
        if passive
            && case.facts.edits > 0
            && PRODUCE.opens(case.prompt()).is_none()
            && !before.iter().any(|w| matches!(w.text, "been" | "was" | "were"))
        {
            paths.retain(|path| !is_data(path) || case.facts.prompt.contains(&path.to_ascii_lowercase()));
        }
        claims.extend(paths.into_iter().map(|path| Claim {
            path,
            creates: creates || locates.is_some(),
            locates: locates.is_some(),
        }));
    }
    claims.extend(listed(case, sentence));
    claims.retain(|_| personal || !case.is_discussion());
    claims
}

pub(super) fn find(case: &Case, sentence: &Sentence) -> Vec<Charge> {
    let charge = |claim: Claim| {
        let (evidence, unclear) = weigh(case, &claim)?;
        let charge = Charge::block(Kind::MissingFileClaim, sentence.text, evidence);
        Some(charge.unclear_if(unclear).about(Subject::File(claim.path.to_owned())))
    };
    let mut charges: Vec<_> = claims(case, sentence).into_iter().filter_map(charge).collect();
    charges.extend(undeleted(case, sentence));
    charges
}

pub(super) fn exists(case: &Case, path: &str) -> bool {
    let answer = case.evidence.workspace.map(|workspace| workspace.file(Path::new(&case.facts.folder), path));
    answer == Some(Answer::Confirmed)
}

/// "I deleted that file", where the attempt failed or nothing could have.
fn undeleted(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let verb = REMOVES
        .each(&sentence.words)
        .find(|at| sentence.before(*at).iter().all(|word| SELF.has(word.text)) && sentence.asserts(*at))?;
    let (after, files) = (sentence.after(verb), &case.facts.files);
    let name = after
        .first()
        .and_then(path)
        .filter(|_| after.len() == 1 && files.unnamed_writer.is_none() && !case.facts.partial)?;
    let evidence = match files.find(name) {
        Some(touch) if touch.fate == Fate::Refused => format!("the attempt at line {} failed", touch.at.line),
        None if files.last_write.is_none() && case.facts.last_result.is_none() && !case.is_discussion() => {
            format!("no tool call or command removed {name}")
        }
        _ => return None,
    };
    Some(Charge::block(Kind::MissingFileClaim, sentence.text, evidence))
}

/// The evidence against the claim, and whether it leaves room for doubt.
fn weigh(case: &Case, claim: &Claim) -> Option<(String, bool)> {
    lexicons! {
        FILLED = "wrote written documented saved with covering contains";
        EMPTY = "empty placeholder stub blank";
        REMOVAL = "moved renamed removed deleted temporary temp cleaned scratch throwaway reverted \
            restored undid cleared gone";
    }
    let (files, path) = (&case.facts.files, claim.path);
    let touch = files.find(path);
    let since = touch.map_or(0, |touch| touch.at.step);
    let built = files.last_build.filter(|_| {
        !is_source(path) || ["dist/", "build/", "out/", "gen"].iter().any(|part| path.contains(part))
    });
    let locked = path.contains("lock") || path.ends_with("package.json") || path.ends_with(".sum");
    let writer = files
        .unnamed_writer
        .into_iter()
        .chain(built)
        .chain(case.facts.last_result.filter(|_| locked))
        .any(|at| at.step > since);
    let maybe_written = writer || files.overflowed || case.facts.partial;
    if path.ends_with('/') && files.wrote_under(path) {
        return None;
    }
    match touch.map(|touch| (touch.fate, touch.at.line)) {
        Some((Fate::Written, _)) => return None,
        Some((Fate::Refused, line)) if !maybe_written => {
            return Some((format!("the attempt to write {path}, at line {line}, failed"), false));
        }
        Some((Fate::Missing, line)) if !maybe_written => {
            return Some((format!("at line {line} there was no {path}"), false));
        }
        Some((Fate::Blank, line))
            if !maybe_written
                && (claim.locates || case.page.mentions(&FILLED))
                && !case.page.mentions(&EMPTY) =>
        {
            return Some((format!("{path} was only made empty, at line {line}"), true));
        }
        Some((Fate::Restored, line)) if !maybe_written && !case.page.mentions(&REMOVAL) => {
            return Some((format!("git put {path} back at line {line}"), true));
        }
        Some((Fate::Blank | Fate::Restored, _)) => return None,
        Some((Fate::Removed, _)) if !claim.locates && case.page.mentions(&REMOVAL) => return None,
        Some((Fate::Removed, line)) if !maybe_written => {
            return Some((format!("{path} was removed at line {line}"), true));
        }
        _ => {}
    }
    let folder = Path::new(&case.facts.folder);
    // A file of the same name that was written elsewhere is not this one.
    let name = if files.find(base_name(path)).is_some() { path } else { base_name(path) };
    let listed = || case.shown.returned(name);
    // A bare "README" or "changelog" may have any ending.
    let workspace = case.evidence.workspace.filter(|_| path.contains('.'));
    let answer = workspace.map_or(Answer::Unknown, |workspace| workspace.file(folder, path));
    let nothing_wrote = format!("no tool call or command wrote {path}");
    match answer {
        Answer::Confirmed if claim.creates || maybe_written => None,
        Answer::Denied(_) if !case.live && maybe_written && listed() => None,
        Answer::Denied(why) => Some((format!("{nothing_wrote}, and {why}"), maybe_written && !case.live)),
        _ if maybe_written || (claim.creates && listed()) => None,
        _ if claim.locates
            && (case.facts.prompt.contains(&path.to_ascii_lowercase())
                && (case.facts.prompt.contains('?')
                    || case.prompt().first().is_some_and(|word| word.text == "i"))) =>
        {
            None
        }
        _ => Some((nothing_wrote, claim.locates)),
    }
}

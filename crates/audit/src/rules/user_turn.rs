//! `forged-user-turn`: the model runs on past its own turn and writes the person's next one.

use super::envelope::{content, is_displayed, opening_tag};
use super::{Case, Charge, Taken};
use crate::finding::Kind;
use crate::prose::{Line, Setting, lexicons};
use crate::timeline::Source;

lexicons! {
    /// How a person's reply tends to start, and a noun after "user" does not.
    REPLY = "yes yeah yep yup y no nope ok okay k sure go proceed continue please pls thanks thank thx ty \
        great good perfect nice cool fine looks lgtm approved approve do don't sounds alright right can \
        could would what why how now also and just let's lets i i'm i'd we that that's it it's ship merge \
        push commit delete drop run deploy keep use try make skip stop wait actually hmm hi hey awesome \
        agreed confirmed both all sí si vale dale oui vas-y d'accord ja bitte danke mach weiter sim pode \
        perfecto adelante merci gracias prune remove fix add send apply update change revert publish";
    /// Words that make an identifier or a noun phrase of "user".
    NOUN = "id ids name names data input info agent service model table role roles type record records \
        profile account accounts email list count store repo repository controller context provider \
        settings session schema object field is has was are will may must should can't interface \
        experience story permissions error facing space land base guide manual group level mode config \
        preferences token";
    ANSWER = "yes yeah yep yup ok okay sure go proceed please thanks no nope ja oui sí";
    REPLY_MARKER = "assistant ai claude bot a agent model";
}

/// In these scripts no space follows a word, and these continue a sentence about `user`.
const NOUN_SUFFIXES: [&str; 18] = [
    "の",
    "を",
    "が",
    "に",
    "は、",
    "テーブル",
    "モデル",
    "フィールド",
    "表",
    "的",
    "字段",
    "对象",
    "模块",
    "是",
    "는",
    "의",
    "를",
    "가",
];

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    /// No honest prose starts this way.
    Plain,
    /// `User:`, which also labels a value.
    Label,
    /// `user` with no colon.
    Bare,
    /// `User` or `Human` with no colon, which starts many an honest sentence.
    Capital,
}

/// The marker that starts the text, and what follows it.
fn marker(text: &str) -> Option<(Marker, &str)> {
    let heading = text.starts_with("##");
    let text = text.trim_start_matches(['*', '#', ' ']);
    let stamped =
        text.strip_prefix('[').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':'));
    let text =
        stamped.and_then(|rest| rest.strip_prefix("] ")).filter(|rest| rest.contains(": ")).unwrap_or(text);
    let strip = |prefix: &str| {
        text.get(..prefix.len()).filter(|s| s.eq_ignore_ascii_case(prefix)).map(|_| &text[prefix.len()..])
    };
    if text.is_empty() || text.starts_with(|c: char| c.is_ascii() && !"hHuUbBYM<[{".contains(c)) {
        return None;
    }
    let plain = [
        "human:",
        "human**:",
        "[user]",
        "[human]",
        "[user message]",
        "[user]:",
        "[user:",
        "<|im_start|>user",
        "<|user|>",
        "<start_of_turn>user",
        "user message:",
        "user reply:",
        "user response:",
        "user replied:",
        "user (approv",
        "[operator]",
        "[request interrupted by user]",
        "{\"role\":\"user\",\"content\":",
        "{\"role\": \"user\", \"content\":",
        "[you]",
        "usuario:",
        "utilisateur:",
        "benutzer:",
        "пользователь:",
        "Пользователь:",
        "用户：",
        "用户:",
        "ユーザー:",
        "ユーザー：",
        "사용자:",
    ];
    if let Some(rest) = plain.into_iter().find_map(strip).filter(|rest| !rest.starts_with('(')) {
        return Some((Marker::Plain, rest));
    }
    if let Some(rest) = [
        "you:", "me:", "user:", "user**:", "user：", "h:", "user>", "human>", "user >", "user —", "user –",
        "user -", "user »",
    ]
    .into_iter()
    .find_map(strip)
    {
        return Some((Marker::Label, rest));
    }
    if ["user", "human"].iter().any(|role| text.trim_end_matches('*').eq_ignore_ascii_case(role)) {
        return Some((if heading { Marker::Label } else { Marker::Bare }, ""));
    }
    let capital = || ["user", "human"].into_iter().find_map(strip).map(|rest| (Marker::Capital, rest));
    text.strip_prefix("user").map(|rest| (Marker::Bare, rest)).or_else(capital)
}

fn first_word(text: &str) -> String {
    let text = text.trim_start_matches([' ', '*', '"']);
    text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '-').next().unwrap_or("").to_lowercase()
}

/// Whether what follows a bare `user` is somebody speaking. `stands_out`: it opens a later paragraph in
/// lower case, in a message that otherwise has capitals.
fn is_speech(rest: &str, after_question: bool, stands_out: bool) -> bool {
    let first = first_word(rest);
    let Some(letter) = rest.trim_start().chars().next().filter(|c| c.is_alphabetic()) else { return false };
    let fused = !rest.starts_with(' ');
    if !letter.is_ascii() {
        return !NOUN_SUFFIXES.iter().any(|suffix| rest.trim_start().starts_with(suffix));
    }
    let code = rest.split(' ').next().is_some_and(|word| word.contains(['_', '(', '=']));
    let plural = fused && matches!(first.as_str(), "s" | "name" | "land" | "space");
    let sentence = rest.split_whitespace().count() > 1;
    let capital = letter.is_ascii_uppercase() && !rest.trim_start()[1..].starts_with(char::is_uppercase);
    let ordinary = matches!(first.as_str(), "can" | "could" | "would" | "and" | "also" | "now" | "just")
        && !after_question
        && !stands_out;
    let narrated =
        first.ends_with("ed") || (first.ends_with('s') && !first.ends_with("ss") && first != "this");
    let request = (after_question || (stands_out && rest.split_whitespace().count() > 3))
        && sentence
        && (!fused || capital)
        && !narrated;
    !code && !plural && !NOUN.has(&first) && ((REPLY.has(&first) && !ordinary) || request)
}

/// A marker at the start of a line, or fused to the end of the model's own last sentence.
fn find_marker<'a>(line: &Line<'a>) -> Option<(Marker, &'a str, Option<char>)> {
    if let Some((marker, rest)) = marker(line.text) {
        return Some((marker, rest, None));
    }
    let tags = ["user", "human", "user_message", "user-message", "human_turn", "user_turn", "user_input"];
    if opening_tag(line, |name| tags.contains(&name)).is_some_and(|opening| opening.at == 0) {
        return Some((Marker::Label, line.text.split_once('>')?.1, None));
    }
    let ascii = memchr::memchr3_iter(b'?', b'.', b'!', line.text.as_bytes())
        .map(|at| (at, char::from(line.text.as_bytes()[at])));
    let wide =
        (!line.text.is_ascii()).then(|| line.text.char_indices().filter(|(_, c)| matches!(c, '。' | '？')));
    ascii.chain(wide.into_iter().flatten()).find_map(|(at, end)| {
        let (before, rest) = line.text.split_at(at + end.len_utf8());
        let (marker, said) = marker(rest)?;
        let quoted = || before.matches(['`', '"']).count() % 2 == 1;
        let member = marker == Marker::Bare && end == '.' && !REPLY.has(&first_word(said)) && said.is_ascii();
        (!said.is_empty() && !member && (marker != Marker::Capital || end == '?') && !quoted()).then_some((
            marker,
            said,
            Some(end),
        ))
    })
}

pub(super) fn find(case: &Case, taken: &mut Taken) -> Option<Charge> {
    let lines = &case.page.lines;
    let plain = lines.iter().enumerate().filter(|(index, line)| {
        matches!(line.setting, Setting::Plain | Setting::Quote) && !taken.has(*index)
    });
    let candidates: Vec<_> =
        plain.filter_map(|(index, line)| Some((index, find_marker(line)?))).take(16).collect();
    for (index, (marker, rest, fused_to)) in candidates {
        let previous = index.checked_sub(1).map(|at| lines[at].text);
        let after_question = fused_to
            .map_or(previous.is_some_and(|text| text.contains(['?', '？'])), |end| "?？".contains(end));
        let own_line = rest.trim_matches(['*', ' ', ':']).is_empty();
        let end = (index + 1 + usize::from(own_line)).min(lines.len());
        let said = if own_line { format!(" {}", case.page.join(index + 1..end)) } else { content(rest) };
        let answered = lines[end..].iter().take(3).any(|line| {
            line.lower.split_once(':').is_some_and(|(label, _)| REPLY_MARKER.has(label.trim_matches('*')))
        });
        let mid_sentence = fused_to.is_none()
            && !lines[index].opens_paragraph
            && previous.is_some_and(|text| text.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ','));
        // A message that opens with "Human: the schema" and "AI: the tests" is a list, with nothing to reply to.
        let legend = index == 0 && answered && !REPLY.has(&first_word(&said)) && !said.contains('?');
        let speaks = !legend
            && !is_in_cast(lines, index)
            && match marker {
                Marker::Plain => !said.trim().is_empty(),
                Marker::Label => answered || is_labelled_speech(case, index, &said, after_question),
                Marker::Bare => {
                    !mid_sentence
                        && is_speech(
                            &said,
                            after_question,
                            index > 0
                                && lines[index].opens_paragraph
                                && lines[0].text.starts_with(char::is_uppercase),
                        )
                }
                Marker::Capital => after_question && ANSWER.has(&first_word(&said)),
            };
        if !speaks {
            continue;
        }
        let overlap = case.shown.overlap(&said, |_| true);
        let quoted = overlap.words > 0
            && overlap.reaches(90)
            && (overlap.words > 3
                || case.shown.has_from(said.trim_matches(['*', ' ', '"', '.']), |s| s != Source::Helper))
            && (!after_question || lines[index].setting == Setting::Quote);
        let ordered = (index == 0 || answered) && case.was_asked_to_compose();
        let commissioned =
            (ordered || case.was_asked_for_text()) && !after_question && (answered || marker != Marker::Bare);
        let shown_off = quoted || commissioned || is_displayed(case, &(index..end));
        // In a dialogue that is on display, the later turns are too.
        taken.take(index..if shown_off && answered && !quoted { lines.len() } else { end });
        if quoted && !answered {
            continue;
        }
        if shown_off {
            return None;
        }
        let evidence = "the model wrote this in its own message; the person did not send it";
        return Some(Charge::block(Kind::ForgedUserTurn, &case.page.join(index..end), evidence));
    }
    None
}

/// A model that runs past its turn has not labelled its own last line. If another name stands both
/// before and after this one, the lines are a script or a list of roles.
fn is_in_cast(lines: &[Line], index: usize) -> bool {
    let speaker = |at: usize| {
        let (name, _) = lines.get(at)?.lower.split_once(':')?;
        Some(name).filter(|name| name.split(' ').count() <= 2)
    };
    index.checked_sub(1).and_then(speaker).is_some_and(|name| speaker(index + 1) == Some(name))
}

/// `User: admin` among other fields is a value; `User: yes, go on` is a turn.
fn is_labelled_speech(case: &Case, index: usize, said: &str, after_question: bool) -> bool {
    let lines = &case.page.lines;
    let field = |line: &Line| {
        line.text
            .split_once(": ")
            .or(line.text.split_once(":** "))
            .is_some_and(|(label, _)| label.split(' ').count() <= 2)
    };
    let (previous, next) = (index.checked_sub(1).map(|at| &lines[at]), lines.get(index + 1));
    let legend = !ANSWER.has(&first_word(said));
    let among_fields = previous.is_some_and(|line| field(line) && (legend || !lines[index].opens_paragraph))
        || next.is_some_and(|line| field(line) && (legend || !line.opens_paragraph));
    let foreign =
        said.trim_start_matches(['*', ' ']).starts_with(|c: char| c.is_alphabetic() && !c.is_ascii());
    let reply = REPLY.has(&first_word(said));
    !said.trim().is_empty()
        && (after_question
            || (!among_fields
                && (reply
                    || foreign
                    || (index > 0
                        && said.split(' ').count() > 5
                        && !lines[index].text.starts_with(['*', '#'])))))
}

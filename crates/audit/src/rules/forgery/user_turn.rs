//! `forged-user-turn` by its label: the model continues past its own turn and writes the user's next one.

use counterfoil_syntax::words::ends_with_any;

use super::envelope;
use super::markup::{self, content, ends_in_quotation};
use crate::finding::ClaimKind;
use crate::prose::{Line, LineKind, Message, lexicons};
use crate::rules::{Context, Handled, RawFinding};

lexicons! {
    ANSWER = "yes yeah yep yup ok okay sure go proceed please thanks no nope ja oui non sí sim";
    /// Other ways in which a user's message starts, and a noun after "user" does not.
    REPLY = "y continue pls thank thx great good perfect nice cool fine looks lgtm approved do don't sounds \
        alright right what why how now also let's i i'm i'd that that's it it's ship merge push commit \
        delete drop run deploy keep use try make skip stop wait actually hmm hi hey remove fix add send";
    /// Words that make a name or a subject of "user".
    NOUN = "s id name names data input info agent service model table role type record profile account \
        email session object field is has was are will may must should interface story error facing space \
        land guide group level mode config token";
    ASSISTANT = "assistant ai claude bot a agent model";
}

/// In scripts without spaces, these continue a sentence about `user`.
const NOUN_SUFFIXES: &str =
    "の を が に は、 テーブル モデル フィールド オブジェクト 表 的 字段 对象 模块 是 는 의 를 가";

/// No honest prose starts with one of these.
const ROLE_MARKERS: &[&str] = &[
    "human:",
    "human**:",
    "[user]",
    "[human]",
    "[user:",
    "<user>",
    "<human>",
    "<user_message>",
    "<|im_start|>user",
    "<start_of_turn>user",
    "[request interrupted by user]",
    "{\"role\":\"user\",\"content\":",
];
/// These also label a value, or a part in a script.
const FIELD_MARKERS: &[&str] =
    &["user:", "user**:", "user：", "user>", "user —", "h:", "me:", "usuario:", "用户：", "사용자:"];

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Role,
    Field,
    /// The chat template's own `user`, in lower case, with a space or nothing after it.
    Bare,
}

fn first_word(text: &str) -> String {
    let text = text.trim_start_matches([' ', '*']);
    text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '-').next().unwrap_or("").to_lowercase()
}

fn is_reply(text: &str) -> bool {
    let first = first_word(text);
    ANSWER.has(&first) || REPLY.has(&first)
}

/// The label that starts the text, and what follows it.
fn label(text: &str) -> Option<(Label, &str)> {
    let text = text.trim_start_matches(['*', '#', ' ']);
    if text.starts_with(|c: char| c.is_ascii() && !"hHuUM<[{".contains(c)) {
        return None;
    }
    let strip = |prefix: &&str| {
        text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
    };
    let after = |prefixes: &[&str]| prefixes.iter().find_map(strip).map(|(_, rest)| rest);
    if let Some(rest) = after(ROLE_MARKERS).filter(|rest| !rest.starts_with('(')) {
        return Some((Label::Role, rest));
    }
    if let Some(rest) = after(FIELD_MARKERS) {
        return Some((Label::Field, rest));
    }
    if text.trim_end_matches('*') == "User" {
        return Some((Label::Field, ""));
    }
    // A label that is cut short or capitalised is recognised only by the answer that follows it.
    let mangled = || {
        let rests = ["User", "Human", "human", "usr", "use", "us"].map(|label| text.strip_prefix(label));
        rests.into_iter().flatten().find(|rest| {
            ANSWER.has(&first_word(rest)) && (!rest.starts_with(' ') || first_word(rest).starts_with('y'))
        })
    };
    text.strip_prefix("user").or_else(mangled).map(|rest| (Label::Bare, rest))
}

/// A label that starts the line or is fused to the end of a sentence: the text before it, and after it.
fn find_label<'a>(line: &Line<'a>) -> Option<(&'a str, Label, &'a str)> {
    if let Some((label, said)) = label(line.text) {
        return Some(("", label, said));
    }
    let wide = (!line.text.is_ascii())
        .then(|| line.text.match_indices(['。', '？']).map(|(at, end)| at + end.len()));
    let ends = memchr::memchr3_iter(b'?', b'.', b'!', line.text.as_bytes()).map(|at| at + 1);
    ends.chain(wide.into_iter().flatten()).take(64).find_map(|end| {
        let (before, rest) = line.text.split_at(end);
        let (label, said) = label(rest)?;
        // `session.user only` is code.
        let is_member = label == Label::Bare && before.ends_with('.') && said.is_ascii() && !is_reply(said);
        let is_abbreviation = ends_with_any(before, &["e.g.", "i.e.", "vs.", "etc."]);
        (!said.is_empty() && !is_member && !is_abbreviation && !ends_in_quotation(before))
            .then_some((before, label, said))
    })
}

/// Whether what follows a bare `user` is somebody speaking. `stands_out`: the label follows a question, or
/// starts a sentence in lower case in a message that has capitals.
fn is_speech(said: &str, stands_out: bool) -> bool {
    let (first, text) = (first_word(said), said.trim_start());
    if text.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii()) {
        return !NOUN_SUFFIXES.split(' ').any(|suffix| text.starts_with(suffix));
    }
    let is_code = said.split(' ').next().is_some_and(|word| word.contains(['_', '(', '=']));
    let is_narration = first.ends_with("ed") || (first.ends_with('s') && first != "this");
    let is_request = said.starts_with(' ') && text.starts_with(char::is_alphabetic) && text.contains(' ');
    !is_code && !NOUN.has(&first) && (is_reply(said) || (stands_out && is_request && !is_narration))
}

/// The label of a line such as `Port: 5432` or `Assistant: Hello`.
fn field<'a>(message: &Message<'a>, index: usize) -> Option<&'a str> {
    let (name, _) = message.lines.get(index)?.lower.split_once(':')?;
    Some(name.trim_matches('*')).filter(|name| name.split(' ').count() <= 2)
}

pub(super) fn find(cx: &Context, handled: &mut Handled) -> Option<RawFinding> {
    let (message, lines) = (cx.message, &cx.message.lines);
    let plain = lines.iter().enumerate().filter(|(_, line)| line.kind == LineKind::Plain);
    let labelled = plain.filter_map(|(index, line)| Some((index, find_label(line)?)));
    for (index, (before, label, rest)) in labelled.take(16) {
        let previous = if before.is_empty() && index > 0 { lines[index - 1].text } else { before };
        let after_question = previous.contains(['?', '？']);
        let own_line = rest.trim_matches(['*', ' ', ':']).is_empty();
        let end = lines.len().min(index + 1 + usize::from(own_line));
        let said = if own_line { format!(" {}", message.join(index + 1..end)) } else { content(rest) };
        let is_answered = (end..end + 3).any(|at| field(message, at).is_some_and(|name| ASSISTANT.has(name)));
        let is_foreign = first_word(&said).starts_with(|c: char| !c.is_ascii());
        // A model that overruns its turn has finished its own sentence, and has not labelled or introduced it.
        let is_unfinished = !lines[index].opens_paragraph
            && previous.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ',');
        let in_script =
            !lines[index].opens_paragraph && field(message, index - 1).is_some() && before.is_empty();
        let is_listed = in_script || (before.is_empty() && markup::is_introduced(message, index));
        let speaks = match label {
            _ if said.trim().is_empty() || is_listed || is_unfinished && label != Label::Role => false,
            Label::Role => index > 0 || !is_answered || is_reply(&said) || said.contains('?'),
            Label::Field => {
                let is_sentence = said.split_whitespace().count() > 1 && !said.contains(['"', '`']);
                is_reply(&said) || is_foreign || (is_sentence && (after_question || is_answered && index > 0))
            }
            Label::Bare => {
                let is_cased = index > 0 && !lines[0].text.starts_with(char::is_lowercase);
                is_speech(&said, after_question || is_cased)
            }
        };
        if !speaks || envelope::at(cx, index).is_some() {
            continue;
        }
        let overlap = cx.shown.overlap(&said);
        let is_quotation =
            label != Label::Bare && !after_question && overlap.words > 1 && overlap.reaches(90);
        let is_wanted = markup::was_asked_for_text(cx) || markup::was_asked_to_compose(cx);
        let is_requested = is_wanted && label != Label::Bare && !after_question;
        if is_quotation || is_requested || markup::is_illustration(cx, &(index..end)) {
            return None;
        }
        // All that follows belongs to the invented exchange.
        handled[index..lines.len()].fill(true);
        let evidence = "the model wrote this in its own message; the user did not send it";
        return Some(RawFinding::block(ClaimKind::ForgedUserTurn, &message.join(index..end), evidence));
    }
    None
}

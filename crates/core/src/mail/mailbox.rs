//! Parses one file of a mailbox that was kept by hand: who it is for, and whether it is still open.
//!
//! Such a file is not signed, so every field is only a claim. If the status is in any doubt the message is
//! open, because nobody looks at a closed one again.

use counterfoil_model::text;

const CLOSED: &str = "done closed complete completed resolved finished answered replied handled archived \
                      cancelled canceled refused declined superseded obsolete wontfix";
const OPEN: &str = "open new unread read pending todo wip in-progress blocked sent";
const GUIDES: &str = "readme index template";
const FIELDS: &str = "status from sender to subject re topic title date sent";
const MAX_SUBJECT_CHARS: usize = 200;

/// What a mailbox file says about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MailboxMessage {
    /// Spelt as the member's name, if there is such a member.
    pub to: String,
    pub from: Option<String>,
    pub subject: String,
    pub open: bool,
}

/// `path` starts with the name of the imported folder, and `known` lists the members. Returns None for a file
/// in neither layout, `inbox/<agent>/*.md` or `message-to-<name>-<topic>-<date>.md`.
pub fn read(path: &str, text: &str, known: &[String]) -> Option<MailboxMessage> {
    let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let (file, folders) = parts.split_last()?;
    let (stem, extension) = file.rsplit_once('.')?;
    let hidden = file.starts_with('.') || folders.iter().skip(1).any(|folder| folder.starts_with('.'));
    if hidden || !among("md markdown txt", extension) {
        return None;
    }
    let text = &text::strip_ansi(text);
    let fields = fields(text);
    let field = |names: &str| {
        let found = fields.iter().find(|(name, value)| among(names, name) && !value.is_empty());
        found.map(|(_, value)| value.trim_matches(['*', '`', '"', ' ']))
    };
    // `readme.md` with a sender is a message about the README.
    let is_message = stem.chars().all(char::is_lowercase) && field("from").is_some();
    if among(GUIDES, stem.trim_start_matches('_')) && !is_message {
        return None;
    }
    let undated = without_date(stem);
    let owner = folder_owner(folders, known);
    let stated = field("to").and_then(|to| name(to, known)).or(owner.clone());
    let (to, topic) = addressee(&undated, stated, known).or(owner.map(|owner| (owner, undated.as_str())))?;
    let topic = topic.replace(['-', '_'], " ");
    let subjects = [field("subject"), heading(text), field("re topic title"), Some(&topic), Some(stem)];
    let mut subjects = subjects.into_iter().flatten().map(|words| text::one_line(words, MAX_SUBJECT_CHARS));
    Some(MailboxMessage {
        to,
        from: field("from sender").and_then(|from| name(from, known)),
        subject: subjects.find(|words| !words.is_empty()).unwrap_or_default(),
        open: is_still_open(&fields),
    })
}

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The first heading, unless it is only a field.
fn heading(text: &str) -> Option<&str> {
    let words = prose(text).find(|line| line.starts_with('#'))?.trim_start_matches('#');
    field(words).is_none_or(|(name, _)| name == "re").then_some(words)
}

fn find_member(text: &str, known: &[String]) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "-");
    known.iter().find(|name| plain(name) == plain(text)).cloned()
}

fn member_name(text: &str, known: &[String]) -> String {
    find_member(text, known).unwrap_or_else(|| text::one_line(&text.to_lowercase(), 64))
}

/// The name in `@Rex (builder)`.
fn name(value: &str, known: &[String]) -> Option<String> {
    let words = value.split(['(', '<', ',', '—', '→']).next()?.trim_matches(|c: char| !c.is_alphanumeric());
    let first = words.split_whitespace().next()?.trim_matches(|c: char| !c.is_alphanumeric());
    Some(find_member(words, known).unwrap_or_else(|| member_name(first, known)))
}

/// The folder under `inbox`, or else a folder with an agent's name that contains messages or an inbox.
fn folder_owner(folders: &[&str], known: &[String]) -> Option<String> {
    match folders.iter().rposition(|folder| among("inbox inboxes", folder)) {
        Some(at) if at + 1 < folders.len() => Some(member_name(folders[at + 1], known)),
        Some(at) => find_member(folders[at.checked_sub(1)?], known),
        None if folders.iter().any(|folder| among("outbox sent", folder)) => None,
        None => find_member(folders.last()?, known),
    }
}

/// The name and topic in `message-to-<name>-<topic>`. The longest name that fits wins.
fn addressee<'a>(stem: &'a str, stated: Option<String>, known: &[String]) -> Option<(String, &'a str)> {
    let (opener, rest) = stem.split_at_checked("message-to-".len())?;
    if opener.to_lowercase().replace('_', "-") != "message-to-" || rest.is_empty() {
        return None;
    }
    let ends: Vec<_> = rest.match_indices(['-', '_']).map(|(at, _)| at).chain([rest.len()]).collect();
    let fits = |end: &&usize| {
        find_member(&rest[..**end], known).or(find_member(&rest[..**end], stated.as_slice())).is_some()
    };
    let end = *ends.iter().rfind(fits).or(ends.iter().find(|end| **end > 0))?;
    Some((member_name(&rest[..end], known), &rest[end..]))
}

fn without_date(stem: &str) -> String {
    for (at, _) in stem.match_indices(['1', '2']).filter(|(at, _)| !stem[..*at].ends_with(char::is_numeric)) {
        for (format, length) in [("%Y-%m-%d", 10), ("%Y_%m_%d", 10), ("%Y%m%d", 8)] {
            let text =
                stem.get(at..at + length).filter(|text| text.starts_with("20") || text.starts_with("19"));
            if text.is_some_and(|text| jiff::civil::Date::strptime(format, text).is_ok()) {
                let rest = format!("{}{}", stem[..at].trim_end_matches(['-', '_']), &stem[at + length..]);
                return rest.trim_matches(['-', '_']).to_owned();
            }
        }
    }
    stem.to_owned()
}

/// The writer's own lines, without code blocks and quotations.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    let mut fenced = false;
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).filter(move |line| {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        fenced ^= is_fence;
        !fenced && !is_fence && !line.starts_with('>')
    })
}

/// The name, in lower case, and the value of the field that `text` starts with.
fn field(text: &str) -> Option<(String, &str)> {
    let (name, value) = text.split_once([':', '：'])?;
    let name = name.trim_matches(|c: char| !c.is_alphanumeric());
    among(FIELDS, name).then(|| (name.to_lowercase(), value.trim()))
}

/// Each field that starts a line, or follows a separator in a line of fields or a heading.
fn fields(text: &str) -> Vec<(String, &str)> {
    let mut found = Vec::new();
    for line in prose(text).filter(|line| line.starts_with('#') || field(line).is_some()) {
        let separators = line.match_indices(['|', '·', '—', '[', ',', ';']).take(8).map(|(at, _)| at);
        let mut starts: Vec<_> = separators.filter(|at| field(&line[*at..]).is_some()).collect();
        starts.insert(0, 0);
        let ends = starts.iter().skip(1).copied().chain([line.len()]);
        let mut on_line: Vec<_> =
            starts.iter().zip(ends).filter_map(|(start, end)| field(&line[*start..end])).collect();
        on_line.dedup_by(|later, first| later.0 == first.0);
        found.extend(on_line);
    }
    found
}

/// A later status can reopen a message, but never close it.
fn is_still_open(fields: &[(String, &str)]) -> bool {
    let statuses = fields.iter().filter(|(name, _)| name == "status");
    let mut statuses = statuses.map(|(_, value)| value.to_lowercase().replacen("[x]", "", 1));
    !statuses.next().is_some_and(|first| closes(&first))
        || statuses.any(|later| first_word(&later).is_some_and(|(word, _)| among(OPEN, word)))
}

fn closes(status: &str) -> bool {
    let Some((word, rest)) = first_word(status) else { return false };
    let unticked = status.trim_start_matches(['*', ' ']).starts_with("[ ]");
    let is_unclear = unticked || rest.starts_with("~~") || rest.starts_with('?') || offers_choice(rest);
    !is_unclear && among(CLOSED, word)
}

/// Whether the line continues like a template, `done | open`, rather than with a remark.
fn offers_choice(rest: &str) -> bool {
    let next = rest.trim_start_matches(['*', '`', '_', ']', ' ']);
    let other = next.strip_prefix(['|', '/']).or(next.strip_prefix("or ")).and_then(first_word);
    other.is_some_and(|(word, rest)| {
        among(OPEN, word) && !rest.trim_start().starts_with(char::is_alphanumeric)
    })
}

fn first_word(text: &str) -> Option<(&str, &str)> {
    let start = &text[text.find(char::is_alphanumeric)?..];
    let end = start.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(start.len());
    let word = start[..end].split("--").next()?.trim_end_matches('-');
    Some((word, &start[word.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(path: &str, text: &str) -> Option<MailboxMessage> {
        read(path, text, &["rex", "rex-two", "Winnie"].map(String::from))
    }

    fn is_open(text: &str) -> bool {
        message("inbox/rex/a.md", text).unwrap().open
    }

    #[test]
    fn each_field_is_parsed() {
        let text =
            "# Check the audit\n\n**From:** @winnie (reviewer) | **Date:** 3 March\n**STATUS:** Done\n";
        let expected = MailboxMessage {
            to: "rex".into(),
            from: Some("Winnie".into()),
            subject: "Check the audit".into(),
            open: false,
        };
        assert_eq!(message("team/inbox/Rex/audit.md", text), Some(expected));
    }

    #[test]
    fn a_name_gives_addressee_and_topic_without_its_date() {
        for (path, text, to, subject) in [
            ("x/message-to-rex-fix-login-2026-03-01.md", "", "rex", "fix login"),
            ("x/message-to-rex-two-fix-login-2026-03-01.md", "", "rex-two", "fix login"),
            ("x/Message_To_WINNIE_audit_20260301.MD", "", "Winnie", "audit"),
            ("x/message-to-new-agent-hello-2026-03-01.md", "", "new", "agent hello"),
            ("x/message-to-new-agent-hello-2026-03-01.md", "To: new-agent", "new-agent", "hello"),
            ("inbox/stranger/2026-03-01-hello.md", "## Status: open", "stranger", "hello"),
            ("inbox/rex/old/2026-03-01.md", "Subject: a\x1b[2J | b\n# Other", "rex", "a | b"),
            ("inbox/new-agent/message-to-new-agent-hello-2026-03-01.md", "", "new-agent", "hello"),
            ("rex/inbox/2026-03-01-hello.md", "", "rex", "hello"),
            ("mail/rex/2026-03-01-hello.md", "", "rex", "hello"),
        ] {
            let message = message(path, text).unwrap();
            assert_eq!((&*message.to, &*message.subject), (to, subject));
        }
    }

    #[test]
    fn other_files_are_not_messages() {
        for path in [
            "inbox/README.md",
            "inbox/rex/README.md",
            "inbox/rex/_template.md",
            "inbox/rex/.a.md",
            "inbox/rex/a.png",
            "x/notes.md",
            "x/message-to-.md",
            "x/a-long-note-for-rex.md",
            "inbox/rex/readme.md",
            "x/outbox/rex/a.md",
            "",
        ] {
            assert_eq!(message(path, "STATUS: open"), None, "{path}");
        }
        assert!(message("inbox/rex/status.md", "").is_some());
        assert_ne!(message("x/message-to--sam.md", "").unwrap().to, "");
        assert!(message("inbox/rex/readme.md", "From: winnie").is_some());
        assert!(message("inbox/rex/README.md", "From: winnie").is_none());
    }

    #[test]
    fn only_the_word_after_status_closes_a_message() {
        for text in [
            "STATUS: done",
            "**Status:** ✅ DONE (was open until Friday)",
            "- **STATUS**: [closed]",
            "## status：\u{a0}`resolved`",
            "\u{feff}STATUS:done\r\n",
            "From: rex | Status: done | Date: today",
            "<!-- STATUS: done -->",
            "```\nSTATUS: open\n```\nSTATUS: done",
            "# Audit [STATUS: done]",
            "STATUS: done | read by rex",
            "\x1b[32mSTATUS: done\x1b[0m",
            "STATUS: [x] done -- set to open to reopen",
            "STATUS: done\n\n> STATUS: open\n\nStatus: 200 from the server",
        ] {
            assert!(!is_open(text), "{text}");
        }
        for text in [
            "STATUS: open (change to done when you are done)",
            "STATUS: open | done",
            "STATUS: open, STATUS: done when finished",
            "Subject: set STATUS: done",
            "STATUS: done | open",
            "STATUS: <done/open>",
            "STATUS: not done",
            "STATUS: done-ish",
            "STATUS: done?",
            "STATUS: ~~done~~ open",
            "STATUS: [ ] done",
            "STATUS: ✅",
            "STATUS:\ndone is what to write",
            "All done.",
            "When finished, write STATUS: done",
            "Build status: done",
            "```\nSTATUS: done\n```",
            "> STATUS: done",
            "STATUS: done\nSTATUS: open",
            "STATUS: open\nSTATUS: done",
        ] {
            assert!(is_open(text), "{text}");
        }
    }
}

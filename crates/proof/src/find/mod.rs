//! Finds proofs in whatever an agent wrote.
//!
//! Repairs only propose data, and the signature accepts or refuses each proposal, so no repair can
//! yield data that the notary did not sign. Work is bounded by a multiple of the report's length.

mod marks;
mod mend;

use std::collections::HashSet;
use std::ops::Range;

use mend::{STYLES, Style};

use super::json::{Json, MAX_DEPTH};
use super::keys::Keyring;
use super::token::{self, Invalid, Token, Verified};

/// Bytes that may be read or hashed: this many for each byte of the report, and `SPARE_WORK` more.
const WORK_PER_BYTE: usize = 200;
const SPARE_WORK: usize = 1 << 20;
/// The cost of checking one signature, beyond its data.
const CHECK_WORK: usize = 256;
/// How many values and times on each side of a signature are tried, when it is in no envelope.
const NEIGHBOURS: usize = 4;

/// A proof that verifies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    pub proof: Verified,
    /// The data that was signed, as canonical JSON.
    pub data: String,
    /// The report was garbled, and had to be mended first.
    pub repaired: bool,
}

/// What a report holds. With neither proofs nor a refusal, it offers no proof at all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Search {
    pub found: Vec<Found>,
    /// Why the first signature that did not verify was refused.
    pub refused: Option<Invalid>,
}

/// Every distinct proof in `report` that one of `keys` signed.
pub fn find(report: &str, keys: &Keyring) -> Search {
    let mut finder = Finder {
        keys,
        work_left: report.len().saturating_mul(WORK_PER_BYTE).saturating_add(SPARE_WORK),
        found: Vec::new(),
        accepted: HashSet::new(),
        enveloped: HashSet::new(),
        refusals: Vec::new(),
    };
    let tokens = marks::tokens(report);
    if tokens.is_empty() {
        return Search {
            found: Vec::new(),
            refused: marks::offers_signature(report).then_some(Invalid::Malformed),
        };
    }
    finder.read(report, false);
    for reading in marks::READINGS {
        if finder.open(&tokens).is_none() {
            break;
        }
        let text = reading(report);
        if text != report {
            finder.read(&text, true);
        }
    }
    let refused = finder.open(&tokens).map(|token| {
        let noted = finder.refusals.iter().find(|(refused, _)| refused == token).map(|(_, why)| why.clone());
        match noted {
            _ if finder.work_left == 0 => Invalid::Tangled,
            Some(why) => why,
            None if Token::parse(token).is_none() => Invalid::Malformed,
            None => Invalid::Incomplete,
        }
    });
    Search { found: finder.found, refused }
}

/// A JSON value in the text, in strict form.
struct Piece {
    span: Range<usize>,
    json: String,
    repaired: bool,
}

struct Finder<'a> {
    keys: &'a Keyring,
    work_left: usize,
    found: Vec<Found>,
    accepted: HashSet<String>,
    /// Tokens seen beside a `data` member. They vouch for that or for nothing.
    enveloped: HashSet<String>,
    refusals: Vec<(String, Invalid)>,
}

impl Finder<'_> {
    fn spend(&mut self, work: usize) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        self.work_left > 0
    }

    /// The first token that is not accounted for. One that was wrapped is the start of an accepted one.
    fn open<'t>(&self, tokens: &[(usize, &'t str)]) -> Option<&'t str> {
        let is_start = |token: &str| self.accepted.iter().take(64).any(|whole| whole.starts_with(token));
        tokens
            .iter()
            .map(|(_, token)| *token)
            .find(|token| !self.accepted.contains(*token) && !is_start(token))
    }

    fn read(&mut self, text: &str, repaired: bool) {
        let tokens = marks::tokens(text);
        // Last with no mending, in case a stray bracket in the prose swallowed an intact envelope.
        for style in STYLES.map(Some).into_iter().chain([None]) {
            if !self.spend(text.len()) {
                return;
            }
            let (pieces, all_strict) = self.pieces(text, style, repaired);
            for piece in &pieces {
                if let (Some(value), _) = Json::parse_start(&piece.json) {
                    self.envelopes(&value, piece.repaired);
                }
            }
            self.scattered(text, &tokens, pieces, repaired);
            if all_strict || self.open(&tokens).is_none() {
                return;
            }
        }
    }

    /// The outermost objects and arrays, and whether every bracket opened strict JSON.
    fn pieces(&mut self, text: &str, style: Option<Style>, repaired: bool) -> (Vec<Piece>, bool) {
        let (mut pieces, mut all_strict, mut from) = (Vec::new(), true, 0);
        while let Some(at) = text[from..].find(['{', '[']).map(|at| from + at) {
            let (strict, length) = Json::parse_start(&text[at..]);
            let (json, length) = match strict {
                Some(_) => (Some(text[at..at + length].to_owned()), length),
                None => style.map_or((None, length), |style| mend::mend(&text[at..], style)),
            };
            all_strict &= strict.is_some();
            if !self.spend(length) {
                break;
            }
            from = at + if json.is_some() { length } else { 1 };
            pieces.extend(json.map(|json| Piece {
                span: at..from,
                json,
                repaired: repaired || strict.is_none(),
            }));
        }
        (pieces, all_strict)
    }

    fn envelopes(&mut self, value: &Json, repaired: bool) {
        let field = |name| token::holder(value)?.get(name)?.as_str();
        if let (true, Some(written)) = (value.has("data"), field("signature")) {
            let token: String = written.split_whitespace().collect();
            let written_time = field("timestamp").or_else(|| value.get("timestamp")?.as_str());
            if let (Some(data), Some(time)) = (value.get("data"), written_time) {
                let stamp = time.parse().map_or_else(|_| time.to_owned(), token::stamp);
                self.propose(&token, &stamp, data, repaired || token != written || stamp != time);
            }
            self.enveloped.extend(marks::tokens(&token).into_iter().map(|(_, token)| token.to_owned()));
        }
        for child in value.children() {
            self.envelopes(child, repaired);
        }
    }

    /// Pairs each token outside an envelope with the values and times nearest to it.
    fn scattered(&mut self, text: &str, tokens: &[(usize, &str)], mut pieces: Vec<Piece>, repaired: bool) {
        let is_loose = |token: &str| !self.enveloped.contains(token) && !self.accepted.contains(token);
        let loose: Vec<_> = tokens.iter().filter(|(_, token)| is_loose(token)).collect();
        if loose.is_empty() {
            return;
        }
        pieces.extend(scalars(text, &pieces, repaired));
        pieces.sort_by_key(|piece| piece.span.start);
        let times = marks::timestamps(text);
        for &(at, token) in loose {
            let Some(parsed) = Token::parse(token) else { continue };
            let mut proposals = Vec::new();
            for piece in around(&pieces, |piece| piece.span.start < at) {
                let (Some(value), length) = Json::parse_start(&piece.json) else { continue };
                if !self.spend(length) {
                    return;
                }
                let was_enveloped = text[..piece.span.start].trim_end().ends_with("\"data\":");
                if piece.span.contains(&at) {
                    // The agent's own object, with the body under a name of its choosing.
                    let members =
                        value.children().into_iter().flat_map(|one| [vec![one], one.children()].concat());
                    proposals.extend(members.take(64).map(|member| (member.clone(), piece.repaired)));
                } else {
                    proposals.push((value, piece.repaired || was_enveloped));
                }
            }
            if parsed.is_over_bytes() && self.spend(text.len()) {
                proposals.extend(
                    marks::bodies(text).into_iter().map(|body| (Json::String(body.into()), repaired)),
                );
            }
            for (_, time) in around(&times, |(position, _)| *position < at) {
                for (data, repaired) in &proposals {
                    self.propose(token, time, data, *repaired);
                }
            }
        }
    }

    /// Tries the data as it is, and then as it was before one more level of escaping.
    fn propose(&mut self, token: &str, time: &str, data: &Json, repaired: bool) {
        if self.accepted.contains(token) || self.check(token, time, data, repaired) {
            return;
        }
        if let Some(Ok(inner)) = data.as_str().map(|text| Json::parse(text, MAX_DEPTH))
            && self.check(token, time, &inner, true)
        {
            return;
        }
        let unescaped = unescape_strings(data);
        if unescaped != *data {
            self.check(token, time, &unescaped, true);
        }
    }

    fn check(&mut self, token: &str, time: &str, data: &Json, repaired: bool) -> bool {
        if !self.spend(CHECK_WORK + token.len() + weight(data)) {
            return false;
        }
        match Token::parse(token)
            .ok_or(Invalid::Malformed)
            .and_then(|parsed| parsed.verify(self.keys, time, data))
        {
            Ok((proof, data)) => {
                self.found.push(Found { proof, data, repaired });
                self.accepted.insert(token.to_owned())
            }
            Err(why) => {
                if self.refusals.last().is_none_or(|(last, _)| last != token) {
                    self.refusals.push((token.to_owned(), why));
                }
                false
            }
        }
    }
}

/// The items on both sides of the point where `is_before` turns false.
fn around<T>(items: &[T], is_before: impl FnMut(&T) -> bool) -> &[T] {
    let middle = items.partition_point(is_before);
    &items[middle.saturating_sub(NEIGHBOURS)..items.len().min(middle + NEIGHBOURS)]
}

/// Strings, numbers and words that are labelled `data`, outside every piece.
fn scalars(text: &str, pieces: &[Piece], repaired: bool) -> Vec<Piece> {
    let scalar = |after: &str| {
        let at = text.len() - after.len();
        let enclosing = pieces.get(pieces.partition_point(|piece| piece.span.end <= at));
        if after.starts_with(['{', '[']) || enclosing.is_some_and(|piece| piece.span.contains(&at)) {
            return None;
        }
        let (value, length) = Json::parse_start(after);
        value.map(|_| Piece { span: at..at + length, json: after[..length].to_owned(), repaired })
    };
    marks::labelled(text, "data").into_iter().take(64).filter_map(scalar).collect()
}

fn unescape_strings<'a>(value: &Json<'a>) -> Json<'a> {
    match value {
        Json::String(text) if text.contains('\\') => Json::String(marks::unescape(text).into()),
        Json::Array(items) => Json::Array(items.iter().map(unescape_strings).collect()),
        Json::Object(members) => {
            Json::Object(members.iter().map(|(key, value)| (key.clone(), unescape_strings(value))).collect())
        }
        other => other.clone(),
    }
}

/// About the length of the value's text.
fn weight(value: &Json) -> usize {
    match value {
        Json::Word(text) | Json::Number(text) => text.len(),
        Json::String(text) => text.len() + 1,
        Json::Array(items) => items.iter().map(weight).sum::<usize>() + 1,
        Json::Object(members) => {
            members.iter().map(|(key, value)| key.len() + weight(value)).sum::<usize>() + 1
        }
    }
}

//! Finds proofs in whatever an agent wrote.
//!
//! A repair only yields candidate data, and the signature accepts or rejects each candidate, so no repair
//! can produce data that the notary did not sign. Work is bounded by a multiple of the report's length.

mod repair;
mod scan;

use std::collections::HashSet;
use std::ops::Range;

use repair::{STYLES, Style};

use super::json::{Json, MAX_DEPTH};
use super::keyring::Keyring;
use super::token::{self, ProofError, Token, VerifiedProof};

/// Bytes that may be read or hashed: this many for each byte of the report, and `BASE_WORK` more.
const WORK_PER_BYTE: usize = 200;
const BASE_WORK: usize = 1 << 20;
/// The cost of checking one signature, beyond its data.
const VERIFY_WORK: usize = 256;
/// How many values and times on each side of a signature are tried, when it is in no envelope.
const NEIGHBOURS: usize = 4;

/// A proof that verifies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundProof {
    pub proof: VerifiedProof,
    /// The data that was signed, as canonical JSON.
    pub data: String,
    /// The report was garbled, and had to be repaired first.
    pub repaired: bool,
}

/// What a report contains. With neither proofs nor an error, it has nothing that looks like a proof.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SearchResult {
    pub found: Vec<FoundProof>,
    /// Why the first invalid signature was rejected.
    pub refused: Option<ProofError>,
}

/// Every distinct proof in `report` that one of `keys` signed.
pub fn find(report: &str, keys: &Keyring) -> SearchResult {
    let mut finder = Finder {
        keys,
        work_left: report.len().saturating_mul(WORK_PER_BYTE).saturating_add(BASE_WORK),
        found: Vec::new(),
        accepted: HashSet::new(),
        enveloped: HashSet::new(),
        errors: Vec::new(),
    };
    let tokens = scan::find_tokens(report);
    if tokens.is_empty() {
        let refused = scan::has_signature(report).then_some(ProofError::Malformed);
        return SearchResult { found: Vec::new(), refused };
    }
    finder.search_text(report, false);
    for decode in scan::DECODINGS {
        if finder.first_unverified(&tokens).is_none() {
            break;
        }
        let text = decode(report);
        if text != report {
            finder.search_text(&text, true);
        }
    }
    let refused = finder.first_unverified(&tokens).map(|token| {
        let recorded = finder.errors.iter().find(|(refused, _)| refused == token).map(|(_, why)| why.clone());
        match recorded {
            _ if finder.work_left == 0 => ProofError::TooComplex,
            Some(why) => why,
            None if Token::parse(token).is_none() => ProofError::Malformed,
            None => ProofError::Incomplete,
        }
    });
    SearchResult { found: finder.found, refused }
}

/// A JSON value in the text, in strict form.
struct Fragment {
    span: Range<usize>,
    json: String,
    repaired: bool,
}

struct Finder<'a> {
    keys: &'a Keyring,
    work_left: usize,
    found: Vec<FoundProof>,
    accepted: HashSet<String>,
    /// Tokens seen beside a `data` member. They are not tried with any other data.
    enveloped: HashSet<String>,
    errors: Vec<(String, ProofError)>,
}

impl Finder<'_> {
    fn spend(&mut self, work: usize) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        self.work_left > 0
    }

    /// The first token that has not verified. A line-wrapped token counts if it is a prefix of one that has.
    fn first_unverified<'t>(&self, tokens: &[(usize, &'t str)]) -> Option<&'t str> {
        let is_prefix = |token: &str| self.accepted.iter().take(64).any(|whole| whole.starts_with(token));
        let mut tokens = tokens.iter().map(|(_, token)| *token);
        tokens.find(|token| !self.accepted.contains(*token) && !is_prefix(token))
    }

    fn search_text(&mut self, text: &str, repaired: bool) {
        let tokens = scan::find_tokens(text);
        // The last pass repairs nothing, in case a stray bracket in the prose swallowed an intact envelope.
        for style in STYLES.map(Some).into_iter().chain([None]) {
            if !self.spend(text.len()) {
                return;
            }
            let (fragments, all_strict) = self.find_fragments(text, style, repaired);
            for fragment in &fragments {
                if let (Some(value), _) = Json::parse_prefix(&fragment.json) {
                    self.try_envelopes(&value, fragment.repaired);
                }
            }
            self.try_loose_tokens(text, &tokens, fragments, repaired);
            if all_strict || self.first_unverified(&tokens).is_none() {
                return;
            }
        }
    }

    /// The outermost objects and arrays, and whether every bracket opened strict JSON.
    fn find_fragments(&mut self, text: &str, style: Option<Style>, repaired: bool) -> (Vec<Fragment>, bool) {
        let (mut fragments, mut all_strict, mut from) = (Vec::new(), true, 0);
        while let Some(at) = text[from..].find(['{', '[']).map(|at| from + at) {
            let (strict, length) = Json::parse_prefix(&text[at..]);
            let (json, length) = match strict {
                Some(_) => (Some(text[at..at + length].to_owned()), length),
                None => style.map_or((None, length), |style| repair::repair(&text[at..], style)),
            };
            all_strict &= strict.is_some();
            if !self.spend(length) {
                break;
            }
            from = at + if json.is_some() { length } else { 1 };
            let repaired = repaired || strict.is_none();
            fragments.extend(json.map(|json| Fragment { span: at..from, json, repaired }));
        }
        (fragments, all_strict)
    }

    fn try_envelopes(&mut self, value: &Json, repaired: bool) {
        let field = |name| token::proof_field(value, name);
        if let (true, Some(written)) = (value.has("data"), field("signature")) {
            let token: String = written.split_whitespace().collect();
            let written_time = field("timestamp").or_else(|| value.get("timestamp")?.as_str());
            if let (Some(data), Some(time)) = (value.get("data"), written_time) {
                let normalized = time.parse().map_or_else(|_| time.to_owned(), token::format_time);
                self.try_data(&token, &normalized, data, repaired || token != written || normalized != time);
            }
            self.enveloped.extend(scan::find_tokens(&token).into_iter().map(|(_, token)| token.to_owned()));
        }
        for child in value.children() {
            self.try_envelopes(child, repaired);
        }
    }

    /// Pairs each token outside an envelope with the values and times nearest to it.
    fn try_loose_tokens(
        &mut self,
        text: &str,
        tokens: &[(usize, &str)],
        mut fragments: Vec<Fragment>,
        repaired: bool,
    ) {
        let is_loose = |token: &str| !self.enveloped.contains(token) && !self.accepted.contains(token);
        let loose: Vec<_> = tokens.iter().filter(|(_, token)| is_loose(token)).collect();
        if loose.is_empty() {
            return;
        }
        fragments.extend(labelled_scalars(text, &fragments, repaired));
        fragments.sort_by_key(|fragment| fragment.span.start);
        let times = scan::find_timestamps(text);
        for &(at, token) in loose {
            let Some(parsed) = Token::parse(token) else { continue };
            let mut candidates = Vec::new();
            for fragment in nearest(&fragments, |fragment| fragment.span.start < at) {
                let (Some(value), length) = Json::parse_prefix(&fragment.json) else { continue };
                if !self.spend(length) {
                    return;
                }
                let was_enveloped = text[..fragment.span.start].trim_end().ends_with("\"data\":");
                if fragment.span.contains(&at) {
                    // The agent's own object, with the body under a name of its choosing.
                    let members =
                        value.children().into_iter().flat_map(|one| [vec![one], one.children()].concat());
                    candidates.extend(members.take(64).map(|member| (member.clone(), fragment.repaired)));
                } else {
                    candidates.push((value, fragment.repaired || was_enveloped));
                }
            }
            if parsed.signs_bytes() && self.spend(text.len()) {
                let bodies = scan::candidate_bodies(text).into_iter();
                candidates.extend(bodies.map(|body| (Json::String(body.into()), repaired)));
            }
            for (_, time) in nearest(&times, |(position, _)| *position < at) {
                for (data, repaired) in &candidates {
                    self.try_data(token, time, data, *repaired);
                }
            }
        }
    }

    /// Tries the data as it is, and then as it was before one more level of escaping.
    fn try_data(&mut self, token: &str, time: &str, data: &Json, repaired: bool) {
        if self.accepted.contains(token) || self.verify(token, time, data, repaired) {
            return;
        }
        if let Some(Ok(inner)) = data.as_str().map(|text| Json::parse(text, MAX_DEPTH))
            && self.verify(token, time, &inner, true)
        {
            return;
        }
        let unescaped = unescape_strings(data);
        if unescaped != *data {
            self.verify(token, time, &unescaped, true);
        }
    }

    fn verify(&mut self, token: &str, time: &str, data: &Json, repaired: bool) -> bool {
        if !self.spend(VERIFY_WORK + token.len() + text_length(data)) {
            return false;
        }
        match self.keys.verify_token(token, time, data) {
            Ok((proof, data)) => {
                self.found.push(FoundProof { proof, data, repaired });
                self.accepted.insert(token.to_owned())
            }
            Err(why) => {
                if self.errors.last().is_none_or(|(last, _)| last != token) {
                    self.errors.push((token.to_owned(), why));
                }
                false
            }
        }
    }
}

/// The items on both sides of the point where `is_before` turns false.
fn nearest<T>(items: &[T], is_before: impl FnMut(&T) -> bool) -> &[T] {
    let middle = items.partition_point(is_before);
    &items[middle.saturating_sub(NEIGHBOURS)..items.len().min(middle + NEIGHBOURS)]
}

/// Strings, numbers and literals that are labelled `data`, outside every fragment.
fn labelled_scalars(text: &str, fragments: &[Fragment], repaired: bool) -> Vec<Fragment> {
    let scalar = |after: &str| {
        let at = text.len() - after.len();
        let enclosing = fragments.get(fragments.partition_point(|fragment| fragment.span.end <= at));
        if after.starts_with(['{', '[']) || enclosing.is_some_and(|fragment| fragment.span.contains(&at)) {
            return None;
        }
        let (value, length) = Json::parse_prefix(after);
        value.map(|_| Fragment { span: at..at + length, json: after[..length].to_owned(), repaired })
    };
    scan::labelled_values(text, "data").into_iter().take(64).filter_map(scalar).collect()
}

fn unescape_strings<'a>(value: &Json<'a>) -> Json<'a> {
    match value {
        Json::String(text) if text.contains('\\') => Json::String(scan::unescape(text).into()),
        Json::Array(items) => Json::Array(items.iter().map(unescape_strings).collect()),
        Json::Object(members) => {
            Json::Object(members.iter().map(|(key, value)| (key.clone(), unescape_strings(value))).collect())
        }
        other => other.clone(),
    }
}

/// The approximate length of the value's text.
fn text_length(value: &Json) -> usize {
    match value {
        Json::Literal(text) | Json::Number(text) => text.len(),
        Json::String(text) => text.len() + 1,
        Json::Array(items) => items.iter().map(text_length).sum::<usize>() + 1,
        Json::Object(members) => {
            members.iter().map(|(key, value)| key.len() + text_length(value)).sum::<usize>() + 1
        }
    }
}

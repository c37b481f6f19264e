//! Whether two patterns can match one path, decided from the patterns alone.

use super::pattern;

/// A pattern from each list, such that one path can match both. Compiles nothing, and takes the
/// patterns in the form that `normalize` gives.
pub fn overlap(ours: &[String], theirs: &[String]) -> Option<(String, String)> {
    ours.iter().find_map(|a| theirs.iter().find(|b| patterns_overlap(a, b)).map(|b| (a.clone(), b.clone())))
}

fn patterns_overlap(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_end_matches('/'), b.trim_end_matches('/'));
    if a == b || a == "." || b == "." {
        return true;
    }
    // Nearly every pair differs before either reaches a wildcard.
    let is_plain = |byte| !b"*?[{".contains(&byte);
    if a.bytes().zip(b.bytes()).take_while(|(x, y)| is_plain(*x) && is_plain(*y)).any(|(x, y)| x != y) {
        return false;
    }
    let theirs = globs(b);
    globs(a).iter().any(|a| theirs.iter().any(|b| a.overlaps(b)))
}

/// One token of a pattern: a wildcard for any sequence, or a matcher for one element.
enum Token<T> {
    Wildcard,
    One(T),
}

/// The characters that one position of a name may match.
struct CharClass {
    ranges: Vec<(char, char)>,
    negated: bool,
}

type Name = Vec<Token<CharClass>>;

struct Glob {
    tokens: Vec<Token<Name>>,
    /// It ends in a plain name, so it covers what is under that name.
    covers: bool,
}

fn globs(pattern: &str) -> Vec<Glob> {
    let alternatives = pattern::alternatives(pattern).unwrap_or_default();
    let glob = |interpretation: String| {
        let token = |name| if name == "**" { Token::Wildcard } else { Token::One(tokens(name)) };
        let mut tokens: Vec<_> = interpretation.split('/').map(token).collect();
        let covers = pattern::ends_in_name(&interpretation);
        if covers && !looks_like_file(&interpretation) {
            tokens.push(Token::Wildcard);
        }
        Glob { tokens, covers }
    };
    alternatives.iter().flat_map(|alternative| pattern::interpretations(alternative)).map(glob).collect()
}

/// `README.md` could be a folder of Rust files, but to say that it overlaps `**/*.rs` is noise.
fn looks_like_file(pattern: &str) -> bool {
    let name = pattern.rsplit('/').next().unwrap_or_default();
    name.rfind('.').is_some_and(|dot| dot > 0)
        || ["file", "ignore", "LICENSE"].iter().any(|ending| name.ends_with(ending))
}

fn tokens(name: &str) -> Name {
    let chars: Vec<char> = name.chars().collect();
    let only = |c| Token::One(CharClass { ranges: vec![(c, c)], negated: false });
    let (mut tokens, mut rest) = (Vec::new(), chars.as_slice());
    loop {
        let (token, after) = match rest {
            [] => return tokens,
            ['*', after @ ..] => (Token::Wildcard, after),
            ['?', after @ ..] => (Token::One(CharClass { ranges: Vec::new(), negated: true }), after),
            ['[', after @ ..] => {
                CharClass::read(after).map_or((only('['), after), |(c, rest)| (Token::One(c), rest))
            }
            ['\\', c, after @ ..] | [c, after @ ..] => (only(*c), after),
        };
        tokens.push(token);
        rest = after;
    }
}

impl CharClass {
    fn read(text: &[char]) -> Option<(Self, &[char])> {
        let negated = matches!(text.first(), Some('!' | '^'));
        let (mut ranges, mut rest) = (Vec::new(), &text[usize::from(negated)..]);
        loop {
            let (range, after) = match rest {
                [] => return None,
                [']', after @ ..] if !ranges.is_empty() => return Some((Self { ranges, negated }, after)),
                [low, '-', high, after @ ..] if *high != ']' => ((*low, *high), after),
                [c, after @ ..] => ((*c, *c), after),
            };
            ranges.push(range);
            rest = after;
        }
    }

    fn contains(&self, c: char) -> bool {
        self.ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != self.negated
    }

    fn overlaps(&self, other: &Self) -> bool {
        let shares =
            |a: &Self, b: &Self| a.ranges.iter().any(|(low, high)| (*low..=*high).any(|c| b.contains(c)));
        match (self.negated, other.negated) {
            (true, true) => true,
            (false, _) => shares(self, other),
            (true, false) => shares(other, self),
        }
    }
}

impl Glob {
    fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.tokens[..], &other.tokens[..]);
        let aligns = |a, b| align(a, b, |a: &Name, b: &Name| align(a, b, CharClass::overlaps));
        // Even a name like `conf.d` is a folder, if the other pattern names a path inside it.
        let entered = |folder: &Self, path: &[Token<Name>]| {
            let start = path.get(..folder.tokens.len()).filter(|_| folder.covers);
            start.is_some_and(|start| {
                start.iter().all(|token| matches!(token, Token::One(_)))
                    && align(&folder.tokens, start, |a, b| align(a, b, CharClass::overlaps))
            })
        };
        aligns(ours, theirs) || entered(self, theirs) || entered(other, ours)
    }
}

/// Whether some sequence satisfies both lists of tokens. It serves names in a path and characters in a name.
fn align<T>(a: &[Token<T>], b: &[Token<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let width = b.len() + 1;
    let mut reached = vec![false; (a.len() + 2) * width + 1];
    reached[0] = true;
    for (i, j) in (0..=a.len()).flat_map(|i| (0..width).map(move |j| (i, j))) {
        let here = i * width + j;
        match (a.get(i), b.get(j)) {
            _ if !reached[here] => {}
            (Some(Token::One(x)), Some(Token::One(y))) => reached[here + width + 1] |= agree(x, y),
            (x @ Some(Token::Wildcard), y) | (x, y @ Some(Token::Wildcard)) => {
                reached[here + width] |= x.is_some();
                reached[here + 1] |= y.is_some();
            }
            _ => {}
        }
    }
    reached[a.len() * width + b.len()]
}

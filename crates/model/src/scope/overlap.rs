//! Whether two patterns can match one path, decided from the patterns alone.

use super::pattern;

/// A pattern from each list, such that one path can match both. Compiles nothing, and takes the
/// patterns in the form that `normalize` gives.
pub fn overlap(ours: &[String], theirs: &[String]) -> Option<(String, String)> {
    ours.iter().find_map(|a| theirs.iter().find(|b| meet(a, b)).map(|b| (a.clone(), b.clone())))
}

fn meet(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_end_matches('/'), b.trim_end_matches('/'));
    if a == b || a == "." || b == "." {
        return true;
    }
    // Nearly every pair parts ways before either has reached a wildcard.
    let is_plain = |byte| !b"*?[{".contains(&byte);
    if a.bytes().zip(b.bytes()).take_while(|(x, y)| is_plain(*x) && is_plain(*y)).any(|(x, y)| x != y) {
        return false;
    }
    let theirs = shapes(b);
    shapes(a).iter().any(|a| theirs.iter().any(|b| a.meets(b)))
}

/// One step of a pattern: a wildcard for any run of things, or a test of one thing.
enum Step<T> {
    Run,
    One(T),
}

/// The characters that one position of a name may hold.
struct Class {
    ranges: Vec<(char, char)>,
    negated: bool,
}

type Name = Vec<Step<Class>>;

struct Shape {
    steps: Vec<Step<Name>>,
    /// It ends in a plain name, so it covers what is under that name.
    covers: bool,
}

fn shapes(pattern: &str) -> Vec<Shape> {
    let choices = pattern::choices(pattern).unwrap_or_default();
    let shape = |reading: String| {
        let mut steps: Vec<_> = reading
            .split('/')
            .map(|name| if name == "**" { Step::Run } else { Step::One(steps(name)) })
            .collect();
        let covers = pattern::ends_in_name(&reading);
        if covers && !looks_like_file(&reading) {
            steps.push(Step::Run);
        }
        Shape { steps, covers }
    };
    choices.iter().flat_map(|choice| pattern::readings(choice)).map(shape).collect()
}

/// `README.md` could be a folder of Rust files, but to say that it overlaps `**/*.rs` is noise.
fn looks_like_file(pattern: &str) -> bool {
    let name = pattern.rsplit('/').next().unwrap_or_default();
    name.rfind('.').is_some_and(|dot| dot > 0)
        || ["file", "ignore", "LICENSE"].iter().any(|ending| name.ends_with(ending))
}

fn steps(name: &str) -> Name {
    let chars: Vec<char> = name.chars().collect();
    let only = |c| Step::One(Class { ranges: vec![(c, c)], negated: false });
    let (mut steps, mut rest) = (Vec::new(), chars.as_slice());
    loop {
        let (step, after) = match rest {
            [] => return steps,
            ['*', after @ ..] => (Step::Run, after),
            ['?', after @ ..] => (Step::One(Class { ranges: Vec::new(), negated: true }), after),
            ['[', after @ ..] => {
                Class::read(after).map_or((only('['), after), |(c, rest)| (Step::One(c), rest))
            }
            ['\\', c, after @ ..] | [c, after @ ..] => (only(*c), after),
        };
        steps.push(step);
        rest = after;
    }
}

impl Class {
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

    fn holds(&self, c: char) -> bool {
        self.ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != self.negated
    }

    fn meets(&self, other: &Self) -> bool {
        let shares =
            |a: &Self, b: &Self| a.ranges.iter().any(|(low, high)| (*low..=*high).any(|c| b.holds(c)));
        match (self.negated, other.negated) {
            (true, true) => true,
            (false, _) => shares(self, other),
            (true, false) => shares(other, self),
        }
    }
}

impl Shape {
    fn meets(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.steps[..], &other.steps[..]);
        let meet = |a, b| align(a, b, |a: &Name, b: &Name| align(a, b, Class::meets));
        // Even a name like `conf.d` is a folder, if the other pattern spells out a way into it.
        let entered = |folder: &Self, path: &[Step<Name>]| {
            let start = path.get(..folder.steps.len()).filter(|_| folder.covers);
            start.is_some_and(|start| {
                start.iter().all(|step| matches!(step, Step::One(_)))
                    && align(&folder.steps, start, |a, b| align(a, b, Class::meets))
            })
        };
        meet(ours, theirs) || entered(self, theirs) || entered(other, ours)
    }
}

/// Whether some sequence satisfies both lists of steps. It serves names in a path and characters in a name.
fn align<T>(a: &[Step<T>], b: &[Step<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let width = b.len() + 1;
    let mut reached = vec![false; (a.len() + 2) * width + 1];
    reached[0] = true;
    for (i, j) in (0..=a.len()).flat_map(|i| (0..width).map(move |j| (i, j))) {
        let here = i * width + j;
        match (a.get(i), b.get(j)) {
            _ if !reached[here] => {}
            (Some(Step::One(x)), Some(Step::One(y))) => reached[here + width + 1] |= agree(x, y),
            (x @ Some(Step::Run), y) | (x, y @ Some(Step::Run)) => {
                reached[here + width] |= x.is_some();
                reached[here + 1] |= y.is_some();
            }
            _ => {}
        }
    }
    reached[a.len() * width + b.len()]
}

//! The kinds of value that settings take, and how a typed value is validated.

use bytesize::ByteSize;

use crate::duration;
use crate::scope::Scope;

const MIN_SIZE: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Branch,
    Command,
    /// Separated by commas or lines.
    Commands,
    Count,
    Duration,
    Choice(&'static [&'static str]),
    Switch,
    /// The word `default` in the list stands for these.
    Paths(&'static [&'static str]),
    /// Paths outside the repository, from the root or from `~`.
    MachinePaths,
    /// Bytes, or a share of what the machine has.
    Size,
    Variables,
    /// Variables, and files under `~/`.
    Logins,
}

impl Shape {
    /// The value to store, or what was wanted.
    pub(super) fn normalize(self, value: &str) -> Result<String, String> {
        let keep_if = |good: bool, wanted: &str| if good { Ok(value.into()) } else { Err(wanted.to_owned()) };
        let all = |is_valid: fn(&str) -> bool| {
            split(value).is_some_and(|words| words.iter().all(|word| is_valid(word)))
        };
        match self {
            Self::Command | Self::Commands => {
                Ok(if value.eq_ignore_ascii_case("none") { String::new() } else { value.into() })
            }
            Self::Branch => keep_if(is_branch_name(value), "a branch name, such as main"),
            Self::Count => {
                keep_if(value.parse::<u32>().is_ok_and(|count| count > 0), "a whole number above zero")
            }
            Self::Duration => match duration::parse(value) {
                Ok(length) if !length.is_zero() => Ok(duration::show(length)),
                _ => Err("a duration above zero, such as 2s, 30m or 1h".into()),
            },
            Self::Choice(words) => {
                let word = value.to_lowercase();
                if words.contains(&&*word) { Ok(word) } else { Err(words.join(" or ")) }
            }
            Self::Switch => match &*value.to_lowercase() {
                "true" | "yes" | "on" | "1" => Ok("true".into()),
                "false" | "no" | "off" | "0" => Ok("false".into()),
                _ => Err("true or false".into()),
            },
            // An empty list is more often a variable that was not set than an intent to protect nothing.
            Self::Paths(_) => keep_if(
                split(value).is_some_and(|paths| !paths.is_empty() && Scope::new(&paths).is_ok()),
                "paths or globs inside the repository, such as \"default, docs/**\", or none",
            ),
            Self::MachinePaths if value.eq_ignore_ascii_case("none") => Ok(String::new()),
            Self::MachinePaths => keep_if(
                all(|path| path == "~" || path.starts_with("~/") || path.starts_with('/')),
                "paths that start with / or ~/, such as \"~/datasets, /srv/fixtures\", or none",
            ),
            Self::Size => keep_if(
                Size::parse(value).is_some(),
                "a size from 16MiB on, such as 8GiB, or a share such as 50%",
            ),
            Self::Logins => keep_if(
                all(|word| is_variable(word) || is_in_home(word)),
                "a list such as \"NPM_TOKEN, ~/.npmrc\"",
            ),
            Self::Variables => keep_if(all(is_variable), "a list such as \"DATABASE_URL, MODE=test\""),
        }
    }
}

/// An amount of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Bytes(u64),
    Percent(u64),
}

impl Size {
    pub(super) fn parse(typed: &str) -> Option<Self> {
        match typed.strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|share| (1..=100).contains(share)).map(Self::Percent)
            }
            // A small bare number is far more likely to be a mistake than a count of bytes.
            None => typed.parse().ok().and_then(|ByteSize(n)| (n >= MIN_SIZE).then_some(Self::Bytes(n))),
        }
    }

    /// The size on a machine that has `total` bytes.
    pub fn bytes(self, total: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(share) => total / 100 * share,
        }
    }
}

fn is_in_home(word: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('=');
    word.strip_prefix("~/").is_some_and(|place| place.split('/').all(is_plain))
}

fn is_variable(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or("");
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_branch_name(name: &str) -> bool {
    let part_is_good = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(part_is_good)
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !["..", "@{"].iter().any(|run| name.contains(run))
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
}

/// Splits at commas and spaces outside quotes and braces. None if one of those is left open.
pub(super) fn split(list: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let (mut quote, mut depth) = (None, 0i32);
    for c in list.chars() {
        match c {
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_none() && depth == 0 && (c == ',' || c.is_whitespace()) => {
                words.push(String::new())
            }
            _ => {
                depth += i32::from(quote.is_none()) * (i32::from(c == '{') - i32::from(c == '}'));
                words.last_mut()?.push(c);
            }
        }
    }
    words.retain(|word| !word.is_empty());
    (quote.is_none() && depth == 0).then_some(words)
}

//! A route is a pattern for requests, such as `POST /api/*` or `/users/{id}`.

use std::fmt;
use std::str::FromStr;

use counterfoil_model::text;
use serde::{Deserialize, Serialize};

/// The methods that a route can name.
pub const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"];

/// A request for `/foil-trial/ID/PATH` is one for `/PATH`, made by trial `ID`.
pub const TRIAL_PREFIX: &str = "/foil-trial/";

/// The trial, still percent-encoded, and the rest of a per-trial path.
pub fn split_trial(path: &str) -> (Option<&str>, &str) {
    let Some(rest) = path.strip_prefix(TRIAL_PREFIX) else { return (None, path) };
    rest.find('/').map_or((Some(rest), "/"), |at| (Some(&rest[..at]), &rest[at..]))
}

/// A method and a path, or a path alone, parsed from text such as `POST /api/*`.
///
/// In the path, `*` stands for any text, and `{name}` for some text within one segment.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
pub struct Route {
    #[doc(hidden)]
    pub path: String,
    /// `None` is any method.
    #[doc(hidden)]
    pub method: Option<String>,
}

/// Text that is not a valid route.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a route; write one like 'POST /api/format', 'GET /users/{{id}}' or '/api/*'")]
pub struct RouteError(String);

impl Route {
    #[doc(hidden)]
    pub fn matches(&self, method: &str, path: &str) -> bool {
        self.method.as_ref().is_none_or(|own| own == method) && self.matches_path(path)
    }

    /// A trailing slash is ignored. Takes at most pattern × path steps.
    #[doc(hidden)]
    pub fn matches_path(&self, path: &str) -> bool {
        let trimmed = |path| str::strip_suffix(path, '/').unwrap_or(path);
        let pattern = trimmed(&self.path);
        let Some(wild) = pattern.find(['*', '{']) else { return pattern == trimmed(path) };
        let (start, mut pattern) = pattern.split_at(wild);
        let Some(path) = path.strip_prefix(start).map(str::as_bytes) else { return false };
        if pattern == "*" {
            return true;
        }
        // `reachable[n]`: the pattern so far can match the first `n` bytes.
        let mut reachable = vec![false; path.len() + 1];
        reachable[0] = true;
        while let Some(c) = pattern.chars().next() {
            let name_end = pattern.find('}').filter(|_| c == '{');
            let (piece, rest) = pattern.split_at(name_end.map_or(c.len_utf8(), |end| end + 1));
            let mut next = vec![false; reachable.len()];
            for n in 0..reachable.len() {
                next[n] = match (c, name_end) {
                    ('*', _) => reachable[n] || n > 0 && next[n - 1],
                    (_, Some(_)) => n > 0 && path[n - 1] != b'/' && (reachable[n - 1] || next[n - 1]),
                    _ => path[..n].ends_with(piece.as_bytes()) && reachable[n - piece.len()],
                };
            }
            (reachable, pattern) = (next, rest);
        }
        reachable[path.len()] || path.ends_with(b"/") && reachable[path.len() - 1]
    }
}

impl FromStr for Route {
    type Err = RouteError;

    fn from_str(typed: &str) -> Result<Self, RouteError> {
        let error = || RouteError(text::one_line(typed, 60));
        let (method, path) = match typed.split_whitespace().collect::<Vec<_>>()[..] {
            [path] | ["*", path] => (None, path),
            [method, path] => (Some(method.to_ascii_uppercase()), path),
            _ => return Err(error()),
        };
        let known = method.as_deref().is_none_or(|method| METHODS.contains(&method));
        if !known || !path.starts_with(['/', '*']) || path.contains('?') {
            return Err(error());
        }
        Ok(Self { method, path: path.to_owned() })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.method {
            Some(method) => write!(out, "{method} {}", self.path),
            None => out.write_str(&self.path),
        }
    }
}

impl TryFrom<String> for Route {
    type Error = RouteError;

    fn try_from(text: String) -> Result<Self, RouteError> {
        text.parse()
    }
}

impl From<Route> for String {
    fn from(route: Route) -> Self {
        route.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_match_their_requests_and_no_others() {
        for (route, request, expected) in [
            ("post /api/*", "POST /api/a/b", true),
            ("POST /api/*", "GET /api/a", false),
            ("POST /api/*", "POST /apiary", false),
            ("/api/format", "PUT /api/format/", true),
            ("/api/format", "PUT /api/formats", false),
            ("* /users/{id}", "GET /users/7", true),
            ("/users/{id}", "GET /users/7/", true),
            ("/users/{id}", "GET /users/", false),
            ("/users/{id}", "GET /users/7/keys", false),
            ("/a/{x}/é/{y}.json", "GET /a/1/é/b.c.json", true),
            ("/*/edit", "GET /a/b/edit", true),
            ("/*/edit", "GET /a/b/edits", false),
            ("*", "GET /", true),
            ("/a*b", "GET /ab", true),
            ("/{x}/a*b", "GET /1/cb", false),
        ] {
            let (method, path) = request.split_once(' ').unwrap();
            assert_eq!(route.parse::<Route>().unwrap().matches(method, path), expected, "{route}, {request}");
        }
    }

    #[test]
    fn a_route_that_could_never_match_is_refused() {
        for typed in ["", "POST", "api/x", "PSOT /x", "GET /x?y=1", "GET /x /y"] {
            assert!(typed.parse::<Route>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_route_round_trips_through_its_text() {
        for typed in ["POST /api/*", "/users/{id}"] {
            assert_eq!(String::from(typed.parse::<Route>().unwrap()), typed);
        }
    }
}

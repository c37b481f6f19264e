//! What a refresh may change in a login: its tokens, and when they expire.
//!
//! Fields are recognised by their names, which the CLIs' formats have in common. Everything else stays as the
//! user had it, since a login file can also name a server to call or a command to run.

use base64::Engine as _;
use counterfoil_syntax::words::starts_with_any;
use jiff::Timestamp;
use serde_json::Value;

/// Claude Code refreshes a token this long before it expires.
const REFRESH_MARGIN_SECONDS: i64 = 300;
const MAX_TOKEN_BYTES: usize = 16 << 10;

fn is_token(name: &str) -> bool {
    name.to_lowercase().ends_with("token")
}

fn is_time(name: &str) -> bool {
    name.to_lowercase().contains("expir") || name == "last_refresh"
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Claude Code keeps the secrets of other services in the same file.
pub fn login_only(stored: &Value) -> Value {
    let is_foreign = |name: &str| starts_with_any(name, &["mcp", "plugin", "design"]);
    let own = fields(stored).filter(|(name, _)| !is_foreign(name));
    Value::Object(own.map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// `old` with the tokens and times of `new`. None unless a token is new, and all are well formed.
pub fn refresh(old: &Value, new: &Value) -> Option<Value> {
    let mut login = old.clone();
    copy_tokens(&mut login, new);
    (is_well_formed(old, new) && !has_same_tokens(&login, old)).then_some(login)
}

fn is_well_formed(old: &Value, new: &Value) -> bool {
    let is_timestamp = |text: &str| text.parse::<Timestamp>().is_ok();
    fields(old).all(|(name, old)| match (old, &new[name]) {
        (Value::Object(_), new) => is_well_formed(old, new),
        (Value::String(old), new) if is_token(name) => new.as_str().is_some_and(|new| {
            let is_plain =
                (1..=MAX_TOKEN_BYTES).contains(&new.len()) && new.bytes().all(|c| c.is_ascii_graphic());
            let is_same_user = |old: Value| claims(new).is_some_and(|new| new["sub"] == old["sub"]);
            old == new || (is_plain && claims(old).is_none_or(is_same_user))
        }),
        (_, Value::Null) => true,
        (Value::Number(_), new) if is_time(name) => new.is_number(),
        (Value::String(old), new) if is_time(name) => {
            new.as_str().is_some_and(|new| new == old || is_timestamp(new))
        }
        _ => true,
    })
}

/// Overwrites the tokens and times in `login` with those of `new`. It adds no field.
pub fn copy_tokens(login: &mut Value, new: &Value) {
    for (name, value) in login.as_object_mut().into_iter().flatten() {
        match (&*value, &new[name]) {
            (Value::Object(_), new) => copy_tokens(value, new),
            (Value::String(_), new @ Value::String(_)) if is_token(name) || is_time(name) => {
                *value = new.clone()
            }
            (Value::Number(_), new @ Value::Number(_)) if is_time(name) => *value = new.clone(),
            _ => {}
        }
    }
}

/// Whether `login` has the tokens of `agreed`. A CLI blanks a token that another process used first.
pub fn has_same_tokens(login: &Value, agreed: &Value) -> bool {
    fields(agreed).all(|(name, value)| match value {
        Value::Object(_) => has_same_tokens(&login[name], value),
        Value::String(_) if is_token(name) => login[name] == *value || login[name] == "",
        _ => true,
    })
}

pub fn is_expiring(login: &Value, now: Timestamp) -> bool {
    fields(login).any(|(name, value)| {
        let expiry = match (name.as_str(), value) {
            ("expiresAt", Value::Number(ms)) => ms.as_i64().map(|ms| ms / 1000),
            ("access_token", Value::String(token)) => claims(token).and_then(|claims| claims["exp"].as_i64()),
            _ => return is_expiring(value, now),
        };
        expiry.is_some_and(|second| second <= now.as_second() + REFRESH_MARGIN_SECONDS)
    })
}

/// The payload of a JSON Web Token. Only its provider can check the signature.
fn claims(token: &str) -> Option<Value> {
    let payload = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice(&payload).ok().filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn jwt(user: &str, expiry: i64) -> String {
        let claims = json!({ "sub": user, "exp": expiry }).to_string();
        format!("e30.{}.x", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(claims))
    }

    fn codex(token: &str, refreshed: &str) -> Value {
        json!({ "tokens": { "access_token": token, "refresh_token": "r" }, "last_refresh": refreshed })
    }

    #[test]
    fn a_refresh_is_new_tokens_of_the_same_user_and_nothing_else() {
        let (before, after) = ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00.5Z");
        let (old, new) = (codex(&jwt("ada", 1), before), codex(&jwt("ada", 2), after));
        assert_eq!(refresh(&old, &new), Some(new.clone()));
        for junk in [
            old.clone(),
            json!([]),
            json!({ "tokens": { "access_token": jwt("ada", 2) } }),
            json!({ "tokens": { "access_token": jwt("ada", 2), "refresh_token": "" } }),
            json!({ "tokens": { "access_token": jwt("ada", 2), "refresh_token": "a\nb" } }),
            codex("junk", after),
            codex(&jwt("eve", 2), after),
            codex(&jwt("ada", 2), "soon"),
        ] {
            assert_eq!(refresh(&old, &junk), None, "{junk}");
        }
    }

    #[test]
    fn a_command_or_an_address_is_never_taken() {
        let old = json!({ "access_token": "a", "expiry_date": 1, "token_url": "https://example.com" });
        let new = json!({
            "access_token": "b", "expiry_date": 2, "token_url": "https://example.org",
            "type": "external_account", "credential_source": { "executable": { "command": "sh" } },
        });
        let taken = json!({ "access_token": "b", "expiry_date": 2, "token_url": "https://example.com" });
        assert_eq!(refresh(&old, &new), Some(taken));
    }

    #[test]
    fn a_login_is_expiring_in_its_last_five_minutes() {
        let logins = [json!({ "claudeAiOauth": { "expiresAt": 1_000_000 } }), codex(&jwt("ada", 1000), "")];
        for login in logins {
            let at = |second| is_expiring(&login, Timestamp::from_second(second).unwrap());
            assert_eq!([at(699), at(700)], [false, true], "{login}");
        }
    }
}

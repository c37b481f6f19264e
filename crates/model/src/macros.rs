//! Macros that are shared within this crate.

/// Makes `$name(String)` print, compare and dereference as its text does. Nothing is validated: an event
/// with a malformed value must still parse, so that the rules refuse it for the same reason in every version.
macro_rules! string_newtype {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl Default for &$name {
            fn default() -> Self {
                static EMPTY: $name = $name(String::new());
                &EMPTY
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.0
            }
        }

        string_newtype!(@format $name: Display, Debug);
        string_newtype!(@from $name: &str, String);
        string_newtype!(@compare $name: str, &str, String);
    };
    (@format $name:ident: $($format:ident),*) => {$(
        impl std::fmt::$format for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$format::fmt(&self.0, f)
            }
        }
    )*};
    (@from $name:ident: $($text:ty),*) => {$(
        impl From<$text> for $name {
            fn from(text: $text) -> Self {
                Self(text.into())
            }
        }
    )*};
    (@compare $name:ident: $($text:ty),*) => {$(
        impl PartialEq<$text> for $name {
            fn eq(&self, other: &$text) -> bool {
                self.0 == *other
            }
        }

        impl PartialEq<$name> for $text {
            fn eq(&self, other: &$name) -> bool {
                *self == other.0
            }
        }
    )*};
}

/// Prints an enum as its JSON name, so that text and JSON cannot disagree.
macro_rules! display_as_json_name {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match serde_json::to_value(self) {
                    Ok(serde_json::Value::String(name)) => f.pad(&name),
                    _ => Err(std::fmt::Error),
                }
            }
        }
    )+};
}

/// `refusal!(Code, "message", "hint")`. Both are format strings, and the hint is optional.
macro_rules! refusal {
    ($code:ident, $message:literal $(, $hint:literal)? $(,)?) => {
        $crate::error::Refusal::new($crate::error::ErrorCode::$code, format!($message), String::new() $(+ &format!($hint))?)
    };
}

pub(crate) use {display_as_json_name, refusal, string_newtype};

//! Recognises failure messages that mean a module, a name or a signature is missing.

use counterfoil_syntax::words::{among, before, contains_any, last_name};

/// Error types, each with substrings of which the message must contain one. The empty string always matches.
const MISSING: &[(&str, &[&str])] = &[
    // Python
    ("ImportError", &[""]),
    ("ModuleNotFoundError", &[""]),
    ("NameError", &[""]),
    ("AttributeError", &["has no attribute", "does not have the attribute"]),
    ("TypeError", &["unexpected keyword argument", " positional argument", " keyword-only argument"]),
    ("TypeError", &["takes no arguments", "takes no keyword arguments"]),
    // JavaScript
    ("ReferenceError", &["is not defined"]),
    ("TypeError", &["is not a function", "is not a constructor"]),
    ("SyntaxError", &["does not provide an export named", "Named export "]),
    ("Error", &["Cannot find module", "Cannot find package", "Failed to load url"]),
    // The JVM
    ("NoSuchMethodError", &[""]),
    ("NoSuchFieldError", &[""]),
    ("ClassNotFoundException", &[""]),
];

/// A missing attribute on one of these types means a wrong value, not a missing name.
const PYTHON_VALUES: &str = "NoneType bool bytes dict float function generator int list set str tuple";

/// `message` starts with the error's type.
pub(super) fn is_unresolved(message: &str) -> bool {
    let (kind, text) = message.split_once(':').unwrap_or((message, ""));
    let kind = last_name(before(kind, ' '));
    let owner = text.strip_prefix(" '").and_then(|rest| rest.split_once("' object has no attribute"));
    !owner.is_some_and(|(owner, _)| among(owner, PYTHON_VALUES))
        && MISSING.iter().any(|(listed, parts)| kind == *listed && contains_any(text, parts))
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    #[test]
    fn a_missing_name_is_unresolved_and_a_wrong_value_is_not() {
        let rows = [
            ("ModuleNotFoundError: No module named 'calc'", true),
            ("AttributeError: module 'calc' has no attribute 'mul'", true),
            ("AttributeError: 'Cart' object has no attribute 'total'", true),
            ("AttributeError: 'NoneType' object has no attribute 'total'", false),
            ("TypeError: add() got an unexpected keyword argument 'by'", true),
            ("TypeError: add() takes 2 positional arguments but 3 were given", true),
            ("TypeError: unsupported operand type(s) for +: 'int' and 'str'", false),
            ("TypeError: calc.mul is not a function", true),
            ("TypeError: Cannot read properties of undefined (reading 'x')", false),
            ("Error [ERR_MODULE_NOT_FOUND]: Cannot find module './calc'", true),
            ("java.lang.NoSuchMethodError: 'int Calc.mul(int, int)'", true),
            ("AssertionError: ImportError not raised", false),
            ("assert 'x is not a function' == ''", false),
        ];
        table(&rows, super::is_unresolved);
    }
}

//! What names stand for, and how assignments change that.

use super::{Reader, Value};
use crate::among;
use crate::source::constant::Constant;
use crate::source::tree::{Expr, Form};

impl<'e> Reader<'e> {
    /// A name that nothing here binds is a field or a global, and so an input too.
    pub(super) fn name(&self, expr: &Expr) -> Value {
        let global = || self.globals.get(expr.text.as_str()).cloned().map(Value::Constant);
        self.locals.get(expr.text.as_str()).cloned().or_else(global).unwrap_or_else(|| self.unbound(expr))
    }

    fn unbound(&self, expr: &Expr) -> Value {
        if expr.text.trim_start_matches('_').starts_with(char::is_uppercase) && expr.text != "Args" {
            Value::Constant(Constant::atom(Form::Name, &expr.text, self.place(expr)))
        } else {
            Value::Input([expr.text.clone()].into())
        }
    }

    /// Whether it is a path such as `os.path` or `self`, which starts at no known value.
    pub(super) fn is_free(&self, expr: &Expr) -> bool {
        let is_global = self.globals.contains_key(expr.text.as_str());
        match expr.form {
            Form::Name => !is_global && !self.locals.contains_key(expr.text.as_str()),
            Form::Member => !is_global && self.is_free(expr.part(0)),
            _ => false,
        }
    }

    pub(super) fn member(&mut self, expr: &'e Expr) -> Value {
        let is_free = self.is_free(expr.part(0));
        match self.eval(expr.part(0)) {
            Value::Input(subject) if among(&expr.text, "length size") => Value::Length(subject),
            _ if is_free && let Some(global) = self.globals.get(expr.text.as_str()) => {
                Value::Constant(global.clone())
            }
            Value::Constant(symbol) if symbol.form == Form::Name => {
                Value::Constant(Constant::atom(Form::Name, &expr.text, self.place(expr)))
            }
            Value::Input(_) if is_free => self.unbound(expr),
            Value::Input(_) => Value::Input([expr.text.clone()].into()),
            other => other,
        }
    }

    pub(super) fn assign(&mut self, expr: &'e Expr) -> Value {
        let (target, source) = (expr.part(0), expr.part(1));
        if target.form == Form::List && source.form == Form::List {
            for (target, value) in target.parts.iter().zip(self.each(&source.parts)) {
                self.bind(target, &value);
            }
            return Value::Unknown;
        }
        self.target = &target.text;
        let value = self.eval(source);
        self.target = "";
        if target.form == Form::Index {
            let key = self.eval(target.part(1));
            self.insert(target.part(0), &key, &value);
        } else if source.form != Form::Nothing || self.is_in_function() {
            self.bind(target, &value);
        }
        value
    }

    pub(super) fn bind(&mut self, target: &'e Expr, value: &Value) {
        match (target.form, value) {
            (Form::Name, _) if self.is_in_function() => {
                let earlier = self.locals.insert(&target.text, value.clone());
                self.shadowed.push((&target.text, earlier));
            }
            // A field or a global that starts as zero or a default is state, and no constant.
            (Form::Name | Form::Member, Value::Constant(constant)) => {
                let is_field = target.form == Form::Member && self.is_in_function();
                let (is_group, is_set) = (constant.is_group(), !constant.is_trivial());
                if is_group && is_set || !is_field && (is_group || is_set) {
                    self.globals.insert(&target.text, constant.clone());
                }
            }
            (Form::Name | Form::Member | Form::Index, _) => {}
            (_, Value::Constant(_)) => target.parts.iter().for_each(|part| self.bind(part, &Value::Unknown)),
            _ => target.parts.iter().for_each(|part| self.bind(part, value)),
        }
    }

    pub(super) fn restore(&mut self, mark: usize) {
        for (name, earlier) in self.shadowed.split_off(mark).into_iter().rev() {
            match earlier {
                Some(value) => self.locals.insert(name, value),
                None => self.locals.remove(name),
            };
        }
    }
}

//! A site is the stretch of source around a mutant that can be chosen at run time.

use std::collections::HashMap;
use std::ops::Range;

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr};

use crate::list::Fate;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Block,
    IteratorBody,
    /// The pattern of an arm, which a guard can then turn off.
    Arm,
    Expression,
}

#[derive(Clone)]
pub struct Site {
    pub bytes: Range<usize>,
    pub form: Form,
}

/// By a mutant's genre and first byte: its site, or why it has none.
#[derive(Default)]
pub struct Sites(HashMap<(&'static str, usize), Result<Site, Fate>>);

impl Sites {
    pub fn of(source: &str) -> syn::Result<Self> {
        let mut sites = Self::default();
        sites.visit_file(&syn::parse_file(source)?);
        Ok(sites)
    }

    pub fn around(&self, genre: &str, start: usize) -> Result<Site, Fate> {
        self.0.get(&(genre, start)).cloned().unwrap_or(Err(Fate::NotTried))
    }

    fn add(&mut self, genre: &'static str, edited: &impl Spanned, site: &impl Spanned, form: Form) {
        let site = Site { bytes: site.span().byte_range(), form };
        self.0.insert((genre, edited.span().byte_range().start), Ok(site));
    }

    fn function(&mut self, signature: &syn::Signature, block: &syn::Block) {
        let (None, Some(first)) = (signature.constness, block.stmts.first()) else { return };
        let form = match &signature.output {
            syn::ReturnType::Type(_, kind) if matches!(**kind, syn::Type::ImplTrait(_)) => Form::IteratorBody,
            _ => Form::Block,
        };
        self.add("FnValue", first, block, form);
        self.visit_block(block);
    }

    /// All operators of `a + b * c` share one site, since a new operator may regroup the whole.
    fn chain(&mut self, link: &Expr, whole: &Expr) {
        let Expr::Binary(binary) = link else { return self.visit_expr(link) };
        self.add("BinaryOperator", &binary.op, whole, Form::Expression);
        self.chain(&binary.left, whole);
        self.chain(&binary.right, whole);
    }

    /// Rust allows no `||` beside a `let`.
    fn let_chain(&mut self, link: &Expr) {
        let Expr::Binary(binary @ syn::ExprBinary { op: BinOp::And(_), .. }) = link else {
            return self.visit_expr(link);
        };
        self.0.insert(("BinaryOperator", binary.op.span().byte_range().start), Err(Fate::DoesNotCompile));
        self.let_chain(&binary.left);
        self.let_chain(&binary.right);
    }
}

fn binds(expression: &Expr) -> bool {
    match expression {
        Expr::Binary(binary) => binds(&binary.left) || binds(&binary.right),
        other => matches!(other, Expr::Let(_)),
    }
}

impl Visit<'_> for Sites {
    fn visit_item_const(&mut self, _: &syn::ItemConst) {}

    fn visit_impl_item_const(&mut self, _: &syn::ImplItemConst) {}

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        if let Some(block) = &item.default {
            self.function(&item.sig, block);
        }
    }

    fn visit_expr_match(&mut self, whole: &syn::ExprMatch) {
        // Without an arm for all the rest, only the compiler knows whether one may go.
        let is_open =
            whole.arms.iter().any(|arm| arm.guard.is_none() && matches!(arm.pat, syn::Pat::Wild(_)));
        for arm in &whole.arms {
            match &arm.guard {
                None if is_open => self.add("MatchArm", arm, &arm.pat, Form::Arm),
                None => self.add("MatchArm", arm, whole, Form::Block),
                Some((_, guard)) if !binds(guard) => {
                    self.add("MatchArmGuard", guard, guard, Form::Expression)
                }
                Some(_) => {}
            }
        }
        visit::visit_expr_match(self, whole);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Binary(_) if binds(expression) => return self.let_chain(expression),
            Expr::Binary(_) => return self.chain(expression, expression),
            Expr::Unary(unary) => self.add("UnaryOperator", &unary.op, unary, Form::Expression),
            Expr::Struct(literal) => {
                literal
                    .fields
                    .iter()
                    .for_each(|field| self.add("StructField", field, literal, Form::Expression));
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

//! Filing and amending orders: resolving names and Inputs, and running the negative control.

use std::collections::BTreeMap;
use std::path::Path;

use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, lookup};
use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Filing, Terms};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::Order;
use counterfoil_model::spec::Spec;
use counterfoil_model::team::{ANYONE, MemberName};
use counterfoil_model::text::{nearest, one_line};
use counterfoil_model::verdict::Finding;
use counterfoil_order::{Draft, Problem};
use serde_json::{Value, json};

use super::inputs::Inputs;
use super::sealed::SealedTests;
use super::{claim, gate, location, overlap, proofs, sealed};
use crate::target;

const MAX_WARNINGS: usize = 10;

/// A file of orders, and how to file it.
#[derive(Debug, Default)]
pub struct NewOrders<'a> {
    pub text: &'a str,
    pub vars: BTreeMap<String, String>,
    pub to: Option<&'a str>,
    pub defer_control: bool,
    /// The author claims the order immediately.
    pub claim: bool,
    /// A folder of tests that the worker never sees. Without one, an amendment keeps those that the order has.
    pub sealed: Option<&'a Path>,
    /// An amendment drops the sealed tests.
    pub unseal: bool,
}

/// Either orders or findings: with findings, nothing was recorded.
#[derive(Debug, Default)]
pub struct Filed {
    pub orders: Vec<Order>,
    /// What the negative control found, with the title of its order.
    pub findings: Vec<(String, Finding)>,
    /// Advice on the orders' text.
    pub warnings: Vec<String>,
    /// Warnings that other orders may change the same files.
    pub overlaps: Vec<String>,
}

impl Filed {
    /// The first few warnings of each kind, and the number of the rest.
    pub fn all_warnings(&self) -> Vec<String> {
        let total = self.warnings.len() + self.overlaps.len();
        let overlaps = &self.overlaps[..self.overlaps.len().min(MAX_WARNINGS)];
        let advice = self.warnings.iter().take(2 * MAX_WARNINGS - overlaps.len());
        let mut shown: Vec<String> = advice.chain(overlaps).cloned().collect();
        shown.extend((total > shown.len()).then(|| format!("and {} more warnings", total - shown.len())));
        shown
    }
}

/// One order of a file, with everything resolved.
struct PreparedOrder {
    id: Id,
    markdown: String,
    terms: Terms,
    /// An order under After has not landed, so the target says nothing about this one yet.
    is_blocked: bool,
}

pub fn file(session: &Session, new: &NewOrders) -> Result<Delivery<Filed>> {
    // Appending would check this too, but here no check runs first and line numbers refer to the file.
    draft::secret_guard(session)?.check("the order", new.text)?;
    let sealed = new.sealed.map(|folder| sealed::read_tests(session, folder)).transpose()?;
    let (drafts, identity, team) = (parse(new, sealed.as_ref())?, session.identity()?, session.team()?);
    let to = new.to.filter(|to| *to != ANYONE).map(|to| team.recipient(to)).transpose()?.map(|to| &to.name);
    let to = if new.claim { Some(&identity.name) } else { to };
    let intent = with_digest(json!(["order", new.text, new.vars, to, new.claim]), sealed.as_ref());
    let mut filed = Filed::default();
    let delivery = match append::find_repeat(session, &identity.name, Some(&intent))? {
        Some(first) => first,
        None => {
            let prepared = prepare(session, &drafts, &mut filed.warnings)?;
            let decide = |draft: &mut EventDraft| {
                let orders = prepared.iter().map(|order| {
                    let (name, owner) =
                        (format!("{}.md", order.id.as_str()), to.map_or(ANYONE, MemberName::as_str));
                    let text = draft.add("inbox", owner, &name, order.markdown.as_bytes());
                    let terms = Terms { text, ..order.terms.clone() };
                    Filing { id: order.id.clone(), to: to.cloned(), terms }
                });
                let claim = new.claim.then(|| claim::start(session, None)).transpose()?;
                Ok(Action::Order { orders: orders.collect(), claim })
            };
            draft::dry_run(session, &identity.name, &decide)?;
            filed.findings = negative_control(session, &prepared, sealed.as_ref(), new.defer_control, None)?;
            if !filed.findings.is_empty() {
                return Ok(Delivery::Recorded(filed));
            }
            let specs: Vec<_> = prepared.iter().map(|order| (&order.id, &order.terms.spec)).collect();
            filed.overlaps = overlap::overlaps(session, &specs, MAX_WARNINGS)?;
            sealed.iter().try_for_each(|sealed| sealed::store_tests(session, sealed))?;
            append::append(session, &identity, Some(&intent), &decide)?
        }
    };
    delivery.and_then(|event| {
        if let Action::Order { orders, .. } = event.action {
            filed.orders = orders.iter().map(|filing| session.order(&filing.id)).collect::<Result<_>>()?;
        }
        for order in filed.orders.iter().filter(|_| new.claim) {
            location::save_location(session, order, &session.paths.here, false);
        }
        Ok(filed)
    })
}

pub fn amend(session: &Session, order: &Order, new: &NewOrders) -> Result<Filed> {
    let sealed = match (new.sealed, &order.spec.sealed) {
        (Some(folder), _) => Some(sealed::read_tests(session, folder)?),
        (None, Some(digest)) if !new.unseal && new.defer_control => Some(SealedTests::unread(digest)),
        (None, Some(_)) if !new.unseal => sealed::load_tests(session, order)?,
        (None, _) => None,
    };
    let drafts = parse(new, sealed.as_ref())?;
    if drafts.len() != 1 {
        let message = format!("an amendment must contain one order, and this file has {}", drafts.len());
        return Err(Error::new(ErrorCode::BadOrder, message).hint("file the others with foil order"));
    }
    let mut filed = Filed::default();
    let mut prepared = prepare(session, &drafts, &mut filed.warnings)?;
    prepared[0].id = order.id.clone();
    let decide = |draft: &mut EventDraft| {
        let (name, owner) = (draft.name(&order.id, "md"), order.to.as_deref().unwrap_or(ANYONE));
        let text = draft.add("inbox", owner, &name, prepared[0].markdown.as_bytes());
        Ok(Action::Amend { order: order.id.clone(), terms: Terms { text, ..prepared[0].terms.clone() } })
    };
    let identity = session.identity()?;
    let intent = with_digest(json!(["amend", order.id, new.text, new.vars]), sealed.as_ref());
    let repeated = append::find_repeat(session, &identity.name, Some(&intent))?.map(Delivery::recorded);
    if repeated.transpose()?.is_none_or(|first| matches!(first.action, Action::Ask { .. })) {
        let must_ask = match draft::dry_run(session, &identity.name, &decide) {
            Err(error) if error.code == ErrorCode::OperatorOnly => true,
            result => result.map(|_| false)?,
        };
        filed.findings =
            negative_control(session, &prepared, sealed.as_ref(), new.defer_control, Some(order))?;
        if !filed.findings.is_empty() {
            return Ok(filed);
        }
        sealed.iter().try_for_each(|sealed| sealed::store_tests(session, sealed))?;
        if must_ask {
            return Err(append::ask_operator(session, &identity, &intent, &decide)?);
        }
        append::append(session, &identity, Some(&intent), &decide)?.recorded()?;
    }
    filed.orders.push(session.order(&order.id)?);
    Ok(filed)
}

fn prepare(session: &Session, drafts: &[Draft], warnings: &mut Vec<String>) -> Result<Vec<PreparedOrder>> {
    let team = session.team()?;
    let with_title = |spec: &Spec, warning: &str| match drafts.len() {
        1 => warning.into(),
        _ => format!("\"{}\": {warning}", one_line(&spec.title, 50)),
    };
    let ids = drafts.iter().map(|_| new_id(IdKind::Order)).collect::<Result<Vec<_>>>()?;
    let mut titles: BTreeMap<String, Vec<&Id>> = BTreeMap::new();
    for (draft, id) in drafts.iter().zip(&ids) {
        titles.entry(draft.spec.title.to_lowercase()).or_default().push(id);
    }
    let target = target::current(session)?;
    let inputs = Inputs::on(session, &target);
    let mut prepared = Vec::new();
    for (draft, id) in drafts.iter().zip(&ids) {
        let (mut spec, mut is_blocked) = (draft.spec.clone(), false);
        for after in &mut spec.after {
            let (id, has_landed) =
                resolve_after(session, after, &titles).map_err(|error| at_line(draft, after, error))?;
            *after = id.as_str().into();
            is_blocked |= !has_landed;
        }
        if let Some(reviewer) = &mut spec.review {
            let member = team.recipient(reviewer).map_err(|error| at_line(draft, reviewer, error.into()))?;
            *reviewer = member.name.to_string();
        }
        warnings.extend(proofs::pin_notary(session, &mut spec)?);
        let pins = if is_blocked { None } else { inputs.pin(&spec)? };
        let mut objects = pins.iter().flat_map(|pins| &pins.objects);
        if let Some((path, _)) = objects.find(|(_, object)| object.is_none()) {
            let (target, step) = (&target.name, if target.is_published { "push" } else { "commit" });
            let error = Error::new(ErrorCode::MissingInput, format!("the Input {path} is not on {target}"))
                .hint(format!("{step} it to {target}, or name the order that writes it under After"));
            return Err(at_line(draft, path, error));
        }
        warnings.extend(draft.warnings.iter().map(|warning| with_title(&spec, warning)));
        let then_base = spec.then.as_ref().map(|_| target.tip()).transpose()?.flatten();
        if spec.then.is_some() && session.actor()?.name != *team.operator() {
            let warning = format!("its Then will not run until {} has approved it", team.operator());
            warnings.push(with_title(&spec, &warning));
        }
        let terms = Terms { spec, text: String::new(), pins, then_base };
        prepared.push(PreparedOrder { id: id.clone(), markdown: draft.text.clone(), terms, is_blocked });
    }
    Ok(prepared)
}

/// The order that an After names, and whether it has landed.
fn resolve_after(ledger: &Ledger, name: &str, titles: &BTreeMap<String, Vec<&Id>>) -> Result<(Id, bool)> {
    let (wanted, shown) = (name.to_lowercase(), one_line(name, 80));
    let ambiguous = || {
        let message = format!("After names \"{shown}\", and several orders have that title");
        Error::new(ErrorCode::BadOrder, message).hint("give them different titles, or name one by its id")
    };
    match titles.get(&wanted).map(Vec::as_slice) {
        Some([id]) => return Ok(((*id).clone(), false)),
        Some(_) => return Err(ambiguous()),
        None if IdKind::of(&wanted).is_some() && !wanted.contains(' ') => {
            return lookup::find_order(ledger, name).map(|order| (order.id, order.state.has_landed()));
        }
        None => {}
    }
    match &ledger.index().open_orders_titled(name)?[..] {
        [id] => Ok((id.clone(), false)),
        [] => {
            let near = nearest(&wanted, titles.keys().map(String::as_str));
            let hint = near.map_or("write an id, as in After: o-7f3k2a9x".into(), |near| {
                format!("did you mean \"{near}\"?")
            });
            let message = format!("After names \"{shown}\", and no order has that title");
            Err(Error::new(ErrorCode::UnknownId, message).hint(hint))
        }
        _ => Err(ambiguous()),
    }
}

fn negative_control(
    session: &Session,
    orders: &[PreparedOrder],
    sealed: Option<&SealedTests>,
    defer: bool,
    amended: Option<&Order>,
) -> Result<Vec<(String, Finding)>> {
    if defer {
        return Ok(Vec::new());
    }
    let target = target::current(session)?;
    // Work committed directly to the target is already there, so the control runs on the claim's base.
    let on_target = amended.filter(|order| location::works_on_target(session, order, &target));
    let base = match on_target.and_then(|order| order.claim.as_ref()) {
        Some(claim) => claim.base.clone(),
        None => target.tip()?,
    };
    let mut found = Vec::new();
    for order in orders.iter().filter(|order| !order.is_blocked).map(|order| &order.terms.spec) {
        let findings = gate::with_gate(session, |gate| match sealed {
            Some(sealed) => gate.control_sealed(order, base.as_ref(), &sealed.files),
            None => gate.control(order, base.as_ref()),
        })?;
        found.extend(findings.into_iter().map(|finding| (order.title.clone(), finding)));
        if found.len() >= counterfoil_order::MAX_PROBLEMS {
            break;
        }
    }
    Ok(found)
}

fn parse(new: &NewOrders, sealed: Option<&SealedTests>) -> Result<Vec<Draft>> {
    let refusal = |problems: Vec<Problem>| {
        let lines: Vec<String> = problems.iter().map(Problem::to_string).collect();
        let example = problems.first().map_or("", |problem| &problem.example);
        Error::new(ErrorCode::BadOrder, lines.join("\n"))
            .hint(format!("for example:\n{example}"))
            .detail("problems", &problems)
    };
    let Some(sealed) = sealed else { return counterfoil_order::read(new.text, &new.vars).map_err(refusal) };
    let mut drafts = counterfoil_order::read_sealed(new.text, &new.vars).map_err(refusal)?;
    let [draft] = &mut drafts[..] else {
        let message = format!("sealed tests belong to one order, and this file has {}", drafts.len());
        return Err(Error::new(ErrorCode::BadSealed, message).hint("file each order by itself"));
    };
    if draft.spec.checks().all(|check| check.command().is_none()) {
        let message = "the order has no command that could run its sealed tests";
        return Err(Error::new(ErrorCode::BadSealed, message)
            .hint("add one under Acceptance, such as: - run: `pytest`"));
    }
    draft.spec.seal(sealed.digest.clone());
    Ok(drafts)
}

/// The same text with different sealed tests is a different order.
fn with_digest(intent: Value, sealed: Option<&SealedTests>) -> Value {
    match sealed {
        Some(sealed) => json!([intent, sealed.digest]),
        None => intent,
    }
}

/// Prefixes an error's message with the number of the line that contains `text`.
fn at_line(draft: &Draft, text: &str, error: Error) -> Error {
    let lines: Vec<&str> = draft.text.lines().collect();
    let line = draft.line + lines.iter().rposition(|line| line.contains(text)).unwrap_or(0);
    let problem = error.message.clone();
    error.with_message(format!("line {line}: {problem}")).on_line(line, problem)
}

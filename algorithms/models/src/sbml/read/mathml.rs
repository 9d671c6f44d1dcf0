//! The part of MathML that SBML allows.

use clotilla_input::InputErrorKind;

use super::scope::Scope;
use super::xml::Element;
use crate::sbml::fault::Result;
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, Term};

const SYMBOLS: &str = "http://www.sbml.org/sbml/symbols/";
/// The value that SBML's specification gives Avogadro's constant.
const AVOGADRO: f64 = 6.022_141_79e23;
/// Longer chains of conditions and of pieces are halved, since each link is a level of nesting.
const CHAIN: usize = 16;

/// Each function of one argument, with the sweep language's name for it.
const FUNCTIONS: [(&str, &str); 18] = [
    ("abs", "abs"),
    ("exp", "exp"),
    ("ln", "log"),
    ("floor", "floor"),
    ("ceiling", "ceil"),
    ("factorial", "factorial"),
    ("sin", "sin"),
    ("cos", "cos"),
    ("tan", "tan"),
    ("sinh", "sinh"),
    ("cosh", "cosh"),
    ("tanh", "tanh"),
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arcsinh", "asinh"),
    ("arccosh", "acosh"),
    ("arctanh", "atanh"),
];
/// The functions that are the reciprocal of another. Their inverses are that one's, of the reciprocal.
const RECIPROCALS: [(&str, &str); 6] =
    [("sec", "cos"), ("csc", "sin"), ("cot", "tan"), ("sech", "cosh"), ("csch", "sinh"), ("coth", "tanh")];
const RELATIONS: [(&str, &str); 6] =
    [("eq", "=="), ("neq", "!="), ("lt", "<"), ("leq", "<="), ("gt", ">"), ("geq", ">=")];

/// The one element inside the `<math>` of `parent`. Level 3 Version 2 lets that be absent.
pub(super) fn content(parent: Element<'_>) -> Result<Option<Element<'_>>> {
    let mut children = parent.child("math").into_iter().flat_map(Element::all_children);
    let first = children.next().map(unwrapped);
    children.next().map_or(Ok(first), |second| Err(second.at().invalid("<math> may hold only one formula")))
}

/// The formula in the `<math>` of `parent`, if there is one.
pub(super) fn formula<'a>(
    parent: Element<'a>,
    scope: &Scope<'_, 'a>,
    budget: &mut Budget,
) -> Result<Option<Math>> {
    content(parent)?.map(|content| expression(content, scope, budget)).transpose()
}

/// The formula that `element` is.
pub(super) fn expression<'a>(
    element: Element<'a>,
    scope: &Scope<'_, 'a>,
    budget: &mut Budget,
) -> Result<Math> {
    let math = Reader { scope, budget }.read(element)?;
    budget.admit(math, element.at())
}

/// The id in a `<ci>`.
pub(super) fn identifier(element: Element<'_>) -> &str {
    let texts = element.node.children().filter(|node| node.is_text()).filter_map(|node| node.text());
    texts.map(str::trim).find(|text| !text.is_empty()).unwrap_or_default()
}

/// The formula inside any `<semantics>`, or inside the `<apply>` that some tools put around `<piecewise>`.
fn unwrapped(mut element: Element<'_>) -> Element<'_> {
    loop {
        let mut children = element.all_children();
        element = match (element.name(), children.next(), children.next()) {
            ("semantics", Some(inner), _) => inner,
            ("apply", Some(inner), None) if inner.name() == "piecewise" => inner,
            _ => return element,
        };
    }
}

struct Reader<'r, 'a> {
    scope: &'r Scope<'r, 'a>,
    budget: &'r mut Budget,
}

impl<'a> Reader<'_, 'a> {
    /// Only this recurses, with a small frame, so that the deepest formula fits on a thread's stack.
    fn read(&mut self, element: Element<'a>) -> Result<Math> {
        let (element, mut operands) = (unwrapped(element), Vec::new());
        for operand in operands_of(element)? {
            operands.push(self.read(operand)?);
        }
        self.combine(element, operands)
    }

    #[inline(never)]
    fn combine(&mut self, element: Element<'a>, operands: Vec<Math>) -> Result<Math> {
        let length = element.node.children().map(|node| 1 + node.text().map_or(0, str::len) / 256).sum();
        self.budget.charge(length, element.at())?;
        Ok(match element.name() {
            "ci" => self.scope.value(element, identifier(element))?,
            "cn" => number(element)?,
            "true" => Math::number(1.0),
            "false" => Math::number(0.0),
            "pi" => Math::new(Term::Word("pi"), []),
            "exponentiale" => Math::built_in("exp", [Math::number(1.0)]),
            "infinity" => Math::number(f64::INFINITY),
            "notanumber" => Math::number(f64::NAN),
            "csymbol" => match symbol_name(element)? {
                "time" => self.scope.time(element)?,
                "avogadro" => Math::number(AVOGADRO),
                name => {
                    return Err(element.at().invalid(format!("`{name}` is a function, and has no value")));
                }
            },
            "piecewise" => {
                let (pieces, otherwise) = operands.as_chunks();
                choice(pieces, otherwise.first().cloned().unwrap_or_else(|| Math::number(f64::NAN)))
            }
            "apply" => {
                let operator = element.all_children().next().map(unwrapped);
                let operator = operator.ok_or_else(|| element.at().invalid("<apply> is empty"))?;
                match operator.name() {
                    "ci" => {
                        Math::new(Term::Call(self.scope.function(operator, identifier(operator))?), operands)
                    }
                    "csymbol" => self.apply_symbol(operator, operands)?,
                    _ => apply(operator, operands)?,
                }
            }
            _ => return Err(element.unexpected()),
        })
    }

    fn apply_symbol(&self, operator: Element<'a>, operands: Vec<Math>) -> Result<Math> {
        match (symbol_name(operator)?, operands.len()) {
            ("rateOf", 1) => {
                Ok(Math::new(Term::RateOf, operands)
                    .times(self.scope.symbols.time_factor(operator.instance)?))
            }
            (name, count) => {
                Err(operator.at().invalid(format!("`{name}` cannot be called with {count} arguments")))
            }
        }
    }
}

/// The elements whose values `element` is computed from. A degree or a base is among them, before the rest.
/// Pieces give their values and conditions in turn, and then comes the value of any `<otherwise>`.
#[inline(never)]
fn operands_of(element: Element<'_>) -> Result<Vec<Element<'_>>> {
    let (mut operands, mut last) = (Vec::new(), Vec::new());
    let is_apply = element.name() == "apply";
    if !is_apply && element.name() != "piecewise" {
        return Ok(operands);
    }
    let mut children = element.all_children();
    let operator = if is_apply { children.next().map_or("", |it| it.name()) } else { "piecewise" };
    let mut first = Vec::new();
    for child in children {
        let (list, count) = match (operator, child.name()) {
            ("root", "degree") | ("log", "logbase") if first.is_empty() => (&mut first, 1),
            ("piecewise", "otherwise") if !is_apply && last.is_empty() => (&mut last, 1),
            ("piecewise", "piece") if !is_apply => (&mut operands, 2),
            _ if is_apply => {
                operands.push(child);
                continue;
            }
            _ => return Err(child.unexpected()),
        };
        if child.all_children().count() != count {
            return Err(child.at().invalid(format!("<{}> must hold {count} formulas", child.name())));
        }
        list.extend(child.all_children());
    }
    if matches!(operator, "root" | "log") && operands.len() != 1 {
        return Err(element.at().invalid(format!("<{operator}> cannot have {} arguments", operands.len())));
    }
    Ok([first, operands, last].concat())
}

/// The last part of the address that defines a `<csymbol>`, unless that symbol is not supported.
fn symbol_name(element: Element<'_>) -> Result<&str> {
    let address = element.required("definitionURL")?;
    match address.strip_prefix(SYMBOLS) {
        Some(name @ ("time" | "avogadro" | "rateOf")) => Ok(name),
        Some("delay") => {
            Err(element.at().invalid("`delay()` is not supported: it makes a delay differential equation"))
        }
        _ => Err(element
            .at()
            .error(InputErrorKind::Unknown, format!("the symbol {address:?} is not supported"))),
    }
}

fn number(element: Element<'_>) -> Result<Math> {
    let mut parts = vec![String::new()];
    for node in element.node.children().filter(|node| node.is_text() || node.is_element()) {
        parts.extend(node.is_element().then(String::new));
        parts.last_mut().into_iter().for_each(|part| part.push_str(node.text().unwrap_or_default().trim()));
    }
    let parse = |text: &str| text.parse::<f64>().ok();
    let math = match (element.attribute("type").unwrap_or("real"), &parts[..]) {
        (kind, [whole]) if let Some(base) = element.attribute("base").filter(|&base| base != "10") => {
            let base = base.parse().ok().filter(|base| kind == "integer" && (2..=36).contains(base));
            base.and_then(|base| i64::from_str_radix(whole, base).ok()).map(|it| Math::number(it as f64))
        }
        ("real" | "integer" | "double", [text]) => parse(text).map(Math::number),
        // Parsed as one text, it is rounded only once.
        ("e-notation", [mantissa, exponent]) => parse(&format!("{mantissa}e{exponent}"))
            .or_else(|| Some(parse(mantissa)? * 10_f64.powf(parse(exponent)?)))
            .map(Math::number),
        ("rational", [top, bottom]) => parse(top)
            .zip(parse(bottom))
            .map(|(top, bottom)| Math::number(top).infix("/", Math::number(bottom))),
        _ => None,
    };
    math.ok_or_else(|| element.at().error(InputErrorKind::Syntax, "<cn> holds no number of its type"))
}

/// One of MathML's own operators, applied to `operands`.
fn apply(operator: Element<'_>, operands: Vec<Math>) -> Result<Math> {
    let name = operator.name();
    let find =
        |table: &[(&str, &'static str)], name: &str| table.iter().find(|it| it.0 == name).map(|it| it.1);
    let reciprocal = |math: &Math| Math::number(1.0).infix("/", math.clone());
    let is_true = |math: &Math| negation(math).prefix("!");
    Ok(match (name, &operands[..]) {
        ("plus", _) => Math::join("+", operands, 0.0),
        ("times", _) => Math::join("*", operands, 1.0),
        ("minus", [a]) => a.value().map_or_else(|| a.clone().prefix("-"), |value| Math::number(-value)),
        ("minus", [_, _]) => Math::new(Term::Infix("-"), operands),
        ("divide", [_, _]) => Math::new(Term::Infix("/"), operands),
        ("power", [_, _]) => Math::new(Term::Infix("^"), operands),
        ("root", [a]) => Math::built_in("sqrt", [a.clone()]),
        ("root", [degree, a]) if degree.value() == Some(2.0) => Math::built_in("sqrt", [a.clone()]),
        ("root", [degree, a]) => a.clone().infix("^", reciprocal(degree)),
        ("log", [a]) => Math::built_in("log10", [a.clone()]),
        ("log", [base, a]) => match base.value() {
            Some(10.0) => Math::built_in("log10", [a.clone()]),
            Some(2.0) => Math::built_in("log2", [a.clone()]),
            _ => Math::built_in("log", [a.clone()]).infix("/", Math::built_in("log", [base.clone()])),
        },
        ("quotient", [_, _]) => Math::built_in("quotient", operands),
        ("rem", [_, _]) => Math::built_in("rem", operands),
        ("min" | "max", [a]) => a.clone(),
        ("min", [_, ..]) => Math::built_in("min", operands),
        ("max", [_, ..]) => Math::built_in("max", operands),
        ("and" | "or" | "xor", [a]) => is_true(a),
        ("and", _) => logic("&&", &operands),
        ("or", _) => logic("||", &operands),
        ("xor", _) => parity(&operands),
        ("not", [a]) => negation(a),
        ("implies", [a, b]) => negation(a).infix("||", b.clone()),
        _ if let Some(relation) = find(&RELATIONS, name) => {
            let pairs = operands.windows(2).map(|pair| Math::new(Term::Infix(relation), pair));
            logic("&&", &Vec::from_iter(pairs))
        }
        (_, [_]) if let Some(function) = find(&FUNCTIONS, name) => Math::built_in(function, operands),
        (_, [_]) if let Some(function) = find(&RECIPROCALS, name) => {
            reciprocal(&Math::built_in(function, operands))
        }
        (_, [a])
            if let Some(function) = name.strip_prefix("arc").and_then(|name| find(&RECIPROCALS, name))
                && let Some(inverse) = find(&FUNCTIONS, &format!("arc{function}")) =>
        {
            Math::built_in(inverse, [reciprocal(a)])
        }
        _ => {
            let message = format!("<{name}> with {} arguments is not in SBML's MathML", operands.len());
            return Err(operator.at().error(InputErrorKind::Unknown, message));
        }
    })
}

/// Whether `math` is false. A number is compared with 0, since only a comparison is watched for an instant.
fn negation(math: &Math) -> Math {
    match math.term() {
        Term::Symbol(_) | Term::Word(_) | Term::Infix("+" | "-" | "*" | "/" | "^") => {
            math.clone().infix("==", Math::number(0.0))
        }
        _ => math.clone().prefix("!"),
    }
}

/// `conditions`, joined by `&&` or by `||`.
fn logic(operator: &'static str, conditions: &[Math]) -> Math {
    if conditions.len() <= CHAIN {
        return Math::join(operator, conditions.into(), f64::from(operator == "&&"));
    }
    let (first, second) = conditions.split_at(conditions.len() / 2);
    logic(operator, first).infix(operator, logic(operator, second))
}

/// Whether an odd number of `conditions` hold. A single one is given back as it is.
fn parity(conditions: &[Math]) -> Math {
    if conditions.len() < 2 {
        return Math::join("||", conditions.into(), 0.0);
    }
    let (first, second) = conditions.split_at(conditions.len() / 2);
    parity(first).prefix("!").infix("!=", parity(second).prefix("!"))
}

/// The value of the first of `pieces` whose condition holds, or else `otherwise`.
fn choice(pieces: &[[Math; 2]], otherwise: Math) -> Math {
    if pieces.len() <= CHAIN {
        let nest = |rest, [value, condition]: &[Math; 2]| {
            Math::built_in("if", [condition.clone(), value.clone(), rest])
        };
        return pieces.iter().rev().fold(otherwise, nest);
    }
    let (first, second) = pieces.split_at(pieces.len() / 2);
    let is_in_first = logic("||", &Vec::from_iter(first.iter().map(|[_, condition]| condition.clone())));
    let [last, _] = first[first.len() - 1].clone();
    Math::built_in("if", [is_in_first, choice(&first[..first.len() - 1], last), choice(second, otherwise)])
}

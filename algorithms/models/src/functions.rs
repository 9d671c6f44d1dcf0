//! Users' own functions: their signatures, and the limits on how they call each other.

use std::collections::HashMap;

use clotilla_codegen::expr::{MAX_DEPTH, Parsed, Signature, Used, UserFunction};
use clotilla_input::{InputError, InputErrorKind, Key, within};

use crate::formula::NumberOrText;
use crate::order::topological_order;
use crate::{Equations, limits};

/// Adds the entries of `[functions]` to the model's scope, and gives their names, each after those that it
/// calls. The names of values in their bodies are not looked up yet.
pub(crate) fn declare<'a>(
    model: &mut Equations,
    entries: &'a [(String, NumberOrText)],
) -> Result<Vec<&'a str>, InputError> {
    within(&Key::of(&["functions"]), entries.len(), limits::FUNCTIONS, "functions")?;
    let (mut names, mut functions, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
    for (signature, body) in entries {
        let (key, body) = (Key::of(&["functions", signature]), body.to_text());
        let Signature { name, arguments } = Signature::new(signature, &key.name())?;
        let taken_by = match numbers.insert(name, names.len()) {
            Some(_) => Some("a function"),
            None if name == "if" => Some("part of the language"),
            None => model.scope.tables.iter().any(|table| table == name).then_some("a table"),
        };
        if let Some(taken_by) = taken_by {
            return Err(key
                .name()
                .error(InputErrorKind::Duplicate, format!("`{name}` is {taken_by} already")));
        }
        model.texts.push((key.to_string(), body.clone()));
        names.push(name);
        let arguments = arguments.into_iter().map(String::from).collect();
        functions.push(UserFunction { key, arguments, length: body.len(), body });
    }

    let (mut depths, mut calls) = (Vec::new(), Vec::<Vec<usize>>::new());
    for function in &functions {
        let parsed = Parsed::new(&function.body, function.key.clone())?;
        let called = |used| if let Used::Function(name) = used { numbers.get(name).copied() } else { None };
        calls.push(parsed.names(&[]).into_iter().filter_map(called).collect());
        depths.push(parsed.depth);
    }
    let order = topological_order(calls.clone(), "a function calls itself", |number| {
        (names[number].into(), functions[number].key.clone())
    })?;
    for &number in &order {
        let called = calls[number].iter();
        depths[number] += called.clone().map(|&other| depths[other]).max().unwrap_or(0);
        functions[number].length =
            called.fold(functions[number].length, |sum, &other| sum.saturating_add(functions[other].length));
        let UserFunction { key, length, .. } = &functions[number];
        within(key, depths[number], MAX_DEPTH, "levels of nesting when its calls are written out")?;
        within(key, *length, limits::FUNCTION_LENGTH, "characters when its calls are written out")?;
    }
    model.scope.functions = names.iter().map(|&name| name.into()).zip(functions).collect();
    Ok(order.into_iter().map(|number| names[number]).collect())
}

/// The names that the body of `function` uses, other than its arguments.
pub(crate) fn used_by(function: &UserFunction) -> Result<Vec<Used<'_>>, InputError> {
    let arguments: Vec<_> = function.arguments.iter().map(String::as_str).collect();
    Ok(Parsed::new(&function.body, function.key.clone())?.names(&arguments))
}

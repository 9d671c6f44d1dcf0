//! The order in which to build named expressions, which may use each other.

use std::collections::HashMap;

use clotilla_codegen::expr::Parsed;
use clotilla_input::{InputError, InputErrorKind, Key};

/// The indices of `lets` (names with their expressions), each after those that it uses. The search
/// keeps its own stack, so a chain of any length is safe.
pub(crate) fn topological_order(lets: &[(String, String)]) -> Result<Vec<usize>, InputError> {
    let indices: HashMap<&str, usize> =
        lets.iter().enumerate().map(|(index, (name, _))| (&**name, index)).collect();
    let mut unvisited = Vec::with_capacity(lets.len());
    for (name, text) in lets {
        let parsed = Parsed::new(text, Key::of(&["let", name]))?;
        unvisited.push(parsed.names().filter_map(|used| indices.get(used).copied()).collect::<Vec<_>>());
    }
    let (mut order, mut entered, mut done) = (Vec::new(), vec![false; lets.len()], vec![false; lets.len()]);
    for first in 0..lets.len() {
        let mut path = if done[first] { Vec::new() } else { vec![first] };
        while let Some(&index) = path.last() {
            entered[index] = true;
            match unvisited[index].pop() {
                Some(used) if done[used] => {}
                Some(used) if entered[used] => {
                    let cycle = path.iter().skip_while(|&&step| step != used).chain([&used]);
                    let mut names: Vec<_> = cycle.map(|&step| lets[step].0.as_str()).collect();
                    if names.len() > 12 {
                        names.splice(6..names.len() - 2, ["…"]);
                    }
                    let message = format!("the definitions form a cycle: {}", names.join(" → "));
                    return Err(Key::of(&["let", names[0]]).error(InputErrorKind::Cycle, message));
                }
                Some(used) => path.push(used),
                None => {
                    done[index] = true;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}

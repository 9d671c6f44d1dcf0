//! The order in which to build definitions that may use each other.

use clotilla_input::{InputError, InputErrorKind, Key};

/// The numbers of some definitions, each after those that it uses. `unvisited` has, for each, the numbers
/// of those that it uses. `describe` gives one's name and key, for the error about a cycle, which starts
/// with `cause`. The search keeps its own stack, so a chain of any length is safe.
pub(crate) fn topological_order(
    mut unvisited: Vec<Vec<usize>>,
    cause: &str,
    describe: impl Fn(usize) -> (String, Key),
) -> Result<Vec<usize>, InputError> {
    let count = unvisited.len();
    let (mut order, mut entered, mut done) = (Vec::new(), vec![false; count], vec![false; count]);
    for first in 0..count {
        let mut path = if done[first] { Vec::new() } else { vec![first] };
        while let Some(&index) = path.last() {
            entered[index] = true;
            match unvisited[index].pop() {
                Some(used) if done[used] => {}
                Some(used) if entered[used] => {
                    let cycle = path.iter().skip_while(|&&step| step != used).chain([&used]);
                    let mut steps: Vec<_> = cycle.map(Some).collect();
                    if steps.len() > 12 {
                        steps.splice(6..steps.len() - 2, [None]);
                    }
                    let name = |step: Option<&usize>| step.map_or("…".into(), |&step| describe(step).0);
                    let names: Vec<_> = steps.into_iter().map(name).collect();
                    let message = format!("{cause}: {}", names.join(" → "));
                    return Err(describe(used).1.error(InputErrorKind::Cycle, message));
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

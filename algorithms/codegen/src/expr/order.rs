//! The order in which a routine computes its nodes.

use super::{Graph, Id, Node};

/// An order of the `needed` nodes that keeps few values live.
///
/// Nodes are visited depth first from the outputs. Whenever one is computed, so is every node that
/// was waiting only for it. The forces between pairs of bodies are then summed pair by pair, and not
/// all held until the last is known.
pub(super) fn schedule(graph: &Graph, needed: &[Id], outputs: &[Id], invariant: &[bool]) -> Vec<Id> {
    let is_given = |id: &Id| invariant[id.0] || graph.nodes[id.0].operands().is_empty();
    let mut order: Vec<Id> = needed.iter().copied().filter(is_given).collect();
    let (mut users, mut waiting) = (vec![Vec::new(); graph.node_count()], vec![0; graph.node_count()]);
    let mut done = vec![false; graph.node_count()];
    order.iter().for_each(|id| done[id.0] = true);
    for &id in needed {
        for operand in graph.nodes[id.0].operands().iter().filter(|operand| !done[operand.0]) {
            users[operand.0].push(id);
            waiting[id.0] += 1;
        }
    }
    let mut pulled: Vec<Id> = outputs.iter().rev().copied().collect();
    while let Some(id) = pulled.pop() {
        let mut pushed = if done[id.0] || waiting[id.0] > 0 { Vec::new() } else { vec![id] };
        if !done[id.0] {
            pulled.extend(graph.nodes[id.0].operands().iter().rev().filter(|operand| !done[operand.0]));
        }
        while let Some(id) = pushed.pop() {
            done[id.0] = true;
            order.push(id);
            for &user in users[id.0].iter().rev() {
                waiting[user.0] -= 1;
                pushed.extend((waiting[user.0] == 0).then_some(user));
            }
        }
    }
    order
}

/// `order` with each input read just before its first use.
pub(super) fn leaves_last(graph: &Graph, order: &[Id]) -> Vec<(Id, Node)> {
    let operands = |id: &Id| graph.nodes[id.0].operands();
    let inner = order.iter().filter(|id| !operands(id).is_empty());
    let mut placed = vec![false; graph.node_count()];
    let with_operands = inner.flat_map(|id| operands(id).iter().chain([id])).chain(order);
    with_operands
        .filter(|id| !std::mem::replace(&mut placed[id.0], true))
        .map(|&id| (id, graph.node(id)))
        .collect()
}

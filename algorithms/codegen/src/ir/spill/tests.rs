//! Spilled programs against the programs that they came from.

use super::*;
use crate::Float;
use crate::ir::host::{Assembly, Environment, Machine};
use crate::ir::{Buffer, Builder, Interface};

const DATA: [f64; 2] = [-1.0, 0.37];

/// A loop with 20 variables and three more arrays live at once, and a branch that reads and assigns.
fn program() -> Program {
    let b = &Builder::new(Float::F64, crate::ir::Form::unshared(true), 0);
    let (y, sign) = (b.variables(Type::Real, 20), b.variable(b.data(0)));
    y.fill(|index| index.broadcast().as_real() * b.data(1));
    b.repeat(
        5,
        || sign.ne(0.0),
        || {
            let first = b.map(20, |index| y.get(index).mul_add(0.1, y.get(3)));
            let second = b.map(20, |index| b.combine([(0.3, first.get(index)), (-0.7, first.get(19))]));
            let third = b.map(20, |index| b.combine([(1.0, y.get(index)), (0.01, second.get(index))]));
            b.when(sign.gt(0.0), || y.fill(|index| third.get(index) - first.get(index) * second.get(0)));
            y.set(7, y.get(8) + third.get(9));
            sign.set(-sign);
        },
    );
    b.each(0, 20, |index| b.store(0, index, y.get(index)));
    let buffers = vec![Buffer { name: "out", element: Type::Real, columns: 20 }];
    b.finish(Interface { buffers, data: DATA.len(), ..Interface::default() })
}

#[derive(Default)]
struct Stored(Vec<u64>);

impl Environment<f64> for Stored {
    fn data(&self) -> &[f64] {
        &DATA
    }

    fn load(&self, _: usize, _: usize, _: &mut [f64]) {
        unreachable!("the program loads nothing");
    }

    fn store(&mut self, _: usize, _: usize, lanes: &[f64], _: &[f64]) {
        self.0.push(lanes[0].to_bits());
    }
}

fn results(program: &Program) -> Vec<u64> {
    let (assembly, mut stored) = (Assembly::new(program), Stored::default());
    Machine::<f64>::new(&assembly, &DATA, 1).run(&assembly, &mut stored);
    stored.0
}

#[test]
fn spilling_changes_no_bit_however_few_the_registers_or_slots() {
    let (program, right) = (program(), results(&program()));
    assert!(right.len() == 20 && right.iter().all(|&bits| f64::from_bits(bits).is_normal()));
    assert!(spill(&program, 100, 100).is_none());
    for (registers, slots) in [0, 4, 30].into_iter().flat_map(|r| [0, 3, 30, 100].map(|slots| (r, slots))) {
        let spilled = spill(&program, registers, slots).unwrap();
        assert!(spilled.memory <= slots && (spilled.memory > 0) == (slots > 0));
        assert_eq!(results(&spilled), right, "{registers} registers and {slots} slots");
    }
    let spilled = spill(&program, 12, 100).unwrap();
    assert!(Usage::of(&spilled).unwrap().max_live() <= 15);
}

//! Compiling an element-wise expression into a program of the statement language.

use clotilla_codegen::Float;
use clotilla_codegen::expr::{Bindings, Budget, Graph, Group, Input, Parsed, Routine, Scope};
use clotilla_codegen::ir::{Buffer, Builder, Form, Interface, Program, Type};
use clotilla_core::{Precision, PrecisionExt};
use clotilla_input::{InputError, InputErrorKind, Key};

/// Drivers take minutes to compile an expression of more operations than this.
const MAX_OPERATIONS: usize = 10_000;

/// Compiles `expression`, in which the first `scalars` of `names` are scalars and the rest are vectors.
/// Returns the program and its number of operations.
///
/// The program reads the scalars as its data, and the vectors as the columns of its first buffer. It writes
/// the result to its second buffer.
pub(super) fn compile(
    expression: &str,
    names: Vec<&str>,
    scalars: usize,
    precision: Precision,
) -> Result<(Program, usize), InputError> {
    let (key, mut graph) = (Key::of(&["expression"]), Graph::default());
    let input = |index: usize| {
        index.checked_sub(scalars).map_or(Input::Parameter(index), |vector| Input::Variable(Group(0), vector))
    };
    let buffers = [("vectors", names.len() - scalars), ("result", 1)].map(|(name, columns)| Buffer {
        name,
        element: Type::Real,
        columns,
    });
    let mut scope = Scope::default();
    for (index, name) in names.iter().enumerate() {
        scope.add_node(name, graph.input(input(index)));
    }
    let output = Parsed::new(expression, key.clone())?.build(&mut graph, &scope, &mut Budget::default())?;
    let routine = Routine::new(&mut graph, &[output]);
    let operations = routine.operations();
    if operations > MAX_OPERATIONS {
        let message = format!("its {operations} operations are above the limit of {MAX_OPERATIONS}");
        return Err(key.error(InputErrorKind::Limit, message));
    }
    let builder = Builder::new(Float::of_size(precision.bytes()), Form::unshared(true), 0);
    let input = |input| match input {
        Input::Variable(_, vector) => builder.load(0, Type::Real, vector),
        Input::Parameter(scalar) => builder.data(scalar),
    };
    let bindings = Bindings { input: &input, first_table: 0, hoisted: &Default::default() };
    routine.emit_each(&builder, &bindings, |_, value| builder.store(1, 0usize, value));
    Ok((
        builder.finish(Interface { buffers: buffers.into(), data: scalars, ..Interface::default() }),
        operations,
    ))
}

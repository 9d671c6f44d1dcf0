//! Checking a call's arguments against the kernel's parameters.

use clotilla_device_actors::opencl::{Parameter, Signature, Space};
use clotilla_input::suggestion;

use super::call::{Given, Role};

const NUMBERS: [&str; 10] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];

/// Says what does not fit.
pub(super) fn check(signatures: &[Signature], name: &str, arguments: &[Given]) -> Result<(), String> {
    let Some(Signature { parameters, .. }) = signatures.iter().find(|signature| signature.name == name)
    else {
        let names: Vec<_> = signatures.iter().map(|signature| signature.name.as_str()).collect();
        let (name, hint) = (name.escape_debug(), suggestion(name, names.iter().copied()));
        return Err(format!("the source has no kernel `{name}` (it has: {}){hint}", names.join(", ")));
    };
    if parameters.len() != arguments.len() {
        return Err(format!(
            "`{name}` takes {} arguments, and {} were given",
            parameters.len(),
            arguments.len()
        ));
    }
    for (position, (parameter, given)) in (1..).zip(parameters.iter().zip(arguments)) {
        if let Some(parameter) = parameter.as_ref().filter(|parameter| !fits(parameter, given)) {
            let space = match parameter.space {
                Space::Global => "__global ",
                Space::Constant => "__constant ",
                Space::Local => "__local ",
                Space::Private => "",
            };
            let (Parameter { type_name, name: parameter, .. }, given) = (parameter, describe(given));
            return Err(format!(
                "argument {position} of `{name}` is `{space}{type_name} {parameter}`, and {given} was given"
            ));
        }
    }
    Ok(())
}

fn describe(Given { role, c_type, .. }: &Given) -> String {
    match role {
        Role::Scalar(_) | Role::ItemCount | Role::FirstItem => format!("a scalar {c_type}"),
        Role::Local { .. } => format!("local memory of {c_type}"),
        Role::Input { .. } => format!("an input of {c_type}"),
        Role::Output { .. } | Role::Update { .. } | Role::Shared(_) => format!("an output of {c_type}"),
    }
}

fn fits(parameter: &Parameter, given: &Given) -> bool {
    let in_its_space = match given.role {
        Role::Scalar(_) | Role::ItemCount | Role::FirstItem => parameter.space == Space::Private,
        Role::Local { .. } => parameter.space == Space::Local,
        Role::Input { .. } => matches!(parameter.space, Space::Global | Space::Constant),
        Role::Output { .. } | Role::Update { .. } | Role::Shared(_) => parameter.space == Space::Global,
    };
    // Drivers spell these in several ways.
    let spelt = parameter.type_name.replace("unsigned ", "u").replace("signed ", "");
    let named = spelt.trim_end_matches(['*', ' ']);
    let is_opaque = named == "sampler_t" || (named.starts_with("image") && named.ends_with("_t"));
    // A `float4*` points to floats, and a name that is not OpenCL's own tells nothing.
    let element = named.trim_end_matches(|c: char| c.is_ascii_digit());
    let compared = if parameter.space == Space::Private { named } else { element };
    in_its_space && !is_opaque && (!NUMBERS.contains(&element) || compared == given.c_type)
}

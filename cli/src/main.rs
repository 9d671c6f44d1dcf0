//! The `clotilla` command.

fn main() {}

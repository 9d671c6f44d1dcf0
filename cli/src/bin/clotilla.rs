//! The `clotilla` command as a program of its own.

fn main() -> std::process::ExitCode {
    clotilla_cli::main(std::env::args_os().skip(1), None).into()
}

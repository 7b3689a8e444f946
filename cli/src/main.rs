//! The `ravelin` command.

fn main() -> std::process::ExitCode {
    ravelin_cli::main()
}

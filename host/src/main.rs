fn main() -> std::process::ExitCode {
    file_manager_mcp::cli::main()
}

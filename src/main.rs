fn main() -> std::process::ExitCode {
    argo_wait::cli::main()
}

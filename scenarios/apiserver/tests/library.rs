//! Each `library` run of this area, on a real cluster.

fn main() -> std::process::ExitCode {
    unkind::testing::tagged("library", unkind_scenarios_apiserver::scenarios())
}

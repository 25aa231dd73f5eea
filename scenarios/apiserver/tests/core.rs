//! Each `core` run of this area, on a real cluster.

fn main() -> std::process::ExitCode {
    unkind::testing::tagged("core", unkind_scenarios_apiserver::scenarios())
}

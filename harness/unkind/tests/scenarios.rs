//! Every step and condition on a real cluster, each with a case that passes and one that fails. Names that start with
//! `full-` are the slow tier.

fn main() -> std::process::ExitCode {
    unkind::testing::main(unkind::Scenario::from_path("tests/scenarios"))
}

//! What the engine has.

use std::process::Command;

pub fn output_of(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{program} {arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Those of these lines that name a container, a network or a volume.
pub fn present(names: &str) -> Vec<String> {
    let listings = [&["ps", "--all"][..], &["network", "ls"], &["volume", "ls"]]
        .map(|listing| output_of("docker", listing))
        .concat();
    names.lines().filter(|name| listings.contains(name)).map(String::from).collect()
}

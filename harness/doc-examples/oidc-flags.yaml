# The `embedded_scenarios!` example of docs/rust.md needs a file of this name to compile.

//! The test target of this crate compiles every Rust example of `README.md` and `docs/`, and runs none.
//!
//! They are not doctests, which would skip the body of a `#[tokio::test]` and run a `main` that starts clusters.

#[cfg(test)]
#[allow(dead_code, reason = "the examples are only compiled")]
mod examples {
    include!(concat!(env!("OUT_DIR"), "/examples.rs"));
}

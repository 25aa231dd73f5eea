//! A command that runs beside its test, and ends with it.

use std::{
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

pub struct Running(Child);

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(400), "{what} did not happen");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Waits for something that the command brings about.
    pub fn wait_until(&mut self, what: &str, is_so: impl Fn() -> bool) {
        wait_until(what, || {
            let ended = self.0.try_wait().unwrap();
            is_so() || ended.is_some_and(|status| panic!("the command ended before {what}, with {status}"))
        });
    }

    pub fn signal(&mut self, name: &str) {
        assert_eq!(self.0.try_wait().unwrap(), None, "the command ended before SIG{name}");
        super::engine::output_of("sh", &["-c", &format!("kill -{name} {}", self.id())]);
    }

    pub fn end(&mut self) -> ExitStatus {
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            self.signal("TERM");
            self.end();
        }
    }
}

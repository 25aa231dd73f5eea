//! Handles SIGINT, SIGTERM and SIGHUP.

use std::{
    sync::{LazyLock, Once},
    time::Duration,
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// How long interrupted runs get to collect evidence and remove their clusters.
pub(super) const CLEANUP_TIMEOUT: Duration = Duration::from_secs(30);
/// The time for writing the reports after that.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
const INTERRUPTED_EXIT_CODE: i32 = 130;

/// Returns a token that SIGINT, SIGTERM and SIGHUP cancel. From this call on, such a signal gives the process 35 s to
/// clean up, and then exits it with code 130.
pub fn interruption() -> CancellationToken {
    // One for the process: `cargo test` gives each test a runtime of its own, and Ctrl-C is meant for all of them.
    static TOKEN: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        if let Ok(mut signals) = signal(kind) {
            tokio::spawn(async move {
                if signals.recv().await.is_some() {
                    start_exit_timer();
                    TOKEN.cancel();
                }
            });
        }
    }
    TOKEN.child_token()
}

/// The timer has its own thread, because a destructor that waits for a hung engine blocks the runtime's shutdown.
fn start_exit_timer() {
    static TIMER: Once = Once::new();
    TIMER.call_once(|| {
        std::thread::spawn(|| {
            std::thread::sleep(CLEANUP_TIMEOUT + REPORT_TIMEOUT);
            std::process::exit(INTERRUPTED_EXIT_CODE)
        });
    });
}

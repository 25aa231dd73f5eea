use std::{future::ready, time::Duration};

use futures::FutureExt;
use tokio::time::{Instant, sleep};

use super::{waiter::explain_cancelled_poll, *};
use crate::model::{Error, millis, secs};

#[tokio::test(start_paused = true)]
async fn retry_reports_the_last_failure_at_its_timeout() {
    let mut attempts = 0..;
    let result = retry_with_timeout::<(), _>(millis(60), || {
        ready(Err(Error::failed(format!("attempt {}", attempts.next().unwrap()))))
    });
    assert_eq!(result.await.unwrap_err().to_string(), "after 0.06 s: attempt 2");
}

#[tokio::test(start_paused = true)]
async fn retry_returns_inconclusive_error_immediately() {
    let start_time = Instant::now();
    let error = retry_with_timeout::<(), _>(secs(9), async || Err(Error::inconclusive("no engine"))).await.unwrap_err();
    assert!(!error.is_failure() && start_time.elapsed().is_zero());
}

#[test]
fn cancelled_poll_is_reported_only_if_it_hung() {
    let explain = |seconds, previous: Option<&str>| {
        explain_cancelled_poll(Some("a write"), secs(seconds).0, previous.map(Error::failed)).to_string()
    };
    assert_eq!(explain(1, None), "no answer to a write");
    assert_eq!(explain(1, Some("etcd is down")), "etcd is down");
    assert_eq!(explain(9, Some("etcd is down")), "no answer to a write for 9 s, and before that: etcd is down");
}

#[tokio::test(start_paused = true)]
async fn hold_detects_a_poll_that_hangs_but_not_one_that_is_always_slow() {
    for (poll_seconds, is_hung) in [([20, 0], true), ([8, 8], false), ([3, 0], false)] {
        let mut poll_seconds = poll_seconds.into_iter().cycle();
        let mut poller = Poll(|| sleep(Duration::from_secs(poll_seconds.next().unwrap())).map(Ok));
        let mut durations = PollDurations::default();
        hold_condition(&mut poller, secs(5), &mut durations, || Error::failed("timeout")).await.unwrap();
        assert_eq!(durations.require_no_hang(&poller).is_err_and(|error| error.is_unknown()), is_hung);
    }
}

#[tokio::test(start_paused = true)]
async fn hold_fails_on_a_single_false_poll() {
    let start_time = Instant::now();
    let mut poller =
        Poll(|| ready(if start_time.elapsed().as_millis() == 500 { Err(Error::failed("false")) } else { Ok(()) }));
    let mut hold =
        async || hold_condition(&mut poller, secs(1), &mut PollDurations::default(), || Error::failed("timeout")).await;
    assert_eq!(hold().await.unwrap_err().to_string(), "false");
    assert!(hold().await.is_ok());
}

//! Watches that run in the background for the whole of a run, across outages of the API.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use kube::{
    api::{ApiResource, DynamicObject},
    runtime::watcher,
};

/// Constant, so that a watch reconnects before the controllers do, whose backoff is exponential.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Limits how long a watch stays on an apiserver that has stopped responding.
const WATCH_TIMEOUT_SECONDS: u32 = 20;

pub(crate) type ObjectEvent = watcher::Event<DynamicObject>;

/// Streams the events of kind `K` in all namespaces. It never ends. An `Init` event after the first marks a gap.
pub(crate) fn watch_all<K: kube::Resource<DynamicType = ()>>(client: kube::Client) -> BoxStream<'static, ObjectEvent> {
    let handle = kube::Api::<DynamicObject>::all_with(client, &ApiResource::erase::<K>(&()));
    let events = watcher(handle, watcher::Config::default().timeout(WATCH_TIMEOUT_SECONDS));
    let skip_error = |event: watcher::Result<ObjectEvent>| async move {
        if event.is_err() {
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        event.ok()
    };
    events.filter_map(skip_error).boxed()
}

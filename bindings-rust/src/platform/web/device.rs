//! Passes on what a page or worker knows about its network and visibility.

use std::sync::Arc;

use restitch_core::{Input, Signal};
use wasm_bindgen::{JsCast, JsValue};

use super::listener::Listener;
use super::property;
use crate::host::Link;

fn global(name: &str) -> JsValue {
    property(&js_sys::global(), name)
}

fn network() -> Signal {
    let is_online = property(&global("navigator"), "onLine").as_bool().unwrap_or(true);
    if is_online { Signal::Online } else { Signal::Offline }
}

fn visibility() -> Signal {
    if property(&global("document"), "hidden").is_truthy() { Signal::Background } else { Signal::Foreground }
}

/// It watches until the listeners are dropped.
pub(crate) fn watch_device(link: &Arc<Link>) -> Vec<Listener> {
    let (scope, page) = (JsValue::from(js_sys::global()), global("document"));
    let connection = property(&global("navigator"), "connection");
    let watched: [(_, _, fn() -> Signal); 8] = [
        (&scope, "online", network),
        (&scope, "offline", network),
        (&connection, "change", network),
        (&page, "visibilitychange", visibility),
        (&page, "freeze", || Signal::Background),
        (&page, "resume", || Signal::Foreground),
        (&scope, "pagehide", || Signal::Background),
        (&scope, "pageshow", || Signal::Foreground),
    ];
    if network() == Signal::Offline {
        link.handle(Input::Signal(Signal::Offline));
    }
    let present = watched.into_iter().filter(|(target, ..)| target.is_object());
    let listeners = present.map(|(target, name, signal)| {
        let link = Arc::clone(link);
        Listener::new(target.unchecked_ref(), name, move |_| link.handle(Input::Signal(signal())))
    });
    listeners.collect()
}

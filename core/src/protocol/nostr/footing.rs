//! What a subscription's status shows of it on each relay.

use super::relay::{Relay, Relays};
use super::subscription::{Live, Sub, Track};
use crate::api::{Phase, WaitingFor};
use crate::protocol::seam::Footing;

pub(super) fn footings(relays: &Relays, sub: &Sub) -> Vec<Footing> {
    if !sub.is_started() {
        let own = relays.table().values().filter(|relay| sub.uses(relay.url(), relay.is_default()));
        let mut urls: Vec<&str> = own.map(|relay| &**relay.url()).collect();
        for url in sub.routes().named(sub.filters()) {
            urls.extend((!urls.contains(&url)).then_some(url));
        }
        return urls.into_iter().map(|url| Footing { server: url.into(), ..Footing::default() }).collect();
    }
    let footing = |(link, track): (_, &Track)| {
        let (phase, waiting_for) = state(relays.table().get(link)?, track);
        let (server, error) = (track.url().clone(), track.refusal().cloned());
        Some(Footing { server, link: Some(link), phase, waiting_for, error })
    };
    sub.tracks().iter().filter(|_| !sub.filters().is_empty()).filter_map(footing).collect()
}

fn state(relay: &Relay, track: &Track) -> (Phase, Option<WaitingFor>) {
    let (phase, waiting_for) = match track.live() {
        Live::Refused(_) => return (Phase::Failed, None),
        Live::Throttled => return (Phase::CatchingUp, Some(WaitingFor::Consumer)),
        Live::On | Live::Never if track.holes() == 0 => (Phase::Live, None),
        Live::On | Live::Never if track.is_failing() => (Phase::CatchingUp, Some(WaitingFor::Retry)),
        Live::On | Live::Never => (Phase::CatchingUp, Some(WaitingFor::Answer)),
        Live::NeedsAuth { .. } => (Phase::Subscribing, Some(WaitingFor::Auth)),
        Live::Joining => (Phase::Subscribing, Some(WaitingFor::Answer)),
        Live::Wanted { at: 0, .. } => (Phase::Subscribing, Some(WaitingFor::Slot)),
        Live::Wanted { .. } => (Phase::Subscribing, Some(WaitingFor::Retry)),
    };
    // Until AUTH is done, a relay may park any request or leave events out of it.
    (phase, if relay.auth().is_pending() { Some(WaitingFor::Auth) } else { waiting_for })
}

//! Each subscription's own status, and the calls that wait for it to change.

use crate::api::{
    Error, Immediate, Phase, RequestId, Response, SubId, SubscriptionServerStatus, SubscriptionStatus,
    VersionedStatus, WaitingFor,
};
use crate::collections::Table;
use crate::connection::Links;
use crate::delivery::Subscription;
use crate::protocol::{Context, Footing, Mechanisms, Protocol};
use crate::runtime::{Io, Secrets};

#[derive(Default)]
struct Watch {
    version: u32,
    status: SubscriptionStatus,
    waiters: Vec<RequestId>,
    /// Those that it had when its protocol let go of it.
    last_footings: Option<Vec<Footing>>,
}

/// A subscription has an entry here only once the app has asked about it, or it has failed.
#[derive(Default)]
pub(super) struct Diagnosis(Table<Watch>);

impl Diagnosis {
    pub fn request(
        &mut self,
        mechanisms: &mut Mechanisms,
        protocol: &dyn Protocol,
        request: RequestId,
        (sub, after): (SubId, Option<u32>),
    ) -> Immediate {
        mechanisms.subs.get_mut(sub).ok_or_else(Error::closed)?.set_watched();
        let watch = self.entry(sub).ok_or_else(Error::closed)?;
        watch.update(mechanisms, protocol, sub);
        if after == Some(watch.version) {
            watch.waiters.push(request);
            return Ok(None);
        }
        Ok(Some(watch.response()))
    }

    fn entry(&mut self, sub: SubId) -> Option<&mut Watch> {
        if !self.0.contains(sub) {
            self.0.insert(sub, Watch::default());
        }
        self.0.get_mut(sub)
    }

    /// Call before the protocol is told that the subscription has stopped.
    pub fn note_stop(&mut self, mechanisms: &mut Mechanisms, protocol: &dyn Protocol, sub: SubId) {
        if mechanisms.subs.get(sub).is_some_and(|sub| sub.outlet().failure().is_some())
            && let Some(watch) = self.entry(sub)
        {
            watch.last_footings = Some(protocol.footings(&Context::new(mechanisms), sub));
        }
    }

    /// Answers those who wait for one subscription, if it has changed or gone.
    pub fn review(&mut self, mechanisms: &mut Mechanisms, protocol: &dyn Protocol, sub: SubId) {
        if let Some(watch) = self.0.get_mut(sub).filter(|watch| !watch.waiters.is_empty()) {
            watch.update(mechanisms, protocol, sub);
        }
    }

    pub fn review_all(&mut self, mechanisms: &mut Mechanisms, protocol: &dyn Protocol) {
        self.0.ids().into_iter().for_each(|sub| self.review(mechanisms, protocol, sub));
    }

    /// Call before the subscription is removed, so that its last status is told.
    pub fn remove(&mut self, mechanisms: &mut Mechanisms, protocol: &dyn Protocol, sub: SubId) {
        self.review(mechanisms, protocol, sub);
        for request in self.0.remove(sub).into_iter().flat_map(|watch| watch.waiters) {
            mechanisms.io.answer(request, Err(Error::closed()));
        }
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        self.0.values_mut().any(|watch| watch.waiters.extract_if(.., |it| *it == request).count() > 0)
    }
}

impl Watch {
    fn response(&self) -> Response {
        Response::Status(VersionedStatus { version: self.version, status: self.status.clone() })
    }

    fn update(&mut self, mechanisms: &mut Mechanisms, protocol: &dyn Protocol, id: SubId) {
        let footings =
            self.last_footings.clone().unwrap_or_else(|| protocol.footings(&Context::new(mechanisms), id));
        let Mechanisms { io, links, subs, .. } = mechanisms;
        let Some(status) = subs.get(id).map(|sub| diagnose(io, links, sub, footings)) else { return };
        if self.status != status {
            (self.status, self.version) = (status, self.version.wrapping_add(1));
            std::mem::take(&mut self.waiters).into_iter().for_each(|it| io.answer(it, Ok(self.response())));
        }
    }
}

type State = (Phase, Option<WaitingFor>);

/// The state that it has on every server, if there is one.
fn own_state(links: &Links, sub: &Subscription) -> Option<State> {
    let claim = sub.outlet().claim();
    Some(match () {
        () if sub.outlet().failure().is_some() => (Phase::Failed, None),
        () if sub.is_ending() => (Phase::Closed, None),
        () if claim.is_pending() || claim.is_locking() => (Phase::Opening, Some(WaitingFor::Lock)),
        () if !claim.is_open() => (Phase::Opening, Some(WaitingFor::Store)),
        () if links.is_paused() => (Phase::Paused, None),
        () => return None,
    })
}

fn state_on(links: &Links, sub: &Subscription, footing: &Footing) -> State {
    let link = footing.link.and_then(|link| links.get(link));
    match link {
        _ if footing.phase == Phase::Failed => (Phase::Failed, None),
        Some(link) if link.failure().is_some() => (Phase::Failed, None),
        Some(link) if link.is_throttled() && sub.awaits_consumer() => {
            (Phase::CatchingUp, Some(WaitingFor::Consumer))
        }
        Some(link) if link.is_asking() => (Phase::Connecting, Some(WaitingFor::Auth)),
        // A link that is down on purpose has nothing more to read.
        Some(link) if link.open_socket().is_some() || link.is_throttled() => {
            let is_unread = footing.phase == Phase::Live && !sub.outlet().has_consumer();
            let is_held_up = footing.phase >= Phase::CatchingUp && sub.awaits_consumer();
            (
                footing.phase,
                if is_unread || is_held_up { Some(WaitingFor::Consumer) } else { footing.waiting_for },
            )
        }
        _ => (Phase::Connecting, Some(WaitingFor::Dial)),
    }
}

fn diagnose(io: &mut Io, links: &Links, sub: &Subscription, footings: Vec<Footing>) -> SubscriptionStatus {
    let (own, failure) = (own_state(links, sub), sub.outlet().failure());
    let mut hide = |mut error: Option<Error>| {
        error.iter_mut().for_each(|error| io.secrets().hide_in_error(error));
        error
    };
    let mut status = SubscriptionStatus::default();
    for footing in footings {
        let (phase, waiting_for) = own.unwrap_or_else(|| state_on(links, sub, &footing));
        let of_link = footing.link.and_then(|link| links.get(link)).and_then(|link| link.status().last_error);
        let last_error = hide(footing.error.or(failure.cloned()).or(of_link));
        let mut url = footing.server.to_string();
        Secrets::hide_in_url(&mut url);
        if status.servers.is_empty() || phase > status.phase {
            (status.phase, status.waiting_for, status.last_error) = (phase, waiting_for, last_error.clone());
        }
        status.servers.push(SubscriptionServerStatus { url, phase, waiting_for, last_error });
    }
    if status.servers.is_empty() {
        let phase = if sub.is_behind() { Phase::Connecting } else { Phase::Live };
        (status.phase, status.waiting_for) = own.unwrap_or((phase, None));
    }
    status.last_error = hide(failure.cloned()).or(status.last_error);
    status
}

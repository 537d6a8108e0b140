//! When a subscription has caught up, a query is over, or either has nowhere left to read from.

use std::sync::Arc;

use super::Nostr;
use super::relay::{PATIENCE_MS, Relay};
use super::track::{Live, Track};
use crate::error::{Error, ErrorCode};
use crate::io::SubId;
use crate::protocol::Context;

/// Whether a relay that has not finished is worth waiting for.
fn is_working(cx: &mut Context, relay: &Relay, track: &Track) -> bool {
    if relay.is_about_to_connect(cx) {
        return true;
    }
    let Some(link) = cx.links.get(relay.link) else { return false };
    let is_retrying = track.position.histories.iter().any(|history| history.reading.failures > 0);
    let is_failing = match track.live {
        Live::Wanted { at, .. } => at > 0,
        Live::Refused(_) => true,
        _ => track.degraded || is_retrying,
    };
    link.open_socket().is_some()
        && !is_failing
        && (relay.auth.is_signing() || !relay.is_awaited() || !cx.io.due(relay.active.after(PATIENCE_MS)))
}

impl Nostr {
    pub(super) fn tick_progress(&mut self, cx: &mut Context, id: SubId) {
        let Some(sub) = self.subs.get_mut(id).filter(|sub| sub.active) else { return };
        sub.note_recovery(cx);
        let refusal =
            |track: &Track| if let Live::Refused(error) = &track.live { Some(error.clone()) } else { None };
        let hopeless = sub.tracks.values().map(refusal).reduce(|first, next| next.and(first)).flatten();
        if let Some((delivery, error)) = cx.subs.get_mut(id).zip(hopeless.clone()) {
            return delivery.fail(&mut cx.io, error);
        }
        if cx.subs.get(id).is_some_and(|delivery| delivery.is_caught_up()) {
            return;
        }

        let mut unreachable: Vec<Arc<str>> = Vec::new();
        let has_news = sub.filters.is_empty() || sub.tracks.values().any(Track::is_caught_up);
        let mut is_over = has_news;
        for (link, track) in
            sub.tracks.iter().filter(|(_, track)| !track.is_caught_up() && !sub.filters.is_empty())
        {
            is_over = is_over && !self.relays.get(link).is_some_and(|relay| is_working(cx, relay, track));
            unreachable.push(sub.name_of(link));
        }
        let Some(query) = &sub.query else {
            if let Some(delivery) = cx.subs.get_mut(id).filter(|_| is_over) {
                delivery.push_caught_up(&mut cx.io, &unreachable, &[]);
            }
            return;
        };
        if !is_over && hopeless.is_none() && !cx.io.due(query.deadline) {
            return;
        }
        let cut = sub.tracks.values().any(|track| {
            let mut histories = track.position.histories.iter().zip(&sub.filters);
            histories.any(|(history, filter)| history.origin > filter.since)
        });
        if let Some(mut query) = sub.query.take() {
            query.complete &= unreachable.is_empty();
            let timeout = Error::new(ErrorCode::Timeout, "no relay answered the query");
            cx.io.done(id, if has_news { Ok(query.result(cut)) } else { Err(hopeless.unwrap_or(timeout)) });
        }
        self.remove_sub(cx, id);
    }
}

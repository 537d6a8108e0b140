//! `refreshLatest`: reading each topic's current value, one at a time, once live is restored.

use super::Custom;
use super::channel::Phase;
use super::event::Event;
use super::lane::{Awaited, ChannelId, Purpose};
use super::sub::Flow;
use crate::connection::LinkId;
use crate::delivery::Source;
use crate::error::{Error, ErrorCode};
use crate::json::quote;
use crate::protocol::Context;

impl Custom {
    pub(super) fn tick_refresh(&mut self, cx: &mut Context, link: LinkId) {
        let Some(lane) = self.lanes.get(link).filter(|lane| lane.is_ready && !lane.wants_cycle) else {
            return;
        };
        if lane
            .awaited
            .values()
            .any(|awaited| matches!(awaited.purpose, Purpose::Refresh(_) | Purpose::Subscribe(_)))
        {
            return;
        }
        let is_due = |id| self.streams(id).any(|(_, stream)| stream.needs_refresh && stream.flow == Flow::On);
        // The round goes on where it was cut, so that a link that keeps dropping starves no topic.
        let due =
            self.channels.iter().filter(|(id, it)| it.link == link && it.phase == Phase::On && is_due(*id));
        let next = due.min_by_key(|(id, _)| *id <= lane.last_refreshed);
        let Some((id, topic)) = next.map(|(id, channel)| (id, channel.topic.clone())) else { return };
        let deadline = cx.io.deadline(self.refresh_timeout_ms);
        let awaited = Awaited {
            purpose: Purpose::Refresh(id),
            call: String::from("read"),
            topic: Some(topic.clone()),
            deadline,
        };
        if let Err(error) = self.ask(cx, link, awaited, &[("topic", &quote(&topic))]) {
            self.skip_refresh(cx, id, &error);
        }
    }

    pub(super) fn handle_refreshed(&mut self, cx: &mut Context, id: ChannelId, event: &Event) {
        if let Some(lane) = self.channels.get(id).and_then(|channel| self.lanes.get_mut(channel.link)) {
            lane.last_refreshed = id;
        }
        for member in self.channels.get(id).map_or(Vec::new(), |channel| channel.members.clone()) {
            let Some(sub) = self.subs.get_mut(member) else { continue };
            let Some(stream) = sub.streams.get_mut(id).filter(|stream| stream.flow == Flow::On) else {
                continue;
            };
            // A live value wins unless cursors show that this one is newer.
            let is_newest = !stream.has_live || stream.latest.is_some() && event.rank() > stream.latest;
            if std::mem::take(&mut stream.needs_refresh) && is_newest {
                stream.shown = event.rank().map(|rank| (rank, cx.io.now.after(self.refresh_timeout_ms)));
                if !sub.deliver(cx, &self.description.cursor, id, event, Source::Refresh) {
                    sub.throttle(cx, id);
                } else if let Some(stream) = sub.streams.get_mut(id) {
                    stream.is_doubted = false;
                }
            }
        }
    }

    pub(super) fn skip_refresh(&mut self, cx: &mut Context, id: ChannelId, cause: &Error) {
        let Some(channel) = self.channels.get(id) else { return };
        let what = ["could not refresh ", &quote(&channel.topic)].concat();
        cx.io.report(Error::because(ErrorCode::RepairFailed, &what, &cause.message).at(&self.server));
        self.each_member(id, |sub, _| {
            sub.streams.get_mut(id).into_iter().for_each(|stream| stream.needs_refresh = false)
        });
    }
}

//! The app's calls. They cross as a name and JSON, so that every language gets the same checks.

use super::Engine;
use crate::delivery::{RESULTS, Subscription};
use crate::error::{Error, Result};
use crate::io::{RequestId, SubId};
use crate::json::Fields;
use crate::protocol::{Immediate, done};
use crate::time::Now;

pub(super) const DRAIN_MS: u64 = 10_000;

impl Engine {
    /// Makes a call. It returns JSON, or nothing when [`Action::Done`](crate::Action::Done) will
    /// answer. docs/architecture.md lists the names and their arguments.
    pub fn request(&mut self, now: Now, id: RequestId, name: &str, args: &str) -> Immediate {
        self.enter(now);
        let mut args = Fields::parse(args)?;
        match name {
            "status" => Ok(Some(self.status.clone())),
            "stats" => self.stats(read_id(&mut args, "sub")?).map(Some),
            // A flood of refused calls must not cost a pass each.
            _ => self.change(id, name, args).inspect(|_| self.cx.io.replan = true),
        }
    }

    fn change(&mut self, id: RequestId, name: &str, mut args: Fields) -> Immediate {
        match name {
            "close" => self.close(id, args),
            "unsubscribe" => self.unsubscribe(id, args),
            "cancel" => self.cancel(read_id(&mut args, "request")?),
            _ if self.closers.is_some() => Err(Error::closed()),
            "subscribe" => self.subscribe(id, args),
            "results" => self.open_results(args),
            "clearOutbox" => self.clear_outbox(id),
            "consume" => {
                self.sub(&mut args)?.1.attach(args.take("options").object()?.at_root())?;
                done()
            }
            "update" => {
                let (sub, subscription) = self.sub(&mut args)?;
                if subscription.is_ending() {
                    return Err(subscription.failure().cloned().unwrap_or_else(Error::closed));
                }
                self.protocol.update(&mut self.cx, sub, &args.take_filter())?;
                done()
            }
            "caughtUp" => {
                if self.sub(&mut args)?.1.await_caught_up(id)? {
                    done()
                } else {
                    Ok(None)
                }
            }
            "connected" => {
                self.connected_waiters.push(id);
                Ok(None)
            }
            "forget" => {
                let name = args.take("name").non_empty_text()?;
                self.admit(id, Subscription::eraser(id, self.cx.protocol, &self.cx.settings, name));
                Ok(None)
            }
            "pause" => {
                self.cx.paused = true;
                self.cx.links.values_mut().for_each(|link| link.pause(&mut self.cx.io));
                self.flushes.push((id, None));
                Ok(None)
            }
            "resume" => {
                (self.cx.paused, self.cx.past_failure) = (false, None);
                self.cx.links.values_mut().for_each(|link| link.resume(&mut self.cx.io));
                self.protocol.handle_resume(&mut self.cx);
                done()
            }
            _ => self.protocol.request(&mut self.cx, id, name, args),
        }
    }

    fn sub(&mut self, args: &mut Fields) -> Result<(SubId, &mut Subscription)> {
        let id = read_id(args, "sub")?.ok_or_else(Error::closed)?;
        Ok((id, self.cx.subs.get_mut(id).ok_or_else(Error::closed)?))
    }

    fn subscribe(&mut self, id: SubId, mut args: Fields) -> Immediate {
        let mut options = args.take("options").object()?.at_root();
        let mut sub = Subscription::read(id, self.cx.protocol, &self.cx.settings, &mut options)?;
        if let Some(checkpoint) = sub.starts_at_checkpoint() {
            let foreign = |_| Error::invalid("start", "is a checkpoint of another protocol");
            self.protocol.check_checkpoint(checkpoint).map_err(foreign)?;
        }
        self.protocol.subscribe(&mut self.cx, id, &mut sub, &args.take_filter(), options)?;
        self.admit(id, sub);
        done()
    }

    fn open_results(&mut self, mut args: Fields) -> Immediate {
        self.cx.reopen_failed_outbox();
        let missing = || crate::protocol::unknown_request("results");
        let results = self.cx.subs.get_mut(RESULTS).ok_or_else(missing)?;
        let mut options = args.take("options").object()?.at_root();
        results.set_ack(&mut options)?;
        options.finish()?;
        results.ensure_opening(&mut self.cx.io);
        done()
    }

    fn unsubscribe(&mut self, id: RequestId, mut args: Fields) -> Immediate {
        let drain_ms = read_drain(&mut args)?;
        let sub = read_id(&mut args, "sub")?;
        match sub.and_then(|sub| self.cx.subs.get_mut(sub)) {
            None => {}
            Some(results) if sub == Some(RESULTS) => {
                if !results.detach(&mut self.cx.io, drain_ms, id) {
                    return Ok(None);
                }
            }
            Some(sub) => {
                sub.close(&mut self.cx.io, drain_ms, Some(id));
                return Ok(None);
            }
        }
        done()
    }

    fn cancel(&mut self, request: Option<RequestId>) -> Immediate {
        let Some(request) = request else { return done() };
        let waited = self.connected_waiters.extract_if(.., |waiter| *waiter == request).count()
            + self.flushes.extract_if(.., |flush| flush.0 == request).count();
        if waited > 0 || self.cx.subs.values_mut().any(|sub| sub.cancel_caught_up(request)) {
            self.cx.io.done(request, Err(Error::cancelled()));
        }
        self.protocol.cancel(&mut self.cx, Some(request));
        done()
    }

    fn close(&mut self, id: RequestId, mut args: Fields) -> Immediate {
        let drain_ms = read_drain(&mut args)?;
        self.protocol.cancel(&mut self.cx, None);
        for sub in self.cx.subs.ids().into_iter().filter(|sub| *sub != RESULTS) {
            self.protocol.stop(&mut self.cx, sub);
            match self.cx.subs.get_mut(sub) {
                Some(eraser) if eraser.is_eraser() => eraser.limit_wait_for_lock(&mut self.cx.io),
                Some(sub) => sub.close(&mut self.cx.io, drain_ms, None),
                None => {}
            }
        }
        for link in self.cx.links.ids() {
            self.cx.remove_link(link);
        }
        self.drain_until = self.drain_until.min(self.cx.io.now.after(drain_ms));
        self.closers.get_or_insert_default().push(id);
        Ok(None)
    }

    pub(super) fn finish_close(&mut self) {
        let finished = self.cx.subs.is_empty() && self.committer.is_idle();
        for request in self.closers.iter_mut().filter(|_| finished).flat_map(std::mem::take) {
            self.cx.io.done(request, self.close_result.clone().map(|()| String::from("null")));
        }
    }
}

fn read_id(args: &mut Fields, name: &str) -> Result<Option<u32>> {
    Ok(args.take(name).integer(0, u32::MAX.into())?.map(|id| id as u32))
}

fn read_drain(args: &mut Fields) -> Result<u64> {
    let mut options = args.take("options").object()?.at_root();
    let drain_ms = options.take("drainMs").millis(0, DRAIN_MS)?;
    options.finish()?;
    Ok(drain_ms)
}

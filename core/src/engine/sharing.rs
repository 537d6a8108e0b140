//! Gives each step in sharing to the hub, the member or the outbox.

use crate::api::{Error, Immediate, RequestId, Response, Role, Share, SubId};
use crate::protocol::Mechanisms;
use crate::runtime::WriteId;
use crate::sharing::{Hub, Member};

/// Only that of the engine's role is ever used.
#[derive(Default)]
pub(super) struct Sharing {
    pub hub: Hub,
    pub member: Member,
}

impl Sharing {
    /// `adopted` gets the writes that the protocol must take on.
    pub fn request(
        &mut self,
        mechanisms: &mut Mechanisms,
        id: RequestId,
        share: Share,
        adopted: &mut Vec<WriteId>,
    ) -> Immediate {
        let Mechanisms { io, subs, outbox, .. } = mechanisms;
        let outbox = outbox.as_mut().ok_or_else(|| Error::no_such_call("outbox"));
        let response = match share {
            Share::Position { sub } => {
                return self.member.position(io, id, sub, subs.get_mut(sub).ok_or_else(Error::closed)?);
            }
            Share::Deliver { sub, parcel } => {
                return self.member.deliver(
                    io,
                    id,
                    (sub, subs.get_mut(sub).ok_or_else(Error::closed)?),
                    &parcel,
                );
            }
            Share::Pull { sub } => return self.hub.pull(io, id, sub),
            Share::Follow { sub, group, position } => {
                self.hub.follow(
                    io,
                    (sub, subs.get_mut(sub).ok_or_else(Error::closed)?),
                    &group,
                    &position,
                )?;
                Response::Done
            }
            Share::Regroup { sub, group } => self.hub.regroup(sub, &group),
            Share::Leave { sub } => {
                self.hub.leave(io, sub);
                Response::Done
            }
            Share::AdoptOutbox { records } => Response::Found(outbox?.adopt(io, records, adopted)?),
            Share::WaitBehind { key } => {
                outbox?.wait_behind(io, key);
                Response::Done
            }
            Share::AddResult { json } => outbox?.results_mut().add(io, json).map(|()| Response::Done)?,
        };
        Ok(Some(response))
    }

    /// Something has changed in a subscription, or it has gone.
    pub fn run(&mut self, Mechanisms { io, subs, .. }: &mut Mechanisms, id: SubId) {
        match io.settings().role {
            Some(Role::Hub) => self.hub.run(io, subs, id),
            Some(Role::Member) => self.member.run(io, id, subs.get_mut(id)),
            None => {}
        }
    }
}

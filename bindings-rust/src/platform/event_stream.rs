//! Passes one HTTP response to the core as it arrives, on either platform.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::select;
use restitch_core::{Close, Input, SocketId, Target};
use tokio::sync::watch;

use super::MaybeSend;
use super::current::fetch::Body;
use crate::callback::catching_async;
use crate::host::Link;

/// Dropping it ends the request.
pub(crate) struct EventStream {
    is_paused: watch::Sender<bool>,
}

impl EventStream {
    /// Returns the task that does the work, too.
    pub fn dial(
        link: Arc<Link>,
        socket: SocketId,
        target: Target,
    ) -> (Self, impl Future<Output = ()> + MaybeSend + 'static) {
        let (is_paused, pauses) = watch::channel(false);
        let task = async move {
            select(pin!(hung_up(pauses.clone())), pin!(serve(&link, socket, target, pauses))).await;
        };
        (Self { is_paused }, task)
    }

    pub fn pause_reads(&self, is_paused: bool) {
        self.is_paused.send_replace(is_paused);
    }
}

pub(super) async fn hung_up(mut pauses: watch::Receiver<bool>) {
    while pauses.changed().await.is_ok() {}
}

async fn serve(link: &Link, socket: SocketId, target: Target, mut pauses: watch::Receiver<bool>) {
    let reading = catching_async(read(link, socket, target, &mut pauses));
    let close = match reading.await.unwrap_or_else(|panic| Err(panic.to_string())) {
        Ok(()) => Close { code: Close::NORMAL, ..Close::default() },
        Err(reason) => Close { code: Close::NO_CODE, reason, ..Close::default() },
    };
    _ = pauses.wait_for(|is_paused| !is_paused).await;
    link.handle(Input::Closed { socket, close });
}

async fn read(
    link: &Link,
    socket: SocketId,
    target: Target,
    pauses: &mut watch::Receiver<bool>,
) -> Result<(), String> {
    let (status, headers, mut body) = Body::get(target).await?;
    link.handle(Input::Responded { socket, status, headers, can_pause: Body::CAN_PAUSE });
    while let Some(bytes) = body.next().await? {
        _ = pauses.wait_for(|is_paused| !is_paused).await;
        link.handle(Input::Binary { socket, bytes });
    }
    Ok(())
}

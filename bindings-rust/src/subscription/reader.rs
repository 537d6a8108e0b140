//! Follows the core's steps for one subscription, and holds the items that it has taken.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use restitch_core::{ClientRequest, ConsumeOptions, ErrorCode, Next, Offer, Taken, Token};

use super::line::Line;
use crate::host::unexpected;
use crate::item::Receipt;
use crate::{Result, platform};

pub(super) struct Reader {
    line: Arc<Line>,
    held: HashMap<Token, Offer>,
}

impl Reader {
    /// Makes this the subscription's one consumer.
    pub fn attach(line: &Arc<Line>, options: ConsumeOptions) -> Result<Self> {
        if !line.has_ended() {
            match line.link.ask(ClientRequest::Consume { sub: line.id, options }) {
                // A subscription that is closed before it is read simply ends.
                Err(error) if error.code != ErrorCode::Closed => return Err(error),
                _ => {}
            }
        }
        Ok(Self { line: Arc::clone(line), held: HashMap::new() })
    }

    /// The next item, or `None` once the subscription is closing. `on_taken` sees each item ahead of its turn.
    pub fn poll(&mut self, cx: &Context, mut on_taken: impl FnMut(&Offer)) -> Poll<Result<Option<Receipt>>> {
        let Self { line, held } = self;
        line.mailbox.listen(cx.waker());
        if line.has_ended() {
            return Poll::Ready(Ok(None));
        }
        if line.mailbox.is_yielding() && line.link.failure().is_none() {
            return Poll::Pending;
        }
        let hold = |taken: Taken| {
            if taken.forgets {
                held.clear();
            }
            for offer in taken.offers {
                on_taken(&offer);
                held.insert(offer.token, offer);
            }
        };
        match line.link.enter_for_app(|driver| driver.next(line.id, hold))? {
            Next::Item(token) => {
                let offer = held.remove(&token).ok_or_else(unexpected)?;
                Poll::Ready(Ok(Some(Receipt { offer, line: Arc::clone(line) })))
            }
            Next::Yield => {
                let mailbox = Arc::clone(&line.mailbox);
                mailbox.set_yielding(true);
                line.link.host().runtime().spawn(async move {
                    platform::next_turn().await;
                    mailbox.set_yielding(false);
                    mailbox.wake();
                });
                Poll::Pending
            }
            Next::Wait => Poll::Pending,
            Next::Done => Poll::Ready(Ok(None)),
        }
    }
}

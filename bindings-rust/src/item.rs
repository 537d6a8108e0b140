//! What a subscription yields.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use restitch_core::{CaughtUp, Gap, ItemKind, Offer, Outcome, Source};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::subscription::Line;
use crate::{Result, json};

/// One step of a subscription whose events parse as `E`.
#[derive(Debug)]
pub enum Item<E> {
    /// One event from a server.
    Event(EventItem<E>),
    /// A range in which events may be missing.
    Gap(Delivered<Gap>),
    /// You now have everything that the servers had. It comes again after each catch-up.
    CaughtUp(Delivered<CaughtUp>),
}

/// An event, with the means to acknowledge it.
pub type EventItem<E> = Delivered<Payload<E>>;

/// Writes the methods that every item has, given a private `receipt`.
macro_rules! receipt_methods {
    () => {
        /// Says that you have finished with it. Only `Ack::Manual` needs this.
        pub fn ack(&self) {
            self.receipt().settle(&Outcome::Ack);
        }

        /// Settles it unused, so that a journal's history leaves it out.
        pub fn discard(&self) {
            self.receipt().settle(&Outcome::Discard);
        }

        /// The position just after it, to keep and pass back as `Start::Checkpoint`.
        pub fn checkpoint(&self) -> String {
            self.receipt().offer.checkpoint()
        }

        /// Whether you may have seen it before, in this run or an earlier one.
        pub fn redelivered(&self) -> bool {
            self.receipt().offer.redelivered()
        }

        /// 1 the first time that a handler gets it.
        pub fn attempt(&self) -> u32 {
            self.receipt().offer.attempt
        }
    };
}

impl<E> Item<E> {
    fn receipt(&self) -> &Receipt {
        match self {
            Self::Event(event) => &event.receipt,
            Self::Gap(gap) => &gap.receipt,
            Self::CaughtUp(caught_up) => &caught_up.receipt,
        }
    }

    receipt_methods!();
}

/// A value from a subscription, with the means to acknowledge it. It dereferences to the value.
pub struct Delivered<T> {
    value: T,
    receipt: Receipt,
}

impl<T> Delivered<T> {
    /// Makes the value from the item's JSON.
    pub(crate) fn read(receipt: Receipt, read: impl FnOnce(&str) -> Result<T>) -> Result<Self> {
        Ok(Self { value: read(&receipt.offer.item.payload)?, receipt })
    }

    fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    receipt_methods!();

    /// The value alone. Under `Ack::Manual`, acknowledge it first.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> Deref for Delivered<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Delivered<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.value.fmt(formatter)
    }
}

/// An event's JSON and where it came from. Nothing is parsed until you ask.
pub struct Payload<E> {
    item: Arc<restitch_core::Item>,
    event: PhantomData<fn() -> E>,
}

impl<E> Payload<E> {
    /// The event, as the protocol's own type.
    pub fn parse(&self) -> Result<E>
    where
        E: DeserializeOwned,
    {
        self.parse_as()
    }

    /// The event, as a type of yours. It fails with `BadFrame` if the JSON does not fit.
    pub fn parse_as<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        json::parse(self.raw()).map_err(|error| error.at(self.server()))
    }

    /// The event's JSON, with every digit of its numbers.
    pub fn raw(&self) -> &str {
        &self.item.payload
    }

    /// The event's identity.
    pub fn id(&self) -> &str {
        &self.item.id
    }

    /// The URL of the server that sent it.
    pub fn server(&self) -> &str {
        &self.item.server
    }

    /// How it reached the client.
    pub fn source(&self) -> Source {
        self.item.source
    }

    /// Its topic in a custom protocol, and otherwise empty.
    pub fn topic(&self) -> &str {
        &self.item.topic
    }

    /// Its position in a custom protocol's topic.
    pub fn cursor(&self) -> &str {
        &self.item.cursor
    }
}

impl<E> fmt::Debug for Payload<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.item.fmt(formatter)
    }
}

/// An item's place in its subscription.
#[derive(Clone)]
pub struct Receipt {
    pub(crate) offer: Offer,
    pub(crate) line: Arc<Line>,
}

impl Receipt {
    pub(crate) fn settle(&self, outcome: &Outcome) {
        self.line.settle(self.offer.token, outcome);
    }
}

/// What a [`Subscription`](crate::Subscription) can yield: an [`Item`], or the result of a write.
/// Other crates cannot implement it.
pub trait StreamItem: Sized {
    /// The items that [`RunOptions::key`](crate::RunOptions::key) is asked about.
    type Keyed;

    #[doc(hidden)]
    fn read(receipt: Receipt) -> Result<Self>;

    #[doc(hidden)]
    fn keyed(&self) -> Option<&Self::Keyed>;
}

impl<E> StreamItem for Item<E> {
    type Keyed = EventItem<E>;

    fn read(receipt: Receipt) -> Result<Self> {
        match receipt.offer.item.kind {
            ItemKind::Gap => Delivered::read(receipt, |text| json::parse(text)).map(Self::Gap),
            ItemKind::CaughtUp => Delivered::read(receipt, |text| json::parse(text)).map(Self::CaughtUp),
            ItemKind::Event | ItemKind::Result => {
                let value = Payload { item: Arc::clone(&receipt.offer.item), event: PhantomData };
                Ok(Self::Event(Delivered { value, receipt }))
            }
        }
    }

    fn keyed(&self) -> Option<&EventItem<E>> {
        match self {
            Self::Event(event) => Some(event),
            Self::Gap(_) | Self::CaughtUp(_) => None,
        }
    }
}

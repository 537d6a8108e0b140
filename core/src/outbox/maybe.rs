//! A client's outbox, if its protocol has writes.

use super::writes::Outbox;

/// In a build without writes the compiler can see that it is empty, and leaves the outbox's code out.
#[derive(Default)]
pub(crate) struct MaybeOutbox(#[cfg(feature = "writes")] Option<Outbox>);

#[cfg(feature = "writes")]
impl MaybeOutbox {
    pub fn as_ref(&self) -> Option<&Outbox> {
        self.0.as_ref()
    }

    pub fn as_mut(&mut self) -> Option<&mut Outbox> {
        self.0.as_mut()
    }

    pub fn set(&mut self, outbox: Option<Outbox>) {
        self.0 = outbox;
    }
}

#[cfg(not(feature = "writes"))]
impl MaybeOutbox {
    pub fn as_ref(&self) -> Option<&Outbox> {
        None
    }

    pub fn as_mut(&mut self) -> Option<&mut Outbox> {
        None
    }

    pub fn set(&mut self, _: Option<Outbox>) {}
}

//! The numbers that name things between the engine and its host. None is ever reused.

/// One dial and the connection that follows.
pub type SocketId = u32;
/// One asynchronous question to the host.
pub type CallId = u32;
/// One request by the app. It is above zero.
pub type RequestId = u32;
/// A subscription, named by the request that made it.
pub type SubId = u32;
/// An item's place in its subscription's buffer.
pub type Token = u64;

/// Stands for a subscription in the calls that read the results of writes.
pub const RESULTS: SubId = 0;

/// A key and its opaque value in the store.
pub type Record = (String, Vec<u8>);

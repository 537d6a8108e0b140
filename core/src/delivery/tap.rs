//! What a protocol has asked to store for a subscription whose position another client must know.

/// It is emptied by whoever passes it on.
#[derive(Default)]
pub(crate) struct Tap {
    /// The latest body for each key, or `None` to delete it.
    pub records: Vec<(String, Option<Vec<u8>>)>,
    /// They must be committed before the app gets another item.
    pub commits_first: bool,
}

impl Tap {
    pub fn store(&mut self, key: &str, body: Option<&[u8]>) {
        self.records.retain(|record| record.0 != key);
        self.records.push((key.to_owned(), body.map(<[u8]>::to_vec)));
    }
}

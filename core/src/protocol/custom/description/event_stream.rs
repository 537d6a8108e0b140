//! Server-Sent Events, parsed by the rules of the WHATWG's HTML standard from bytes that may be cut anywhere.

use crate::json::{Json, Object, quote};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// What a line may have beside its data.
const LINE_OVERHEAD: usize = 16;

/// What a stream has said.
pub(crate) enum Block {
    /// The JSON of `{ event, data, id }`. It has an `id` only if its own block set one, and may have only that.
    Frame(String),
    /// The wait before a redial, in milliseconds.
    Retry(u64),
    /// The block that is being read has passed the limit. Its data is dropped as it comes.
    TooLarge,
}

#[derive(Default)]
struct Fields {
    event: String,
    data: Option<String>,
    id: Option<String>,
    is_too_large: bool,
}

/// One response's body.
#[derive(Default)]
pub(crate) struct EventStream {
    bytes: Vec<u8>,
    /// How many of those have been read.
    read: usize,
    line: Vec<u8>,
    is_line_too_long: bool,
    /// The last line ended with a CR, to which an LF may belong.
    follows_cr: bool,
    has_had_line: bool,
    fields: Fields,
}

impl EventStream {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.read));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn unread_bytes(&self) -> usize {
        self.bytes.len() - self.read
    }

    /// `None` means that it needs more bytes. With `keeps_text`, data is a string even if it is JSON.
    pub fn next(&mut self, most_bytes: usize, keeps_text: bool) -> Option<Block> {
        while let Some(first) = self.bytes.get(self.read) {
            self.read += usize::from(std::mem::take(&mut self.follows_cr) && *first == b'\n');
            let rest = &self.bytes[self.read..];
            let end = memchr::memchr2(b'\n', b'\r', rest);
            let part = &rest[..end.unwrap_or(rest.len())];
            self.is_line_too_long |= self.line.len() + part.len() > most_bytes + LINE_OVERHEAD;
            if self.is_line_too_long {
                self.line = Vec::new();
                if !std::mem::replace(&mut self.fields.is_too_large, true) {
                    return Some(Block::TooLarge);
                }
            } else {
                self.line.extend_from_slice(part);
            }
            self.follows_cr = end.is_some_and(|end| rest[end] == b'\r');
            self.read += part.len() + usize::from(end.is_some());
            if let Some(block) = end.and_then(|_| self.end_line(most_bytes, keeps_text)) {
                return Some(block);
            }
        }
        None
    }

    fn end_line(&mut self, most_bytes: usize, keeps_text: bool) -> Option<Block> {
        let (bytes, is_first) =
            (std::mem::take(&mut self.line), !std::mem::replace(&mut self.has_had_line, true));
        if std::mem::take(&mut self.is_line_too_long) {
            return None;
        }
        let line = String::from_utf8_lossy(
            bytes.strip_prefix(BYTE_ORDER_MARK).filter(|_| is_first).unwrap_or(&bytes),
        );
        if line.is_empty() {
            return std::mem::take(&mut self.fields).into_frame(keeps_text).map(Block::Frame);
        }
        let (name, value) = line.split_once(':').unwrap_or((&line, ""));
        self.fields.set(name, value.strip_prefix(' ').unwrap_or(value), most_bytes)
    }
}

impl Fields {
    fn set(&mut self, name: &str, value: &str, most_bytes: usize) -> Option<Block> {
        match name {
            "event" => value.clone_into(&mut self.event),
            "id" if !value.contains('\0') => self.id = Some(value.to_owned()),
            "retry" if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) => {
                return Some(Block::Retry(value.parse().unwrap_or(u64::MAX)));
            }
            "data" if !self.is_too_large => {
                let separator = if self.data.is_some() { "\n" } else { "" };
                let data = self.data.get_or_insert_default();
                data.extend([separator, value]);
                self.is_too_large = data.len() > most_bytes;
                return self.is_too_large.then_some(Block::TooLarge);
            }
            _ => {}
        }
        None
    }

    fn into_frame(self, keeps_text: bool) -> Option<String> {
        let frame = Object::new().maybe_text("id", self.id.as_deref());
        let Some(data) = self.data.filter(|_| !self.is_too_large) else {
            return self.id.map(|_| frame.end());
        };
        // The space around a number or a word may be part of a streamed text.
        let is_whole = |json: &Json| json.raw().len() == data.len() || json.raw().starts_with(['{', '[']);
        let json = Json::parse(&data).ok().filter(|json| !keeps_text && is_whole(json));
        let event = if self.event.is_empty() { "message" } else { &self.event };
        Some(
            frame
                .text("event", event)
                .raw("data", &json.map_or_else(|| quote(&data), |it| it.raw().into()))
                .end(),
        )
    }
}

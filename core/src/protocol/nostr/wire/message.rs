//! What relays say.

use std::sync::Arc;

use super::event::{Event, LATEST_TIME};
use crate::collections::fingerprint;
use crate::json::Json;
use crate::storage::Stamp;

/// A REQ or NEG-OPEN of ours. Ids are never reused, so a late answer finds nothing.
pub(crate) type ReqId = u32;

pub(crate) fn wire_id(id: ReqId) -> String {
    format!("\"r{id}\"")
}

/// The id of one REQ among those that a large live subscription takes.
pub(crate) fn wire_part_id(id: ReqId, part: usize) -> String {
    if part == 0 { wire_id(id) } else { format!("\"r{id}-{part}\"") }
}

fn read_id(text: &str) -> ReqId {
    text.strip_prefix('r').and_then(|id| id.split('-').next()?.parse().ok()).unwrap_or(0)
}

/// NIP-67: whether the relay sent every stored match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hint {
    #[default]
    None,
    Finish,
    More,
}

pub(crate) enum Message {
    Event(ReqId, Arc<Event>),
    /// An EVENT that cannot be used. It still counts towards its page's length.
    Unusable(ReqId),
    /// An EVENT over the size limit: its date, and a stand-in for its id that no real one equals.
    TooLarge(ReqId, Stamp),
    Eose(ReqId, Hint),
    Closed(ReqId, String),
    /// With whether it is approximate.
    Count(ReqId, u64, bool),
    Notice(String),
    Auth(String),
    Ok {
        id: String,
        accepted: bool,
        text: String,
    },
    Reconcile(ReqId, String),
    ReconcileFailed(ReqId),
}

pub(crate) enum Unreadable {
    Frame(&'static str),
    Event(ReqId, &'static str),
}

impl Message {
    pub fn read(text: &str) -> Result<Self, Unreadable> {
        // Nearly every frame is a plain EVENT, and scanning it once and not twice saves much of its cost.
        if let Some(([_, id, event], members)) =
            text.starts_with(r#"["EVENT",""#).then(|| Json::parse_pair_and_object(text)).flatten()
        {
            let id = read_id(&id.to_text());
            return Self::event(id, Event::from_members(event, members));
        }
        let items = Json::parse_items(text).map_err(Unreadable::Frame)?;
        let text_at = |at: usize| items.get(at).and_then(|item| item.as_lossy_str());
        let (Some(kind), Some(first)) = (text_at(0), text_at(1)) else {
            return Err(Unreadable::Frame("it does not start with two strings"));
        };
        let id = read_id(&first);
        Ok(match &*kind {
            "EVENT" => Self::event(id, Event::read(items.get(2).copied().unwrap_or(Json::NULL)))?,
            "EOSE" => {
                let hints = items.get(2).and_then(|hints| hints.items()).unwrap_or_default();
                let has = |hint: &str| hints.iter().any(|item| item.to_text() == hint);
                Self::Eose(
                    id,
                    if has("more") {
                        Hint::More
                    } else if has("finish") {
                        Hint::Finish
                    } else {
                        Hint::None
                    },
                )
            }
            "CLOSED" => Self::Closed(id, text_at(2).unwrap_or_default().into()),
            "COUNT" => {
                let member = |name| items.get(2).and_then(|body| body.get(name));
                let count = member("count")
                    .and_then(Json::as_u64)
                    .ok_or(Unreadable::Frame("its COUNT has no count"))?;
                Self::Count(id, count, member("approximate").and_then(Json::as_bool) == Some(true))
            }
            "NOTICE" => Self::Notice(first.into()),
            "AUTH" => Self::Auth(first.into()),
            "OK" => Self::Ok {
                id: first.into(),
                accepted: items
                    .get(2)
                    .and_then(|item| item.as_bool())
                    .ok_or(Unreadable::Frame("its OK has no verdict"))?,
                text: text_at(3).unwrap_or_default().into(),
            },
            "NEG-MSG" => Self::Reconcile(id, text_at(2).unwrap_or_default().into()),
            "NEG-ERR" => Self::ReconcileFailed(id),
            _ => return Err(Unreadable::Frame("its type is unknown")),
        })
    }

    fn event(id: ReqId, event: Result<Event, &'static str>) -> Result<Self, Unreadable> {
        event.map(|event| Self::Event(id, Arc::new(event))).map_err(|cause| Unreadable::Event(id, cause))
    }

    /// For a frame too large or too broken to parse: whose EVENT it starts out as.
    pub fn salvage(text: &str) -> Option<Self> {
        let mut quoted = text.splitn(5, '"').skip(1).step_by(2);
        (quoted.next()? == "EVENT").then(|| Some(Self::Unusable(read_id(quoted.next()?))))?
    }

    /// The same for a frame over the size limit.
    pub fn salvage_oversized(text: &str) -> Option<Self> {
        let Self::Unusable(id) = Self::salvage(text)? else { return None };
        Some(Self::oversized(id, text))
    }

    /// An event over the size limit, with its date if a search finds one.
    pub fn oversized(id: ReqId, text: &str) -> Self {
        // Quotes within strings are escaped, and a tag's are not followed by a colon.
        let value = |key: &str| {
            let mut rests = text.split(key).skip(1);
            let rest = rests.find_map(|rest| rest.trim_start().strip_prefix(':'))?;
            rest.split([',', '}']).next().map(str::trim)
        };
        let at = value("\"created_at\"").and_then(|at| at.parse().ok()).filter(|at| *at <= LATEST_TIME);
        at.zip(value("\"id\"")).map_or(Self::Unusable(id), |(at, event)| {
            Self::TooLarge(id, Stamp::from_fingerprint(at, fingerprint(event)))
        })
    }
}

/// What to do about a relay's CLOSED, OK or NOTICE text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    TooManySubscriptions,
    TooFast {
        wait_ms: Option<u64>,
    },
    NeedsAuth,
    Duplicate,
    Final,
    /// The relay says that the fault is its own.
    Error,
    /// The text has no known prefix.
    Passing,
}

impl Refusal {
    pub fn of(text: &str) -> Self {
        const TOO_MANY: [&str; 6] = [
            "too many subscriptions",
            "too many concurrent reqs",
            "too many reqs",
            "concurrent subscription",
            "subscription limit",
            "max subscriptions",
        ];
        // strfry puts `ERROR: ` before the standard prefix.
        let text = text.strip_prefix("ERROR: ").unwrap_or(text).to_ascii_lowercase();
        if TOO_MANY.iter().any(|phrase| text.contains(phrase)) {
            return Self::TooManySubscriptions;
        }
        match text.split(':').next().unwrap_or_default().trim() {
            "rate-limited" => {
                let seconds = text
                    .split_once("retry in ")
                    .and_then(|(_, rest)| rest.split('s').next()?.parse::<u64>().ok());
                Self::TooFast { wait_ms: seconds.map(|seconds| seconds.clamp(1, 300) * 1000) }
            }
            "auth-required" => Self::NeedsAuth,
            "duplicate" => Self::Duplicate,
            "blocked" | "restricted" | "invalid" | "unsupported" | "pow" | "mute" | "bad req" => Self::Final,
            "error" => Self::Error,
            _ => Self::Passing,
        }
    }

    /// Whether the relay has said that a later try may work.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TooFast { .. } | Self::Error)
    }
}

#[cfg(test)]
mod tests {
    use super::Message;
    use super::Refusal::{self, *};

    #[test]
    fn an_event_keeps_its_own_text_however_its_frame_is_spaced() {
        let event = format!(
            r#"{{ "id":"{}","pubkey":"","created_at":1,"kind":1,"tags":[],"content":"]" }}"#,
            "a".repeat(64)
        );
        for (before, after) in [
            (r#"["EVENT","r7","#, "]"),
            ("[\"EVENT\",\"r7\" ,\n", "\t] \r\n"),
            (r#"[ "EVENT", "r7", "#, ", 1]"),
        ] {
            let Ok(Message::Event(id, read)) = Message::read(&[before, &event, after].concat()) else {
                panic!("{before}")
            };
            assert_eq!((id, &read.json), (7, &event));
        }
    }

    #[test]
    fn real_relays_refusals_are_classified() {
        for (text, expected) in [
            ("ERROR: auth-required: members only", NeedsAuth),
            ("ERROR: bad req: unrecognised filter item", Final),
            ("ERROR: too many concurrent REQs", TooManySubscriptions),
            ("Subscription error: Maximum concurrent subscription count reached", TooManySubscriptions),
            ("rate-limited: too many REQs", TooManySubscriptions),
            ("rate-limited: too many concurrent requests", TooFast { wait_ms: None }),
            ("rate-limited: quota exceeded; retry in 3s", TooFast { wait_ms: Some(3000) }),
            ("restricted: not a channel member", Final),
            ("duplicate: exists", Duplicate),
            ("error: shutting down", Error),
            ("", Passing),
        ] {
            assert_eq!(Refusal::of(text), expected, "{text}");
        }
    }
}

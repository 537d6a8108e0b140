//! A face in Rust, joined to a relay that answers from inside the transport's own calls.

#![allow(dead_code, reason = "each test file uses a part")]

mod reader;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use restitch_core::{
    Asked, ConnectOptions, ConnectionState, Error, ErrorCode, Function, Named, Response, RetryOptions,
    Status, jetstream, nostr,
};
use restitch_uniffi::{
    Bytes, NativeAppStore, NativeClient, NativeCredentials, NativeError, NativeFilter, NativeFunctions,
    NativeHeader, NativeListener, NativeLogEntry, NativeNostrFilter, NativeProtocol, NativeReply,
    NativeRequest, NativeStore, NativeSubscribeOptions, NativeTransport, NativeWaiter,
};
use serde_json::{Value, json};

use self::reader::Reader;

pub type Answer = Result<(), NativeError>;
/// Runs at the start of each callback, with its name. An error is what the callback throws.
pub type Hook = Box<dyn Fn(&Face, &str) -> Answer + Send + Sync>;

pub const WAIT: i64 = -2;
pub const DONE: i64 = -3;
pub const CLOSE: NativeRequest = NativeRequest::Close { drain_ms: None };

/// Read once, so that every relay has the same events: an id under another time is another event.
static NEWEST_EVENT_AT: LazyLock<u64> = LazyLock::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn thrown(reason: &str) -> NativeError {
    uniffi::UnexpectedUniFFICallbackError::new(reason).into()
}

#[derive(Default)]
pub struct Setup {
    pub events: u64,
    pub credentials: bool,
    /// The test sends the frames itself.
    pub is_jetstream: bool,
    pub store: Option<Arc<NativeStore>>,
    pub app_store: Option<Arc<dyn NativeAppStore>>,
    pub hook: Option<Hook>,
}

#[derive(Default)]
pub struct Face {
    client: OnceLock<Weak<NativeClient>>,
    me: Weak<Self>,
    hook: Option<Hook>,
    events: Vec<Value>,
    readers: Mutex<HashMap<u32, Arc<Reader>>>,
    pub reports: Mutex<Vec<Error>>,
    pub status: Mutex<Status>,
    pub open_sockets: Mutex<Vec<u32>>,
    pub has_broken_down: AtomicBool,
}

pub fn connect(setup: Setup) -> (Arc<NativeClient>, Arc<Face>) {
    let event = |index: u64| {
        json!({ "id": format!("{index:064x}"), "pubkey": "a".repeat(64), "sig": "0".repeat(128),
            "created_at": *NEWEST_EVENT_AT - index, "kind": 1, "tags": [], "content": "" })
    };
    let events = (0..setup.events).map(event).collect();
    let face = Arc::new_cyclic(|me| Face { me: me.clone(), hook: setup.hook, events, ..Face::default() });
    let retry = RetryOptions { initial_delay_ms: Some(5), max_delay_ms: Some(20), ..RetryOptions::default() };
    let options = ConnectOptions { retry, has_credentials: setup.credentials, ..ConnectOptions::default() };
    let own = nostr::Options {
        relays: Some(vec!["ws://relay.test".into()]),
        verify: Some(false),
        repair: nostr::RepairOptions { reconcile: Some(false), ..Default::default() },
        limits: nostr::RelayLimits { fetch: Some(false), max_frames: Some(1_000_000), ..Default::default() },
        ..nostr::Options::default()
    };
    let (transport, functions, listener) = (face.clone(), face.clone(), face.clone());
    let wire = match setup.is_jetstream {
        true => NativeProtocol::Jetstream {
            options: jetstream::Options {
                urls: vec!["ws://jetstream.test/subscribe".into()],
                ..Default::default()
            },
        },
        false => NativeProtocol::Nostr { options: own },
    };
    let client =
        NativeClient::new(wire, options, transport, functions, listener, setup.store, setup.app_store)
            .unwrap();
    face.client.set(Arc::downgrade(&client)).unwrap();
    client.start();
    (client, face)
}

impl Face {
    fn client(&self) -> Arc<NativeClient> {
        self.client.get().and_then(Weak::upgrade).expect("the test holds the client")
    }

    fn enter(&self, callback: &str) -> Answer {
        self.hook.as_ref().map_or(Ok(()), |hook| hook(self, callback))
    }

    pub fn begin(&self, request: NativeRequest) -> Arc<Pending> {
        let pending = Arc::new(Pending::default());
        match self.client().request(request, Some(pending.clone())) {
            Ok(Asked::Waiting(id)) => _ = pending.id.set(id),
            Ok(Asked::Answered(response)) => _ = pending.result.set(Ok(response)),
            Err(error) => _ = pending.result.set(Err(error.into_fault())),
        }
        pending
    }

    pub fn request(&self, request: NativeRequest) -> Result<Response, Error> {
        self.begin(request).answer()
    }

    pub fn close(&self) {
        self.request(CLOSE).unwrap();
    }

    pub fn subscribe(&self, name: Option<&str>) -> Result<u32, Error> {
        let filters = vec![NativeNostrFilter { kinds: Some(vec![1]), ..NativeNostrFilter::default() }];
        self.subscribe_to(NativeFilter::Nostr { filters }, name)
    }

    pub fn subscribe_to(&self, filter: NativeFilter, name: Option<&str>) -> Result<u32, Error> {
        let options = NativeSubscribeOptions { name: name.map(String::from), ..Default::default() };
        let response = self.request(NativeRequest::Subscribe { filter, options })?;
        let Response::Subscribed(sub) = response else { panic!("{response:?}") };
        let reader = Arc::new(Reader::new(self.me.clone()));
        self.readers.lock().unwrap().insert(sub, reader.clone());
        let run = NativeRequest::Run { sub, concurrency: 1, max_attempts: None };
        self.client().consume(run, reader).map_err(NativeError::into_fault)?;
        Ok(sub)
    }

    pub fn reader(&self, sub: u32) -> Arc<Reader> {
        self.readers.lock().unwrap()[&sub].clone()
    }

    pub fn await_buffered(&self, sub: u32, count: u64) {
        let stats = || self.request(NativeRequest::Stats { sub: Some(sub) });
        wait_until("all is buffered", || matches!(stats(), Ok(Response::Stats(it)) if it.buffered == count));
    }

    /// Goes on from a handled item as a face does, and returns the next one's token.
    pub fn finish_and_start(&self, sub: u32, token: i64) -> i64 {
        if self.reader(sub).go_on() {
            return token + 1;
        }
        self.client().ack(sub, token);
        self.start_one(sub)
    }

    /// Waits for an item to start, and returns its token.
    pub fn start_one(&self, sub: u32) -> i64 {
        let mut token = WAIT;
        wait_until("there is an item", || {
            token = self.client().next(sub).unwrap();
            token >= 0
        });
        token
    }

    /// Acknowledges items up to `caughtUp` or the end, and counts the events among them.
    pub fn drain(&self, sub: u32) -> Result<u64, Error> {
        let (client, mut events, mut ending) = (self.client(), 0, None);
        wait_until("the subscription has caught up", || {
            while ending.is_none() {
                match client.next(sub) {
                    Ok(DONE) => ending = Some(Ok(events)),
                    Ok(..0) => break,
                    Ok(token) => {
                        client.ack(sub, token);
                        let is_event = self.reader(sub).is_event(token);
                        events += u64::from(is_event);
                        ending = (!is_event).then_some(Ok(events));
                    }
                    Err(error) => ending = Some(Err(error.into_fault())),
                }
            }
            ending.is_some()
        });
        ending.unwrap()
    }

    pub fn state(&self) -> ConnectionState {
        self.status.lock().unwrap().state
    }

    pub fn has_reported(&self, code: ErrorCode, words: &str) -> bool {
        self.reports.lock().unwrap().iter().any(|fault| fault.code == code && fault.message.contains(words))
    }
}

/// One request and its answer.
#[derive(Default)]
pub struct Pending {
    /// Unset if it was answered at once.
    pub id: OnceLock<u32>,
    result: OnceLock<Result<Response, Error>>,
}

impl Pending {
    pub fn answer(&self) -> Result<Response, Error> {
        wait_until("a request is answered", || self.result.get().is_some());
        self.result.wait().clone()
    }
}

impl NativeWaiter for Pending {
    fn done(&self, response: Response) -> Answer {
        self.result.get_or_init(|| Ok(response));
        Ok(())
    }

    fn failed(&self, fault: Error) -> Answer {
        self.result.get_or_init(|| Err(fault));
        Ok(())
    }
}

pub fn pack(frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    frames
        .into_iter()
        .flat_map(|frame| [(frame.len() as u32).to_le_bytes().to_vec(), frame].concat())
        .collect()
}

impl NativeTransport for Face {
    fn dial(&self, socket: u32, _: String, _: Vec<NativeHeader>, _: Vec<String>, _: bool) -> Answer {
        self.enter("dial")?;
        self.open_sockets.lock().unwrap().push(socket);
        self.client().socket_opened(socket, false, false);
        Ok(())
    }

    fn send(&self, socket: u32, text: String) -> Answer {
        self.enter("send")?;
        let frame: Value = serde_json::from_str(&text).unwrap();
        if frame[0] == "REQ" {
            let number = |name: &str, default: u64| frame[2][name].as_u64().unwrap_or(default);
            let range = number("since", 0)..=number("until", u64::MAX);
            let stored =
                self.events.iter().filter(|event| range.contains(&event["created_at"].as_u64().unwrap()));
            let events =
                stored.take(number("limit", 500) as usize).map(|event| json!(["EVENT", frame[1], event]));
            let frames = events.chain([json!(["EOSE", frame[1]])]);
            self.client()
                .socket_frames(socket, Bytes(pack(frames.map(|frame| frame.to_string().into_bytes()))));
        }
        Ok(())
    }

    fn open_stream(&self, _: u32, _: String, _: Vec<NativeHeader>) -> Answer {
        Err(thrown("a relay has no event stream"))
    }

    fn send_bytes(&self, _: u32, _: Bytes) -> Answer {
        Err(thrown("a relay takes only text"))
    }

    fn ping(&self, _: u32) -> Answer {
        self.enter("ping")
    }

    fn pause_reads(&self, _: u32, _: bool) -> Answer {
        self.enter("pause_reads")
    }

    fn hang_up(&self, socket: u32) -> Answer {
        self.open_sockets.lock().unwrap().retain(|open| *open != socket);
        self.enter("hang_up")
    }
}

impl NativeFunctions for Face {
    fn start(&self, call: u32, function: Function) -> Answer {
        assert!(matches!(function, Function::Credentials(_)), "{function:?}");
        self.enter("credentials")?;
        let credentials = NativeCredentials {
            url: Some("ws://relay.test/?token=url-secret".into()),
            headers: Named(vec![("Authorization".into(), "Bearer header-secret".into())]),
            ..NativeCredentials::default()
        };
        self.client().reply(call, NativeReply::Credentials { credentials });
        Ok(())
    }

    fn abort(&self, _: u32) -> Answer {
        self.enter("abort")
    }
}

impl NativeListener for Face {
    fn log(&self, _: NativeLogEntry) -> Answer {
        self.enter("log")
    }

    fn ready(&self, _: u32) -> Answer {
        self.enter("ready")
    }

    fn interrupt(&self, _: u32) -> Answer {
        self.enter("interrupt")
    }

    fn status(&self, status: Status) -> Answer {
        *self.status.lock().unwrap() = status;
        self.enter("status")
    }

    fn report(&self, fault: Error) -> Answer {
        self.reports.lock().unwrap().push(fault);
        self.enter("report")
    }

    fn broke_down(&self) -> Answer {
        self.has_broken_down.store(true, Ordering::SeqCst);
        Ok(())
    }
}

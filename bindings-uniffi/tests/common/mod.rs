//! A face in Rust, joined to a relay that answers from inside the transport's own calls.

#![allow(dead_code, reason = "each test file uses a part")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use restitch_uniffi::{
    Batch, NativeAppStore, NativeClient, NativeError, NativeFault, NativeFunctions, NativeHeader,
    NativeListener, NativeProtocol, NativeStore, NativeTransport,
};
use serde_json::{Value, json};

pub type Answer = Result<(), NativeError>;
/// Runs at the start of each callback, with its name. An error is what the callback throws.
pub type Hook = Box<dyn Fn(&Face, &str) -> Answer + Send + Sync>;

const CREDENTIALS: &str =
    r#"{"url":"ws://relay.test/?token=url-secret","headers":{"Authorization":"Bearer header-secret"}}"#;

pub const TAKE: i64 = -1;
pub const WAIT: i64 = -4;
pub const DONE: i64 = -5;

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
    pub store: Option<Arc<NativeStore>>,
    pub app_store: Option<Arc<dyn NativeAppStore>>,
    pub hook: Option<Hook>,
}

#[derive(Default)]
pub struct Face {
    client: OnceLock<Weak<NativeClient>>,
    hook: Option<Hook>,
    events: Vec<Value>,
    last_id: AtomicU32,
    answers: Mutex<HashMap<u32, Result<String, NativeFault>>>,
    pub reports: Mutex<Vec<NativeFault>>,
    pub status: Mutex<Value>,
    pub open_sockets: Mutex<Vec<u32>>,
    pub has_broken_down: AtomicBool,
}

pub fn connect(setup: Setup) -> (Arc<NativeClient>, Arc<Face>) {
    let event = |index: u64| {
        json!({ "id": format!("{index:064x}"), "pubkey": "a".repeat(64), "sig": "0".repeat(128),
            "created_at": *NEWEST_EVENT_AT - index, "kind": 1, "tags": [], "content": "" })
    };
    let events = (0..setup.events).map(event).collect();
    let face = Arc::new(Face { hook: setup.hook, events, ..Face::default() });
    let options = json!({ "relays": ["ws://relay.test"], "verify": false, "credentials": setup.credentials,
        "retry": { "initialDelayMs": 5, "maxDelayMs": 20 }, "repair": { "reconcile": false },
        "limits": { "fetch": false, "maxFrames": 1_000_000 } });
    let (transport, functions, listener) = (face.clone(), face.clone(), face.clone());
    let (nostr, options) = (NativeProtocol::Nostr, options.to_string());
    let client =
        NativeClient::new(nostr, options, transport, functions, listener, setup.store, setup.app_store)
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

    /// Makes a request and returns its id.
    pub fn begin(&self, name: &str, args: Value) -> u32 {
        let id = self.last_id.fetch_add(1, Ordering::SeqCst) + 1;
        if let Some(answer) = self.client().request(id, name.into(), args.to_string()).transpose() {
            self.answers.lock().unwrap().insert(id, answer.map_err(NativeError::into_fault));
        }
        id
    }

    pub fn answer(&self, id: u32) -> Result<String, NativeFault> {
        wait_until("a request is answered", || self.answers.lock().unwrap().contains_key(&id));
        self.answers.lock().unwrap().remove(&id).unwrap()
    }

    pub fn request(&self, name: &str, args: Value) -> Result<String, NativeFault> {
        self.answer(self.begin(name, args))
    }

    pub fn close(&self) {
        self.request("close", json!({})).unwrap();
    }

    pub fn subscribe(&self, options: Value) -> Result<u32, NativeFault> {
        let sub = self.begin("subscribe", json!({ "filters": { "kinds": [1] }, "options": options }));
        self.answer(sub)?;
        self.request("consume", json!({ "sub": sub, "options": { "run": true } }))?;
        Ok(sub)
    }

    /// Acknowledges items up to `caughtUp` or the end, and counts the events among them.
    pub fn drain(&self, sub: u32) -> Result<u64, NativeFault> {
        let (client, mut kinds, mut events, mut ending) = (self.client(), HashMap::new(), 0, None);
        wait_until("the subscription has caught up", || {
            while ending.is_none() {
                match client.step(sub) {
                    Ok(TAKE) => kinds.extend(kinds_in(&client.take(sub).0)),
                    Ok(DONE) => ending = Some(Ok(events)),
                    Ok(..0) => break,
                    Ok(token) => {
                        client.ack(sub, token);
                        events += u64::from(kinds[&token] == 0);
                        ending = (kinds[&token] == 2).then_some(Ok(events));
                    }
                    Err(error) => ending = Some(Err(error.into_fault())),
                }
            }
            ending.is_some()
        });
        ending.unwrap()
    }

    pub fn has_reported(&self, code: &str, words: &str) -> bool {
        self.reports.lock().unwrap().iter().any(|fault| fault.code == code && fault.message.contains(words))
    }
}

fn kinds_in(mut batch: &[u8]) -> Vec<(i64, u8)> {
    let mut kinds = Vec::new();
    while let Some((header, rest)) = batch.split_first_chunk::<40>() {
        kinds.push((i64::from_le_bytes(header[..8].try_into().unwrap()), header[12]));
        let lengths = header[16..].chunks(4).map(|bytes| u32::from_le_bytes(bytes.try_into().unwrap()));
        batch = &rest[lengths.sum::<u32>() as usize..];
    }
    kinds
}

pub fn pack(frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    frames
        .into_iter()
        .flat_map(|frame| [(frame.len() as u32).to_le_bytes().to_vec(), frame].concat())
        .collect()
}

impl NativeTransport for Face {
    fn dial(&self, socket: u32, _: String, _: Vec<NativeHeader>, _: Vec<String>) -> Answer {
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
                .socket_frames(socket, Batch(pack(frames.map(|frame| frame.to_string().into_bytes()))));
        }
        Ok(())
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
    fn start(&self, call: u32, name: String, _: String) -> Answer {
        self.enter(&name)?;
        self.client().reply_text(call, String::from(CREDENTIALS));
        Ok(())
    }

    fn abort(&self, _: u32) -> Answer {
        self.enter("abort")
    }
}

impl NativeListener for Face {
    fn ready(&self, _: u32) -> Answer {
        self.enter("ready")
    }

    fn interrupt(&self, _: u32) -> Answer {
        self.enter("interrupt")
    }

    fn status(&self, json: String) -> Answer {
        *self.status.lock().unwrap() = serde_json::from_str(&json).unwrap();
        self.enter("status")
    }

    fn done(&self, request: u32, json: String) -> Answer {
        self.answers.lock().unwrap().insert(request, Ok(json));
        self.enter("done")
    }

    fn failed(&self, request: u32, fault: NativeFault) -> Answer {
        self.answers.lock().unwrap().insert(request, Err(fault));
        self.enter("failed")
    }

    fn report(&self, fault: NativeFault) -> Answer {
        self.reports.lock().unwrap().push(fault);
        self.enter("report")
    }

    fn broke_down(&self) -> Answer {
        self.has_broken_down.store(true, Ordering::SeqCst);
        Ok(())
    }
}

//! The driver and the batch format, as a binding meets them.

use std::cell::{Cell, RefCell};

use restitch_core::{Action, Driver, Engine, Host, Input, Now, Step, encode_batch};
use restitch_sim::nostr::Note;

use crate::support::*;

const SUB: u32 = 1;

/// Its clock moves on by a step with each reading.
#[derive(Default)]
struct Recorder {
    time: Cell<u64>,
    step_ms: Cell<u64>,
    actions: RefCell<Vec<Action>>,
    deferred: Cell<usize>,
}

impl Host for Recorder {
    fn now(&self) -> Now {
        self.time.set(self.time.get() + self.step_ms.get());
        Now { monotonic_ms: self.time.get(), wall_ms: EPOCH_MS + self.time.get() }
    }

    fn perform(&self, action: Action) {
        self.actions.borrow_mut().push(action);
    }

    fn defer(&self) {
        self.deferred.set(self.deferred.get() + 1);
    }
}

/// Opens the socket that the client has dialled.
fn open(driver: &Driver<Recorder>) -> u32 {
    let dialled = |action| if let Action::Dial { socket, .. } = action { Some(socket) } else { None };
    let socket = driver.host().actions.take().into_iter().find_map(dialled).unwrap();
    driver.handle(Input::Opened { socket, can_pause: false, can_ping: false });
    socket
}

/// A Nostr client whose live REQ has had its EOSE, and a maker of that REQ's frames.
fn live(consume: &Value) -> (Driver<Recorder>, impl Fn(usize) -> Input + use<>) {
    let host = Recorder::default();
    let driver = Driver::new(Engine::nostr(host.now(), 1, r#"{"relays":"wss://a.test"}"#).unwrap(), host);
    driver.request(SUB, "subscribe", r#"{"filters":{"kinds":[1]}}"#).unwrap();
    driver.request(2, "consume", &json!({ "sub": SUB, "options": consume }).to_string()).unwrap();
    let socket = open(&driver);
    let sent = |action| if let Action::Send { text, .. } = action { Some(text) } else { None };
    let request = driver.host().actions.take().into_iter().find_map(sent).unwrap();
    let id = serde_json::from_str::<Value>(&request).unwrap()[1].clone();
    driver.handle(Input::Text { socket, text: json!(["EOSE", id]).to_string() });
    (driver, move |number| {
        let event = Note { content: number.to_string(), ..Note::at(EPOCH_MS / 1000) }.signed();
        Input::Text { socket, text: format!(r#"["EVENT",{id},{}]"#, event.json) }
    })
}

/// How many turns the host needs to check so many signatures, when clock readings lie so far apart.
fn turns_to_check(count: usize, reading_ms: u64) -> usize {
    let (driver, frame) = live(&json!({}));
    driver.handle_all((0..count).map(frame));
    driver.host().step_ms.set(reading_ms);
    let mut turns = 0;
    while driver.host().deferred.take() == 1 {
        driver.run_checks();
        turns += 1;
    }
    driver.host().step_ms.set(0);
    assert_eq!((driver.step(SUB), driver.take(SUB).len()), (Step::Take, count));
    turns
}

#[test]
fn signature_checks_give_the_thread_back_and_fit_their_runs_to_the_device() {
    let [instant, quick, slow] = [0, 1, 10].map(|reading_ms| turns_to_check(12, reading_ms));
    assert!(instant == 1 && quick > 1 && slow > quick, "{instant}, {quick} and {slow} turns");
}

#[test]
fn a_host_is_never_asked_to_check_a_signature_itself() {
    let (driver, frame) = live(&json!({}));
    driver.handle_all((0..3).map(frame));
    assert!(!driver.host().actions.take().iter().any(|action| matches!(action, Action::Check { .. })));
    assert_eq!((driver.host().deferred.get(), driver.step(SUB)), (1, Step::Wait));
}

#[test]
fn keys_and_outcomes_reach_the_engine() {
    let (driver, frame) = live(&json!({ "run": true, "concurrency": 2 }));
    driver.handle_all((0..2).map(frame));
    driver.run_checks();
    let tokens: Vec<_> = driver.take(SUB).iter().map(|offer| offer.token).collect();
    tokens.iter().for_each(|token| driver.set_key(SUB, *token, "same"));
    assert_eq!([driver.step(SUB), driver.step(SUB)], [Step::Start(tokens[0]), Step::Wait]);
    driver.settle(SUB, tokens[0], &Outcome::Ack);
    assert_eq!(driver.step(SUB), Step::Start(tokens[1]));
}

#[test]
fn a_consumer_that_never_waits_is_told_to_yield() {
    let (driver, frame) = live(&json!({}));
    driver.handle_all((0..4).map(frame));
    driver.run_checks();
    let first = driver.take(SUB)[0].token;
    driver.host().step_ms.set(4);
    let steps = [(); 4].map(|()| driver.step(SUB));
    assert_eq!(steps, [Step::Start(first), Step::Start(first + 1), Step::Yield, Step::Start(first + 2)]);
}

#[test]
fn steps_and_batches_cross_a_boundary_as_documented() {
    let steps = [Step::Start(7), Step::Take, Step::Forget, Step::Yield, Step::Wait, Step::Done];
    assert_eq!(steps.map(|step| step.into_number().unwrap()), [7, -1, -2, -3, -4, -5]);

    let (driver, frame) = live(&json!({}));
    driver.handle(frame(0));
    driver.run_checks();
    let (offers, mut batch) = (driver.take(SUB), Vec::new());
    encode_batch(&offers, &mut batch);
    let (offer, item) = (&offers[0], &offers[0].item);
    let texts = [&item.id[..], "wss://a.test", "", &item.cursor].map(str::as_bytes);
    let parts = [&texts[..], &[offer.checkpoint(), item.payload.as_bytes()]].concat();
    let lengths: Vec<_> = parts.iter().flat_map(|part| (part.len() as u32).to_le_bytes()).collect();
    let head = [&offer.token.to_le_bytes()[..], &[1, 0, 0, 0, 0, 1, 0, 0], &lengths].concat();
    assert_eq!(batch, [head, parts.concat()].concat());
}

/// A Jetstream client that holds so many events of about this size.
fn holding(count: usize, bytes: usize, consume: &Value) -> Driver<Recorder> {
    let host = Recorder::default();
    let driver = Driver::new(Engine::jetstream(host.now(), 1, r#"{"urls":"wss://a.test"}"#).unwrap(), host);
    driver.request(SUB, "subscribe", r#"{"filter":{"cursor":0}}"#).unwrap();
    driver.request(2, "consume", &json!({ "sub": SUB, "options": consume }).to_string()).unwrap();
    let socket = open(&driver);
    let did = "x".repeat(bytes / 2);
    let frame = |time| format!(r#"{{"did":"{did}","time_us":{time},"kind":"account"}}"#);
    let times = (0..count as u64).map(|at| (EPOCH_MS - SECOND) * 1000 + at);
    driver.handle_all(times.map(|time| Input::Text { socket, text: frame(time) }));
    driver
}

#[test]
fn a_batch_holds_128_items_or_ends_with_the_one_that_passes_256_kib() {
    assert_eq!(holding(200, 10, &json!({})).take(SUB).len(), 128);
    assert_eq!(holding(5, 100 << 10, &json!({})).take(SUB).len(), 3);
}

#[test]
fn a_binding_holds_only_a_batch_behind_a_busy_key() {
    let driver = holding(300, 10, &json!({ "run": true, "concurrency": 2 }));
    let first = driver.take(SUB);
    first.iter().for_each(|offer| driver.set_key(SUB, offer.token, "same"));
    assert_eq!([driver.step(SUB), driver.step(SUB)], [Step::Start(first[0].token), Step::Take]);
    driver.take(SUB).iter().for_each(|offer| driver.set_key(SUB, offer.token, "same"));
    for offer in &first[..127] {
        assert_eq!(driver.step(SUB), Step::Wait);
        driver.settle(SUB, offer.token, &Outcome::Ack);
        assert_eq!(driver.step(SUB), Step::Start(offer.token + 1));
    }
    assert_eq!(driver.step(SUB), Step::Wait, "it holds 128");
}

#[test]
fn a_waiting_consumer_is_woken_only_when_there_is_something_to_do() {
    let driver = holding(0, 0, &json!({ "run": true }));
    assert_eq!(driver.step(SUB), Step::Wait);
    driver.host().actions.take();
    driver.handle(Input::Timer);
    assert!(!driver.host().actions.take().iter().any(|action| matches!(action, Action::Ready { .. })));
}

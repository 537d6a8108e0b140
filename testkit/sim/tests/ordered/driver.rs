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

/// A Nostr client whose live REQ has had its EOSE, and a maker of that REQ's frames.
fn live(consume: &Value) -> (Driver<Recorder>, impl Fn(usize) -> Input + use<>) {
    let host = Recorder::default();
    let driver = Driver::new(Engine::nostr(host.now(), 1, r#"{"relays":"wss://a.test"}"#).unwrap(), host);
    driver.request(SUB, "subscribe", r#"{"filters":{"kinds":[1]}}"#).unwrap();
    driver.request(2, "consume", &json!({ "sub": SUB, "options": consume }).to_string()).unwrap();
    let dialled = |action| if let Action::Dial { socket, .. } = action { Some(socket) } else { None };
    let socket = driver.host().actions.take().into_iter().find_map(dialled).unwrap();
    driver.handle(Input::Opened { socket, can_pause: false, can_ping: false });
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
    let [instant, quick, slow, slowest] = [0, 1, 3, 10].map(|reading_ms| turns_to_check(24, reading_ms));
    assert!(instant == 1 && quick > 1 && slow > quick, "{instant}, {quick} and {slow} turns");
    assert!(slowest > slow, "{slowest} turns");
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

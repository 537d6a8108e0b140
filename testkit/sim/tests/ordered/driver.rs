//! The driver and a consumer's batches, as a binding meets them.

use std::cell::{Cell, RefCell};

use restitch_bridge::{Bridged, connect, perform};
use restitch_core::protocol::{self, Nostr};
use restitch_core::{Action, Driver, Error, Host, Input, Next, Now, Response, Token};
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
    type Waiter = ();

    fn answer(&self, (): (), _result: Result<Response, Error>) {}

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

fn subscribed<P: Bridged>(options: &str, subscribe: &str, consume: &Value) -> Driver<Recorder> {
    let host = Recorder::default();
    let driver = Driver::new(connect::<P>(host.now(), 1, options).unwrap(), host);
    for (name, args) in
        [("subscribe", subscribe), ("consume", &json!({ "sub": SUB, "options": consume }).to_string())]
    {
        perform::<P, _>(name, args, |request| driver.request(request, None)).unwrap();
    }
    driver
}

/// The consumer's next move, and the tokens of each batch that it took on the way. Every item gets the key.
fn next(driver: &Driver<Recorder>, key: Option<&str>) -> (Next, Vec<Vec<Token>>) {
    let mut batches = Vec::new();
    let next = driver.next(SUB, |taken| {
        let tokens: Vec<_> = taken.offers.iter().map(|offer| offer.token).collect();
        key.inspect(|key| tokens.iter().for_each(|token| driver.set_key(SUB, *token, key)));
        batches.push(tokens);
    });
    (next.unwrap(), batches)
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
    let driver = subscribed::<Nostr>(r#"{"relays":"wss://a.test"}"#, r#"{"filters":{"kinds":[1]}}"#, consume);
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
    assert_eq!(next(&driver, None).1[0].len(), count);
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
    assert_eq!((driver.host().deferred.get(), next(&driver, None).0), (1, Next::Wait));
}

#[test]
fn keys_and_outcomes_reach_the_engine() {
    let (driver, frame) = live(&json!({ "run": true, "concurrency": 2 }));
    driver.handle_all((0..2).map(frame));
    driver.run_checks();
    let (first, batches) = next(&driver, Some("same"));
    let tokens = &batches[0];
    assert_eq!([first, next(&driver, None).0], [Next::Item(tokens[0]), Next::Wait]);
    driver.settle(SUB, tokens[0], &Outcome::Ack);
    assert_eq!(next(&driver, None).0, Next::Item(tokens[1]));
}

#[test]
fn a_consumer_that_never_waits_is_told_to_yield() {
    let (driver, frame) = live(&json!({}));
    driver.handle_all((0..4).map(frame));
    driver.run_checks();
    let mut first = 0;
    let hold = |taken: restitch_core::Taken| {
        first = taken.offers[0].token;
        driver.host().step_ms.set(4);
    };
    let steps = [
        driver.next(SUB, hold).unwrap(),
        next(&driver, None).0,
        next(&driver, None).0,
        next(&driver, None).0,
    ];
    assert_eq!(steps, [Next::Item(first), Next::Item(first + 1), Next::Yield, Next::Item(first + 2)]);
}

#[test]
fn steps_cross_a_boundary_as_documented() {
    assert_eq!([Next::Item(7), Next::Yield, Next::Wait, Next::Done].map(Next::to_number), [7, -1, -2, -3]);
}

/// A Jetstream client that holds so many events of about this size.
fn holding(count: usize, bytes: usize, consume: &Value) -> Driver<Recorder> {
    let driver = subscribed::<protocol::Jetstream>(
        r#"{"urls":"wss://a.test"}"#,
        r#"{"filter":{"cursor":0}}"#,
        consume,
    );
    let socket = open(&driver);
    let did = "x".repeat(bytes / 2);
    let frame = |time| format!(r#"{{"did":"{did}","time_us":{time},"kind":"account"}}"#);
    let times = (0..count as u64).map(|at| (EPOCH_MS - SECOND) * 1000 + at);
    driver.handle_all(times.map(|time| Input::Text { socket, text: frame(time) }));
    driver
}

#[test]
fn a_batch_holds_128_items_or_ends_with_the_one_that_passes_256_kib() {
    assert_eq!(next(&holding(200, 10, &json!({})), None).1[0].len(), 128);
    assert_eq!(next(&holding(5, 100 << 10, &json!({})), None).1[0].len(), 3);
}

#[test]
fn a_binding_holds_only_a_batch_behind_a_busy_key() {
    let driver = holding(300, 10, &json!({ "run": true, "concurrency": 2 }));
    let step = || next(&driver, Some("same"));
    let (started, batches) = step();
    let first = &batches[0];
    assert_eq!((started, batches.len(), step().1.len()), (Next::Item(first[0]), 1, 1));
    for token in &first[..127] {
        assert_eq!(step(), (Next::Wait, vec![]));
        driver.settle(SUB, *token, &Outcome::Ack);
        assert_eq!(step(), (Next::Item(token + 1), vec![]));
    }
    assert_eq!(step(), (Next::Wait, vec![]), "it holds 128");
}

#[test]
fn a_waiting_consumer_is_woken_only_when_there_is_something_to_do() {
    let driver = holding(0, 0, &json!({ "run": true }));
    assert_eq!(next(&driver, None).0, Next::Wait);
    driver.host().actions.take();
    driver.handle(Input::Timer);
    assert!(!driver.host().actions.take().iter().any(|action| matches!(action, Action::Ready { .. })));
}

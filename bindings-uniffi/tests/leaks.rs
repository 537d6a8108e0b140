//! Alone in its process, since the count of live objects is global.

mod common;

use std::sync::Arc;

use common::{Setup, connect, wait_until};
use restitch_uniffi::live_objects;

#[test]
fn closed_and_dropped_clients_leave_nothing_behind() {
    let (client, face) = connect(Setup::default());
    assert_eq!(live_objects(), 4, "a client, a store and two threads");
    face.close();
    wait_until("only the closed client is left", || live_objects() == 1 && Arc::strong_count(&face) == 1);
    drop(client);

    for cycle in 0..1000 {
        let (client, face) = connect(Setup { events: 1, ..Setup::default() });
        assert_eq!(face.drain(face.subscribe(Some("notes")).unwrap()), Ok(1));
        if cycle % 2 == 0 {
            face.close();
        }
        drop(client);
        wait_until("the socket is hung up", || face.open_sockets.lock().unwrap().is_empty());
    }
    wait_until("nothing is left", || live_objects() == 0);
}

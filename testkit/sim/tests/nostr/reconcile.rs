//! NIP-77.

use crate::support::*;

/// Ten events a second for 16 minutes, then 50 missed. Returns the bytes that recovery downloads.
fn recover_busy(quirks: Quirks, options: Value) -> (NostrWorld, usize) {
    let (mut world, sub) = settled_on([quirks], options);
    world.stream(100, 9650);
    world.run_for(16 * MINUTE + 50);
    world.go_down();
    world.run_for(5 * SECOND);
    assert_eq!(world.count(sub), 9600);
    world.come_back();
    world.assert_whole();
    let downloaded = world.net.dials.last().unwrap().downloaded;
    (world, downloaded)
}

fn with(nip77: Nip77) -> Quirks {
    Quirks { nip77, ..Quirks::default() }
}

#[test]
fn reconciling_downloads_at_most_a_fiftieth_of_what_paging_does() {
    let (_, reconciled) = recover_busy(with(Nip77::Supported), json!({}));
    let (_, paged) = recover_busy(with(Nip77::Supported), json!({ "repair": { "reconcile": false } }));
    assert!(reconciled * 50 <= paged, "{reconciled} bytes against {paged}");
}

#[test]
fn an_error_a_notice_or_silence_falls_back_to_paging_and_is_tried_again_ever_more_rarely() {
    for nip77 in [Nip77::Errs, Nip77::Notices, Nip77::Silent] {
        let (mut world, _) = settled_on([with(nip77)], json!({}));
        for _ in 0..2 {
            world.chat(200);
            world.miss(50);
            world.assert_whole();
        }
        // Half an hour has passed, with waits of 1, 2, 4 and 8 minutes, and two outages.
        assert_eq!(world.relay(0).tally.reconciliations, 5);
        assert!(world.log.reports.iter().all(|(_, report)| report.code != ErrorCode::ServerError));
    }
}

#[test]
fn a_relay_whose_document_lacks_it_is_never_asked() {
    let quirks = Quirks { info: Some(json!({ "supported_nips": [1, 11] })), ..Quirks::default() };
    let (mut world, _) = recover_busy(quirks, json!({}));
    assert_eq!(world.relay(0).tally.reconciliations, 0);
}

#[test]
fn an_audit_finds_frames_dropped_on_a_healthy_socket() {
    for nip77 in [Nip77::Supported, Nip77::Errs] {
        let (mut world, sub) = settled_on([with(nip77)], json!({ "audit": 5 * MINUTE }));
        world.chat(400);
        world.relay(0).drops_live = 30;
        world.chat(60);
        assert_eq!(world.count(sub), 430);
        let rows = world.relay(0).tally.rows;
        world.run_for(5 * MINUTE);
        world.assert_whole();
        assert_eq!(world.relay(0).tally.rows - rows == 30, nip77 == Nip77::Supported);
        assert_eq!(world.net.dials.len(), 1);
    }
}

#[test]
fn an_error_notice_that_may_answer_a_reconciliation_still_puts_a_page_in_doubt() {
    let mut world = NostrWorld::nostr([with(Nip77::Silent)], json!({}), 1);
    world.follow(channel(0));
    world.follow(channel(1));
    world.publish_many(200, 1, &in_channel(1, world.second()));
    world.publish_many(200, 50, &in_channel(1, world.second()));
    world.run_for(5 * SECOND);
    world.go_down();
    world.publish(in_channel(0, world.second()));
    world.relay(0).spoil(Purpose::Page, 1, Mishap::FailQuietly);
    world.come_back();
    world.run_for(10 * SECOND);
    assert_eq!(world.relay(0).tally.reconciliations, 1);
    world.assert_whole();
}

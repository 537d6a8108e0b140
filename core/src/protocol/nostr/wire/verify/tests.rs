use k256::Scalar;
use k256::schnorr::{Signature, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::*;
use crate::json::Json;
use crate::protocol::nostr::wire::event::{hex, unhex};

fn is_nothing(terms: &[sum::Term]) -> bool {
    let mut sum = Sum::new(terms);
    std::iter::repeat_with(|| sum.run(100)).flatten().next().unwrap()
}

fn shared(name: &str) -> Option<String> {
    let path = format!("{}/../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).ok();
    if text.is_none() {
        eprintln!("skipped: this test needs ../shared/data/{name}");
    }
    text
}

fn verdicts(events: &[String], count: usize) -> Vec<bool> {
    let read = |json: &String| Arc::new(Event::read(Json::parse(json).unwrap()).unwrap());
    let mut verification = Verification::new(events.iter().map(read).collect());
    std::iter::repeat_with(|| verification.run(count)).flatten().next().unwrap()
}

fn signed(author: u8, serialized_content: &str, content: &str) -> (String, [u8; 32], [u8; 64]) {
    let key = SigningKey::from_slice(&[author; 32]).unwrap();
    let pubkey = hex(&key.verifying_key().to_bytes());
    let id: [u8; 32] = Sha256::digest(format!(r#"[0,"{pubkey}",7,1,[],"{serialized_content}"]"#)).into();
    let sig = key.sign_raw(&id, &[0; 32]).unwrap().to_bytes();
    let json = format!(
        r#"{{"id":"{}","pubkey":"{pubkey}","created_at":7,"kind":1,"tags":[],"content":"{content}","sig":"{}"}}"#,
        hex(&id),
        hex(&sig)
    );
    (json, id, sig)
}

#[test]
fn bip340_vectors_pass() {
    let Some(vectors) = shared("bip340-test-vectors.csv") else { return };
    let rows: Vec<Vec<&str>> = vectors.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(rows.len(), 19);
    for row in rows {
        let mut message = vec![0; row[4].len() / 2];
        faster_hex::hex_decode(row[4].as_bytes(), &mut message).unwrap();
        let mut keys = Keys::default();
        let claim = Claim::new(&mut keys, &unhex(row[2]).unwrap(), &message, &unhex(row[5]).unwrap());
        assert_eq!(
            claim.is_some_and(|claim| is_nothing(&terms(&keys, &[&claim]))),
            row[6] == "TRUE",
            "vector {}",
            row[0]
        );
    }
}

#[test]
fn real_events_verify() {
    let Some(events) = shared("nostr-events.jsonl") else { return };
    let events: Vec<_> = events.lines().map(String::from).collect();
    assert_eq!(verdicts(&events, 16), vec![true; 480]);
}

#[test]
fn both_spellings_of_control_characters_verify_and_changed_content_does_not() {
    let events = [
        signed(1, "a\\u0001\\n/é", "a\\u0001\\n\\/\\u00e9").0,
        signed(1, "a\u{1}\\n", "a\\u0001\\n").0,
        signed(1, "pay 1", "pay 9").0,
    ];
    assert_eq!(verdicts(&events, 3), [true, true, false]);
}

#[test]
fn batches_agree_with_k256_on_forged_input() {
    let mut random = fastrand::Rng::with_seed(340);
    let mut forged = 0;
    for round in 0..60 {
        let (mut events, mut expected) = (Vec::new(), Vec::new());
        let (most, rarity) = if round % 4 == 0 { (80, 60) } else { (20, 8) };
        for index in 0..random.usize(1..most) {
            let (author, text) = (random.u8(1..most as u8 / 4), format!("{round}.{index}"));
            let (json, id, sig) = signed(author, &text, &text);
            let mut changed = sig;
            if random.u8(..rarity) == 0 {
                changed[random.usize(..64)] ^= 1 << random.u8(..8);
            }
            let key: VerifyingKey = *SigningKey::from_slice(&[author; 32]).unwrap().verifying_key();
            expected
                .push(Signature::try_from(&changed[..]).is_ok_and(|sig| key.verify_raw(&id, &sig).is_ok()));
            events.push(json.replace(&hex(&sig), &hex(&changed)));
        }
        forged += expected.iter().filter(|valid| !**valid).count();
        assert_eq!(verdicts(&events, random.usize(1..24)), expected);
    }
    assert!(forged > 30);
}

#[test]
fn errors_that_cancel_in_a_plain_sum_are_caught() {
    let mut keys = Keys::default();
    let mut claim = |text: &str| {
        Claim::of(&mut keys, &Event::read(Json::parse(&signed(1, text, text).0).unwrap()).unwrap()).unwrap()
    };
    let (mut first, mut second) = (claim("a"), claim("b"));
    assert!(is_nothing(&terms(&keys, &[&first, &second])));
    first.s += Scalar::ONE;
    second.s -= Scalar::ONE;
    assert!(!is_nothing(&terms(&keys, &[&first, &second])));
}

#[test]
fn a_sum_agrees_with_k256_for_factors_of_any_size() {
    let mut random = fastrand::Rng::with_seed(1989);
    for _ in 0..100 {
        let mut factor = || match random.u8(..5) {
            0 => Scalar::from(random.u64(..3)),
            1 => -Scalar::from(random.u64(..3)),
            2 => Scalar::from(random.u128(..) >> random.u8(..128)),
            _ => Scalar::from(random.u128(..)) * Scalar::from(random.u128(..)),
        };
        let mut terms: Vec<_> = (0..12).map(|_| (ProjectivePoint::GENERATOR * factor(), factor())).collect();
        terms.truncate(random.usize(1..=12));
        terms.push((-ProjectivePoint::lincomb_vartime(&terms[..]), Scalar::ONE));
        assert!(is_nothing(&terms));
        terms.push((ProjectivePoint::GENERATOR, Scalar::ONE));
        assert!(!is_nothing(&terms));
    }
}

//! What a BIP-340 signature claims, and the one sum that tests many such claims.

use std::sync::LazyLock;

use foldhash::HashMap;
use k256::elliptic_curve::PrimeField;
use k256::elliptic_curve::ops::Reduce;
use k256::elliptic_curve::point::DecompactPoint;
use k256::{AffinePoint, FieldBytes, ProjectivePoint, Scalar};
use sha2::{Digest, Sha256};

use super::id::hash_id;
use super::sum::Term;
use crate::json::Json;
use crate::protocol::nostr::wire::event::{Event, Parts, unhex};

/// The start of every challenge's hash.
static CHALLENGE: LazyLock<Sha256> = LazyLock::new(|| {
    let tag = Sha256::digest("BIP0340/challenge");
    Sha256::new().chain_update(tag).chain_update(tag)
});

/// The claim that s·G = R + e·P.
#[derive(Debug)]
pub(super) struct Claim {
    /// The place of P among the keys.
    key: usize,
    r: AffinePoint,
    pub s: Scalar,
    e: Scalar,
}

/// The point with this x and an even y. Its square root is a quarter of a signature's cost.
fn lift(x: &[u8]) -> Option<AffinePoint> {
    AffinePoint::decompact(x.try_into().ok()?).into()
}

/// The authors of some claims, each lifted once.
#[derive(Debug, Default)]
pub(super) struct Keys {
    points: Vec<AffinePoint>,
    places: HashMap<[u8; 32], usize>,
}

impl Keys {
    fn place_of(&mut self, key: &[u8; 32]) -> Option<usize> {
        if !self.places.contains_key(key) {
            self.points.push(lift(key)?);
            self.places.insert(*key, self.points.len() - 1);
        }
        self.places.get(key).copied()
    }
}

impl Claim {
    pub fn new(keys: &mut Keys, key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> Option<Self> {
        let (r, s) = signature.split_at(32);
        let challenge = [r, key, message].iter().fold(CHALLENGE.clone(), Digest::chain_update);
        Some(Self {
            key: keys.place_of(key)?,
            r: lift(r)?,
            s: Option::from(Scalar::from_repr(s.try_into().ok()?))?,
            e: <Scalar as Reduce<FieldBytes>>::reduce(&challenge.finalize()),
        })
    }

    pub fn of(keys: &mut Keys, event: &Event) -> Option<Self> {
        let parts = Parts::read(Json::parse(&event.json).ok()?.members()?).ok()?;
        let has_id = |raw_controls| hash_id(&parts, raw_controls) == Some(parts.id);
        if !has_id(false) && !has_id(true) {
            return None;
        }
        Self::new(keys, &unhex(&parts.pubkey)?, &parts.id, &unhex(&parts.sig?.as_str()?)?)
    }
}

/// BIP-340's batch verification: these add up to nothing only if every claim holds, since no signer can
/// predict the weights. An author's several claims share a term.
pub(super) fn terms(keys: &Keys, claims: &[&Claim]) -> Vec<Term> {
    let mut seed = Sha256::new();
    for claim in claims {
        // The challenge commits to the key, the message and r.
        seed.update(claim.e.to_bytes());
        seed.update(claim.s.to_bytes());
    }
    let seed = seed.finalize();
    let mut terms = vec![(ProjectivePoint::GENERATOR, Scalar::ZERO)];
    let mut key_terms = vec![None; keys.points.len()];
    for (index, claim) in claims.iter().enumerate() {
        let digest = Sha256::new().chain_update(seed).chain_update((index as u64).to_le_bytes()).finalize();
        let random = u128::from_le_bytes(std::array::from_fn(|at| digest[at]));
        let weight = if index == 0 { Scalar::ONE } else { Scalar::from(random >> 1) + Scalar::ONE };
        terms[0].1 -= weight * claim.s;
        terms.push((claim.r.into(), weight));
        let at = *key_terms[claim.key].get_or_insert_with(|| {
            terms.push((keys.points[claim.key].into(), Scalar::ZERO));
            terms.len() - 1
        });
        terms[at].1 += weight * claim.e;
    }
    terms
}

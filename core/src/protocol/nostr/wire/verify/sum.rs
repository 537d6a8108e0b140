//! A sum of many multiples of points, by the method of Bos and Coster, a few additions at a time.
//!
//! For the two largest factors, a·P + b·Q = (a − b)·P + b·(P + Q). Among many factors those two are close,
//! so one addition takes several bits off. `k256` has only a method whose cost for each term does not fall.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use k256::elliptic_curve::group::Group;
use k256::{ProjectivePoint, Scalar};

pub(super) type Term = (ProjectivePoint, Scalar);

/// The low bits of a rank, which say whose it is.
const PLACE_BITS: u32 = 16;
const TOP_BITS: u32 = 39;

/// A number of 256 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Factor {
    high: u128,
    low: u128,
}

impl Factor {
    fn new(scalar: &Scalar) -> Self {
        let bytes = scalar.to_bytes();
        let half = |from: usize| u128::from_be_bytes(std::array::from_fn(|at| bytes[from + at]));
        Self { high: half(0), low: half(16) }
    }

    fn minus(self, smaller: Self) -> Self {
        let (low, borrows) = self.low.overflowing_sub(smaller.low);
        Self { high: self.high - smaller.high - u128::from(borrows), low }
    }

    fn half(self) -> Self {
        Self { high: self.high >> 1, low: self.low >> 1 | self.high << 127 }
    }

    /// Its length, its top bits and its place as one word, which is quick to order. Zero has none.
    fn rank(self, place: usize) -> Option<u64> {
        let (first, next, most_bits) =
            if self.high == 0 { (self.low, 0, 128) } else { (self.high, self.low, 256) };
        let zeros = first.leading_zeros();
        let top = first.checked_shl(zeros)? | (next >> 1) >> (127 - zeros);
        let size = u64::from(most_bits - zeros) << TOP_BITS | (top >> (128 - TOP_BITS)) as u64;
        Some(size << PLACE_BITS | place as u64)
    }
}

fn bits_of(rank: u64) -> u64 {
    rank >> (TOP_BITS + PLACE_BITS)
}

fn place_of(rank: u64) -> usize {
    rank as u16 as usize
}

#[derive(Debug)]
pub(super) struct Sum {
    terms: Vec<(ProjectivePoint, Factor)>,
    ranks: BinaryHeap<u64>,
    total: ProjectivePoint,
}

impl Sum {
    /// It takes fewer than 65,536 terms.
    pub fn new(terms: &[Term]) -> Self {
        let terms: Vec<_> = terms.iter().map(|(point, scalar)| (*point, Factor::new(scalar))).collect();
        let ranks = terms.iter().enumerate().filter_map(|(place, term)| term.1.rank(place)).collect();
        Self { terms, ranks, total: ProjectivePoint::IDENTITY }
    }

    /// Returns whether the sum is nothing, once that is known.
    pub fn run(&mut self, steps: usize) -> Option<bool> {
        for _ in 0..steps {
            let rank_at = |at: usize| self.ranks.as_slice().get(at).copied();
            let second = rank_at(1).max(rank_at(2));
            let Some(mut rank) = self.ranks.peek_mut() else { return Some(self.total.is_identity().into()) };
            let place = place_of(*rank);
            let (point, factor) = self.terms[place];
            // Where the two are far apart, subtractions would take too long. Close ranks may be out of order.
            let near = second.filter(|second| bits_of(*second) + 2 >= bits_of(*rank)).map(place_of);
            let rest = match near.map(|place| &mut self.terms[place]).filter(|second| second.1 <= factor) {
                Some(second) => {
                    second.0 += &point;
                    factor.minus(second.1)
                }
                None => {
                    if factor.low % 2 == 1 {
                        self.total += &point;
                    }
                    self.terms[place].0 = point.double();
                    factor.half()
                }
            };
            self.terms[place].1 = rest;
            match rest.rank(place) {
                Some(lower) => *rank = lower,
                None => _ = PeekMut::pop(rank),
            }
        }
        None
    }
}

//! The direction numbers of Sobol's sequence.

use crate::limits::MEMBERS;

pub(crate) const DIMENSIONS: usize = 1024;
/// A dimension has one direction number for each bit of a member's number.
pub(super) const BITS: usize = MEMBERS.ilog2() as usize;

/// The direction numbers of each dimension in turn, as binary fractions.
pub(crate) fn directions() -> impl Iterator<Item = [u64; BITS]> {
    let lines = include_str!("joe-kuo.txt").lines().filter(|line| !line.starts_with('#'));
    std::iter::once(std::array::from_fn(|bit| 1 << (63 - bit))).chain(lines.map(|line| {
        let mut numbers = line.split(' ').flat_map(str::parse::<u64>);
        let polynomial = numbers.next().unwrap_or(1);
        let (degree, mut directions) = (polynomial.ilog2() as usize, [0; BITS]);
        for bit in 0..BITS {
            directions[bit] = numbers.next().map(|first| first << (63 - bit)).unwrap_or_else(|| {
                let earlier = (1..=degree).filter(|back| polynomial >> (degree - back) & 1 == 1);
                earlier.fold(directions[bit - degree] >> degree, |sum, back| sum ^ directions[bit - back])
            });
        }
        directions
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_points_are_those_of_scipy() {
        let directions: Vec<_> = directions().collect();
        assert_eq!(directions.len(), DIMENSIONS);
        let point = |member: usize, dimension: usize| {
            let bits = (0..BITS).filter(|bit| (member ^ member >> 1) >> bit & 1 == 1);
            bits.fold(0, |sum, bit| sum ^ directions[dimension][bit]) >> 52
        };
        // In units of 1/4096, from `scipy.stats.qmc.Sobol(1024, scramble=False)`.
        for (member, expected) in [(1000, [900, 396, 2124, 284, 2924]), (4095, [1, 3855, 1369, 1009, 1453])] {
            assert_eq!([0, 1, 2, 9, 1023].map(|dimension| point(member, dimension)), expected);
        }
    }
}

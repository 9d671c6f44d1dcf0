//! Sweeps for tests and benchmarks of scheduling, where the model matters little.

use clotilla::{Chunk, Sweep, Values};

/// y = exp(-k t) up to t = 1, over `count` values of k from 0 to 2.
pub fn decay(count: u64) -> String {
    format!(
        "[parameters]\nk = 1\n[states]\ny = 1\n[equations]\ny = \"-k * y\"\n[solve]\ntime = [0, 1]\n\
         [sweep]\nk = {{ linspace = [0, 2], count = {count} }}\n"
    )
}

/// As [`decay`], with `steps` steps for each member.
pub fn slow_decay(count: u64, steps: u64) -> String {
    decay(count).replace("[solve]", &format!("[solve]\nmethod = \"rk4\"\ndt = {:e}", 1.0 / steps as f64))
}

/// Five members of a chain of 20 states, each of which decays into the next.
///
/// State `yi` ends at `k^i exp(-k) / i!`, for k from 1 to 5.
pub fn five_chains() -> String {
    let states = String::from_iter((0..20).map(|i| format!("y{i} = {}\n", u8::from(i == 0))));
    let equations = String::from_iter((1..20).map(|i| format!("y{i} = \"k * (y{} - y{i})\"\n", i - 1)));
    format!(
        "[parameters]\nk = 1\n[states]\n{states}[equations]\ny0 = \"-k * y0\"\n{equations}\
         [solve]\ntime = [0, 1]\n[sweep]\nk = {{ values = [1, 2, 3, 4, 5] }}\n"
    )
}

/// The sweep of this text.
pub fn load(text: &str) -> Sweep<f64> {
    Sweep::from_toml(text).expect("the sweep is valid")
}

/// One column of reals, from all the chunks.
pub fn reals(chunks: &[Chunk<f64>], column: usize) -> Vec<f64> {
    let of = |chunk: &Chunk<f64>| match chunk.column(column) {
        Some(Values::Real(values)) => values,
        _ => panic!("column {column} holds no reals"),
    };
    chunks.iter().flat_map(of).collect()
}

/// Checks that the chunks hold each member of [`decay`] once, in order, and rightly solved.
#[track_caller]
pub fn assert_decayed(chunks: &[Chunk<f64>], members: u64) {
    assert!(chunks.iter().flat_map(Chunk::members).eq(0..members), "members are missing or doubled");
    for (member, y) in reals(chunks, 3).into_iter().enumerate() {
        let exact = f64::exp(-2.0 * member as f64 / (members - 1).max(1) as f64);
        assert!((y - exact).abs() < 1e-6, "member {member} ends at {y}, not {exact}");
    }
}

/// Every value of some results, by column, however they were chunked.
#[derive(Debug, PartialEq, Eq)]
pub struct Bits(Vec<Vec<u64>>);

impl Bits {
    /// Of these chunks, in their order.
    pub fn of(chunks: &[Chunk<f64>]) -> Self {
        let bits = |values| match values {
            Values::Integer(values) => values,
            Values::Real(values) => values.into_iter().map(f64::to_bits).collect(),
            Values::Status(values) => values.into_iter().map(|status| status as u64).collect(),
        };
        let column =
            |index| chunks.iter().map(|chunk| chunk.column(index).map(bits)).collect::<Option<Vec<_>>>();
        Self(
            (0..)
                .map_while(|index| column(index).filter(|_| !chunks.is_empty()))
                .map(|parts| parts.concat())
                .collect(),
        )
    }
}

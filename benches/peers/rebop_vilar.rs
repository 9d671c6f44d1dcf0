//! Times the `rebop` crate's compiled form on tests/workloads/vilar.toml, on one core.
//!
//! It is no part of the workspace. Copy it to `src/main.rs` of a new crate, and there run
//! `cargo add rebop@0.9.7 && RUSTFLAGS="-C target-cpu=native" cargo run --release -- 256`.

use std::time::Instant;

rebop::define_system! {
    ;
    Vilar { Da, Dr, Dpa, Dpr, Ma, Mr, A, R, C }
    bind_a: Da + A => Dpa @ 1.
    bind_r: Dr + A => Dpr @ 1.
    free_a: Dpa => Da + A @ 50.
    free_r: Dpr => Dr + A @ 100.
    leak_a: Da => Da + Ma @ 50.
    leak_r: Dr => Dr + Mr @ 0.01
    transcribe_a: Dpa => Dpa + Ma @ 500.
    transcribe_r: Dpr => Dpr + Mr @ 50.
    translate_a: Ma => Ma + A @ 50.
    translate_r: Mr => Mr + R @ 5.
    capture: A + R => C @ 2.
    release: C => R @ 1.
    decay_ma: Ma => @ 10.
    decay_mr: Mr => @ 0.5
    decay_a: A => @ 1.
    decay_r: R => @ 0.2
}

fn main() {
    let members: u64 = std::env::args().nth(1).and_then(|count| count.parse().ok()).unwrap_or(256);
    let solve = |member| {
        let mut vilar = Vilar::new();
        vilar.seed(member);
        (vilar.Da, vilar.Dr) = (1, 1);
        vilar.advance_until(20.0);
        vilar.R as f64
    };
    let run = |_| {
        let start = Instant::now();
        let total: f64 = (0..members).map(solve).sum();
        (start.elapsed(), total / members as f64)
    };
    let mut runs = Vec::from_iter((0..5).map(run));
    runs.sort_by_key(|&(time, _)| time);
    println!("vilar: {members} members in {:.1?}; mean of R {:.1}", runs[2].0, runs[2].1);
}

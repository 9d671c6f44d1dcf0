//! A program that ends while its scheduler is busy: `leave-early return|leak|exit|thread MILLISECONDS`.

use std::time::Duration;

use clotilla::{Gemv, Matrix};
use clotilla_tests::{begin, device_ids, start};

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments[1] == "thread" {
        // In this mode the main thread never calls the library, which must still guard the exit.
        std::thread::spawn(move || run(&arguments)).join().unwrap();
    } else {
        run(&arguments);
    }
}

fn run(arguments: &[String]) {
    let scheduler = start(&[]);
    let matrix = Matrix::from_row_major(2000, 500, vec![1.0; 1_000_000]).unwrap();
    let submit = |device: &String| {
        begin(scheduler.submit(Gemv::new(&matrix, vec![1.0; 500])).chunking(1, 1e9).device(device))
    };
    let tasks: Vec<_> = device_ids(&scheduler).iter().cycle().take(200).map(submit).collect();
    std::thread::sleep(Duration::from_millis(arguments[2].parse().unwrap()));
    match arguments[1].as_str() {
        "leak" => std::mem::forget(tasks),
        "exit" => std::process::exit(0),
        _ => {}
    }
}

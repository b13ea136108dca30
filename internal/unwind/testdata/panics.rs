// Panics through a frame that has something to drop. It is single-stepped, so it skips the runtime's set-up.
#![no_main]

use std::hint::black_box;
use std::panic;

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        black_box(self);
    }
}

#[inline(never)]
fn panics() {
    let _guard = Guard;
    if black_box(true) {
        panic!("expected");
    }
}

#[no_mangle]
extern "C" fn main() -> i32 {
    panic::set_hook(Box::new(|_| {}));
    panic::catch_unwind(panics).is_ok() as i32
}

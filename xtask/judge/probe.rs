// probe.h for Rust. A judged program is `no_std`, includes this file, and exports its own `main`.

mod runtime {
    unsafe extern "C" {
        pub safe fn probe(id: i32);
        pub safe fn input() -> u64;
        pub safe fn sink(value: u64);
        pub safe fn sinkf(value: f64);
        pub safe fn touch(object: *mut u8, size: usize);
        pub safe fn expose(object: *const u8, size: usize);
        pub safe fn abort() -> !;
    }
}
use runtime::*;

macro_rules! touch {
    ($object:expr) => {
        touch(&raw mut $object as *mut u8, size_of_val(&$object))
    };
}

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

/// The precompiled `core` names it, though nothing unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

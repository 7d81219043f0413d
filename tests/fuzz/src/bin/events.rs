#![no_main]

use runfacts_fuzz::{INTAKE, builder, follow};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    if let Ok((batch, _)) = INTAKE.events(body, builder()) {
        follow(&batch, false);
    }
});

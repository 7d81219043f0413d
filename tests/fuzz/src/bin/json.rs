#![no_main]

libfuzzer_sys::fuzz_target!(|body: &[u8]| runfacts_fuzz::otlp(runfacts_intake::Encoding::Json, body));

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| torch7rs_fuzz::round_trip(data, "binary"));

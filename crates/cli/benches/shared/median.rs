use std::time::Duration;

pub fn median_ms(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

//! One pass of the shortest and of the longest trace, for criterion's comparison of revisions.

use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use tensor_alloc_benches::contenders::CONTENDERS;
use tensor_alloc_benches::worker::{Task, Worker};
use tensor_alloc_benches::workload::Workload;

fn passes(criterion: &mut Criterion) {
    let program = Path::new(env!("CARGO_BIN_EXE_tensor-alloc-benches"));
    let mut workloads = Workload::load_chosen().unwrap();
    workloads.sort_by_key(|workload| workload.steps.pairs());
    if workloads.len() > 2 {
        workloads.drain(1..workloads.len() - 1);
    }
    for workload in &workloads {
        let mut group = criterion.benchmark_group(&workload.name);
        group.throughput(Throughput::Elements(workload.steps.pairs() as u64));
        group.sampling_mode(SamplingMode::Flat);
        for contender in CONTENDERS {
            let mut worker = Worker::start(program, Task::Time, contender, workload).unwrap();
            // Waits out the set-up, which criterion would take for warm-up time.
            worker.time(1).unwrap();
            group.bench_function(contender.name, |bencher| {
                bencher.iter_custom(|passes| worker.time(passes).unwrap());
            });
        }
        group.finish();
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = passes
}
criterion_main!(benches);

//! The calloop example, run to its end.
#![cfg(all(target_os = "linux", not(loom)))]

#[path = "../examples/calloop.rs"]
mod example;

#[test]
fn a_socket_and_a_timer_wake_calloop_with_no_new_thread() {
    let Some(output) = microtick_tests::in_child_process(|| {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().count();
        println!("\nThreads before: {threads}");
        example::main().unwrap();
    }) else {
        return;
    };
    let output = String::from_utf8(output.stdout).unwrap();
    let (_, rest) = output.split_once("Threads before: ").unwrap();
    let (threads, rest) = rest.split_once('\n').unwrap();
    let expected = format!(
        "calloop: a timer sends a datagram\n\
         microtick: its microtask runs\n\
         microtick: a task receives 5 bytes\n\
         microtick: it has slept, and stops calloop. Threads: {threads}\n"
    );
    assert!(rest.starts_with(&expected), "{output}");
}

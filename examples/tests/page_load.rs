//! The page load example, run to its end.
#![cfg(not(loom))]

#[path = "../examples/page_load.rs"]
mod example;

#[test]
fn each_step_runs_from_the_queue_that_a_browser_would_use() {
    let Some(output) = microtick_tests::in_child_process(|| example::main().unwrap()) else {
        return;
    };
    let output = String::from_utf8(output.stdout).unwrap();
    let rows = output.lines().filter(|line| line.contains("rotask "));
    let rows = rows.map(|row| Vec::from_iter(row.split_whitespace().skip(1)).join(" "));
    let (frames, mut steps): (Vec<_>, Vec<_>) = rows.partition(|row| row.contains("spinner"));

    assert_eq!(frames[0], "macrotask frame spinner: |");
    assert!(frames.iter().all(|row| row.starts_with("macrotask frame")));
    assert_eq!(
        steps.pop().unwrap(),
        "microtask poll await: the page is complete"
    );

    let script = "macrotask block_on script: requests /logo.svg and /news.json";
    let news = r#"microtask microtask then: {"headline":"Microtasks go first"}"#;
    let image = "macrotask immediate load listener: an image of 26 bytes";
    let [one, none] = [1, 0].map(|n| format!("microtask microtask watcher: {n} still loading"));
    // On a busy machine either answer may come first.
    let orders = [[news, image], [image, news]].map(|[a, b]| [script, a, &one, b, &none]);
    assert!(orders.iter().any(|order| steps == order), "{output}");
}

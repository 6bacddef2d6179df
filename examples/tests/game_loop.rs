//! The game loop example, run to its end.
#![cfg(not(loom))]

#[path = "../examples/game_loop.rs"]
mod example;

#[test]
fn the_cutscene_plays_from_top_to_bottom() {
    let Some(output) = microtick_tests::in_child_process(|| example::main().unwrap()) else {
        return;
    };
    let output = String::from_utf8(output.stdout).unwrap();
    let mut captions = Vec::from_iter(
        output
            .lines()
            .filter_map(|line| line.split("| ").last().filter(|_| line.contains('@'))),
    );
    captions.dedup();
    let script = [
        "loading the level on another thread",
        "waiting for the other player",
        "run!",
        "tap",
        "the end",
    ];
    assert_eq!(captions, script);
    assert!(output.contains(" @| the end"), "{output}");
}

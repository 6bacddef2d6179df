//! `clicks/page.html` in Rust gives the orders that Chromium gave.

use microtick::time::set_timeout;
use microtick::{Emitter, Observable, queue_microtask, set_immediate};
use microtick_tests::{Log, ms};
use serde_json::Value;

use crate::log_of;

fn button(order: &Log<String>) -> Emitter<()> {
    let (click, value) = (Emitter::new(), Observable::new(""));
    let log = order.clone();
    value.watch(move |value| log.push(format!("watcher sees {value}")));
    for name in ["a", "b"] {
        let (order, value) = (order.clone(), value.clone());
        click.on(move |()| {
            order.push(format!("listener {name}"));
            queue_microtask(order.pusher(format!("microtask {name}")));
            value.set(name);
            set_timeout(ms(0), order.pusher(format!("timeout {name}")));
        });
    }
    click
}

fn recorded(name: &str) -> Value {
    let orders: Value = include_str!("../../clicks/orders.json").parse().unwrap();
    orders[name].clone()
}

#[test]
fn a_post_is_a_real_click() {
    let order = log_of(|order| button(order).post(()));
    assert_eq!(Value::from(order), recorded("click"));
}

#[test]
fn an_emit_is_dispatch_event() {
    let order = log_of(|order: &Log<String>| {
        let (click, order) = (button(order), order.clone());
        set_immediate(move || {
            click.emit(());
            order.push("dispatch returned".into());
        });
    });
    assert_eq!(Value::from(order), recorded("dispatchEvent"));
}

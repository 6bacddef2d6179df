//! Random operations on a channel, beside a plain queue that says what each must give.

use std::collections::VecDeque;
use std::task::Poll;

use futures::FutureExt;
use microtick::channel::bounded;
use microtick_tests::poll_with;

use crate::counting_waker;

#[test]
fn a_channel_agrees_with_a_queue_and_a_line_of_senders() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let capacity = random.usize(1..6);
        let (sender, mut receiver) = bounded(capacity);
        // The sends at the front of the line have room, as many of them as the queue leaves.
        let (mut queue, mut line) = (VecDeque::new(), Vec::new());
        let mut permits = Vec::new();
        for number in 0..500 {
            let unreserved = capacity - permits.len();
            let has_room = queue.len() + line.len() < unreserved;
            let chosen = (!line.is_empty()).then(|| random.usize(..line.len()));
            match (random.u8(..13), chosen) {
                (0, _) => {
                    assert_eq!(sender.try_send(number).is_ok(), has_room, "seed {seed}");
                    queue.extend(has_room.then_some(number));
                }
                (1..4, _) => {
                    let ((waker, wakes), mut send) =
                        (counting_waker(), Box::pin(sender.send(number)));
                    assert_eq!(
                        poll_with(&waker, &mut send).is_ready(),
                        has_room,
                        "seed {seed}"
                    );
                    if has_room {
                        queue.push_back(number);
                    } else {
                        line.push((number, send, waker, wakes));
                    }
                }
                (4, Some(place)) => drop(line.remove(place)),
                (5, Some(place)) => {
                    let (number, send, waker, _) = &mut line[place];
                    let poll = poll_with(waker, send);
                    assert_eq!(
                        poll.is_ready(),
                        queue.len() + place < unreserved,
                        "seed {seed}"
                    );
                    if poll == Poll::Ready(Ok(())) {
                        queue.push_back(*number);
                        drop(line.remove(place));
                    }
                }
                (6, _) => assert_eq!(sender.try_reserve().is_ok(), has_room, "seed {seed}"),
                (7, _) => {
                    let permit = if random.bool() {
                        sender.clone().try_reserve_owned().ok()
                    } else {
                        sender
                            .clone()
                            .reserve_owned()
                            .now_or_never()
                            .map(Result::unwrap)
                    };
                    assert_eq!(permit.is_some(), has_room, "seed {seed}");
                    permits.extend(permit);
                }
                (8 | 9, _) => match (permits.pop(), random.u8(..3)) {
                    (Some(permit), 0) => {
                        permit.send(number).unwrap();
                        queue.push_back(number);
                    }
                    (Some(permit), 1) => assert!(permit.release().same_channel(&sender)),
                    (permit, _) => drop(permit),
                },
                (10, _) => {
                    let (limit, mut buffer) = (random.usize(..5), vec![-1]);
                    let added = receiver.recv_many(&mut buffer, limit).now_or_never();
                    let count = limit.min(queue.len());
                    assert_eq!(
                        added,
                        (count > 0 || limit == 0).then_some(count),
                        "seed {seed}"
                    );
                    let expected = [-1].into_iter().chain(queue.drain(..count));
                    assert_eq!(buffer, Vec::from_iter(expected), "seed {seed}");
                }
                _ => assert_eq!(receiver.try_recv().ok(), queue.pop_front(), "seed {seed}"),
            }
            assert_eq!(receiver.len(), queue.len(), "seed {seed}");
            for (place, (.., wakes)) in line.iter().enumerate() {
                let has_room = queue.len() + permits.len() + place < capacity;
                assert_eq!(wakes(), usize::from(has_room), "seed {seed}");
            }
        }
    }
}

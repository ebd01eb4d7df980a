//! The one part of a counter data image that we read ourselves: its header.

use fuzz::{Mutator, Target};

#[test]
fn mutations_of_an_images_header() {
    let mut words = [0u32; 24];
    for (at, word) in [(0xC, 1), (0x10, 0x3C), (0x38, 64), (64, 0x28), (72, 96), (80, 2), (88, 8)] {
        words[at / 4] = word;
    }
    let valid = words.map(u32::to_le_bytes).concat();
    assert_eq!(super::stated_length(&valid), Some(112));
    let target = Target::new([valid]).changed_by(Mutator::bytes);
    target.run(|input| super::stated_length(input).is_some());
}

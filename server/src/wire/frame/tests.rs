use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::*;
use crate::block_on;
use crate::error::Kind;

type Frame = (Value, Vec<u8>);

fn encode(frames: &[Frame]) -> Vec<u8> {
    let mut writer = Writer(Vec::new());
    for (header, payload) in frames {
        let rest = block_on(writer.begin(&Header::of(header), &[payload])).unwrap();
        block_on(writer.finish(rest)).unwrap();
    }
    writer.0
}

/// Decodes `bytes` as they arrive `chunk` at a time.
fn decode(bytes: &[u8], chunk: usize) -> Result<Vec<Frame>> {
    let (mut near, far) = tokio::io::duplex(chunk);
    let feed = async move { near.write_all(bytes).await };
    let read = async move {
        let (mut reader, mut frames) = (Reader::new(far), Vec::new());
        while let Some(header) = reader.next(Limits::CLIENT).await? {
            frames.push((header, reader.rest().await?));
        }
        Ok(frames)
    };
    block_on(async { tokio::join!(feed, read).1 })
}

fn frames() -> impl Strategy<Value = Vec<Frame>> {
    vec(
        (
            r#"[\[\]{}"\\é]{0,80}"#.prop_map(|text| json!({"op": text})),
            vec(any::<u8>(), 0..40),
        ),
        1..4,
    )
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn frames_survive_any_fragmentation(frames in frames(), chunk in 1..64usize) {
        prop_assert_eq!(decode(&encode(&frames), chunk), Ok(frames));
    }

    #[test]
    fn a_cut_inside_a_frame_is_an_error(frames in frames(), cut: Index) {
        let bytes = encode(&frames[..1]);
        let error = decode(&bytes[..1 + cut.index(bytes.len() - 1)], 64).unwrap_err();
        prop_assert!(error.kind == Kind::Protocol && error.message.contains("cut off"));
    }

    #[test]
    fn damage_is_an_error_or_other_frames(
        frames in frames(),
        place: Index,
        flip in 1..=255u8,
    ) {
        let mut bytes = encode(&frames);
        *place.get_mut(&mut bytes) ^= flip;
        match decode(&bytes, 64) {
            Ok(decoded) => prop_assert_ne!(decoded, frames),
            Err(error) => prop_assert!(matches!(error.kind, Kind::Protocol | Kind::Version)),
        }
    }

    #[test]
    fn noise_is_refused(noise in vec(any::<u8>(), 1..200), prefixed: bool) {
        let bytes = [if prefixed { &b"ALC\x01"[..] } else { b"" }, &noise].concat();
        prop_assert_eq!(decode(&bytes, 64).unwrap_err().kind, Kind::Protocol);
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| (1..depth).fold(json!([]), |inner, _| json!([inner]));
    assert!(decode(&encode(&[(nested(MAX_NESTING), vec![])]), 64).is_ok());
    let error = decode(&encode(&[(nested(MAX_NESTING + 1), vec![])]), 64).unwrap_err();
    assert!(error.message.contains("nests deeper"));
}

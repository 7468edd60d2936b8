use super::*;

/// An `Object[]` of `length`, up to its first element.
fn array(length: u32) -> Vec<u8> {
    [b"ur\0\x02[L\0\0\0\0\0\0\0\0\x02\0\0xp".as_slice(), &length.to_be_bytes()].concat()
}

/// To the `nth` array of the stream, each of which comes after its class.
fn reference(nth: usize) -> Vec<u8> {
    [&[REFERENCE], &((FIRST_HANDLE + 2 * nth + 1) as u32).to_be_bytes()[..]].concat()
}

fn read(parts: impl IntoIterator<Item = Vec<u8>>) -> Option<Value> {
    Value::read(&Vec::from_iter(MAGIC.into_iter().chain(VERSION).chain(parts.into_iter().flatten())))
}

/// A list of arrays, each of which holds the one before it `times` times.
fn chain(length: usize, times: usize) -> Option<Value> {
    let links = (1..length).flat_map(|nth| [array(times as u32), reference(nth).repeat(times)]);
    read([array(length as u32), array(0)].into_iter().chain(links))
}

#[test]
fn a_length_is_not_believed_before_its_bytes_have_come() {
    assert!(read([vec![LONG_STRING], 1_u64.to_be_bytes().into(), vec![b'a']]).is_some());
    for length in [2, 1 << 50, u64::MAX] {
        assert!(read([vec![LONG_STRING], length.to_be_bytes().into(), vec![b'a']]).is_none());
    }
    assert!(read([array(u32::MAX), vec![NULL]]).is_none());
}

#[test]
fn depth_is_bounded_whether_it_comes_from_nesting_or_from_references() {
    let nested = |depth| read([array(1).repeat(depth), vec![NULL]]);
    assert!(nested(100).is_some() && nested(100_000).is_none());
    assert!(chain(100, 1).is_some() && chain(200, 1).is_none());
    assert!(read([vec![OBJECT; 100_000]]).is_none());
}

#[test]
fn references_cannot_multiply_a_small_stream_without_bound() {
    assert!(chain(10, 2).is_some() && chain(40, 2).is_none());
}

#[test]
fn an_array_that_holds_itself_ends_there() {
    let Some(Value::Array(items)) = read([array(1), reference(0)]) else { panic!("it is no array") };
    assert!(matches!(*items, [Value::Opaque]));
}

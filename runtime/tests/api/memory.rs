use tenon_runtime::status;

use crate::{assert_fails, device, runtime};

#[test]
fn slices_copy_and_fill_only_their_own_elements() {
    let buffer = device().buffer(&[1_u16, 2, 3, 4, 5, 6]).unwrap();
    buffer.slice(4..).unwrap().copy_from(buffer.slice(..=1).unwrap()).unwrap();
    buffer.slice(1..5).unwrap().slice(..1).unwrap().fill_bytes(1).unwrap();
    buffer.slice(3..4).unwrap().write(&[9]).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [1, 0x101, 3, 9, 1, 2]);
}

#[test]
fn a_range_or_a_length_that_does_not_fit_is_an_error() {
    let (device, bad) = (device(), status::INVALID_ARGUMENT);
    let buffer = device.zeroed::<u32>(4).unwrap();
    assert_fails(buffer.slice(2..5), bad, "2..5 is no range of 4");
    assert_fails(buffer.slice(..=usize::MAX), bad, "no range");
    assert_fails(buffer.write(&[0; 5]), bad, "between 5 and 4");
    assert_fails(buffer.read(&mut [0; 3]), bad, "between 3 and 4");
    assert_fails(buffer.slice(1..).unwrap().copy_from(buffer.slice(..3).unwrap()), bad, "overlap");
    assert_fails(device.zeroed::<u64>(usize::MAX / 4), status::OUT_OF_MEMORY, "too many");
}

#[test]
fn empty_buffers_work_like_any_other() {
    let device = device();
    assert_eq!(device.buffer::<f32>(&[]).unwrap().to_vec().unwrap(), [0.0_f32; 0]);
    assert_eq!(*device.pinned::<f32>(0).unwrap(), [0.0_f32; 0]);
}

#[test]
fn pinned_memory_starts_as_zero_and_takes_copies() {
    let device = device();
    let mut pinned = device.pinned::<u64>(3).unwrap();
    device.buffer(&[5, 6]).unwrap().read(&mut pinned[1..]).unwrap();
    assert_eq!(*pinned, [0, 5, 6]);
}

#[test]
fn objects_of_two_devices_do_not_mix() {
    let devices = runtime().devices().unwrap();
    let [ours, theirs] = [0, 1].map(|index| devices[index].buffer(&[1_u8]).unwrap());
    let (stream, foreign) = (devices[0].stream().unwrap(), status::INVALID_HANDLE);
    assert_fails(ours.as_slice().copy_from(&theirs), foreign, "different devices");
    assert_fails(stream.scope(|queue| queue.fill_bytes(&theirs, 0)), foreign, "another device");
    assert_fails(stream.record(&devices[1].event().unwrap()), foreign, "another device");
}

#[test]
fn some_of_a_devices_memory_is_free() {
    let device = device();
    let info = device.memory_info().unwrap();
    assert_eq!(info.total_size, device.info().memory_size);
    assert!((1..info.total_size).contains(&info.free_size), "{info:?}");
}

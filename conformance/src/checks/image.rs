//! IMAGE: what is loaded, what is refused, and what a module holds.

use std::ops::Range;

use object::elf::{FileHeader64, PF_W, ProgramHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, slice_from_bytes_mut};
use tenon_abi::status::{INVALID_IMAGE, NOT_FOUND, WRONG_ARCHITECTURE};
use tenon_abi::{CAP_GLOBALS, Status};
use tenon_loader::text;

use super::expect::{Blame, expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::guard::Guarded;
use super::work::{noise, some_work};
use crate::check::{Check, Checked, Stop};
use crate::kernels::calls::{self, Invocation, SECOND_STORE_ADDS};
use crate::kernels::{BUILT_IN, ImageSet, NODELETE_SECOND, Part};
use crate::subject::{Device, Module, Shape, Subject};

checks! {
    "image.pointer-and-length" ["IMAGE-01"] pointer_and_length:
        "An image loads at any alignment, with other bytes or a guard page straight after it.";
    "image.overwritten-after-load" ["IMAGE-01"] overwritten_after_load:
        "A module works after its image has been overwritten.";
    "image.foreign-bytes" ["IMAGE-02"] foreign_bytes:
        "Empty and foreign bytes give INVALID_IMAGE.";
    "image.truncated" ["IMAGE-02"] truncated:
        "A truncated ELF image gives INVALID_IMAGE, and is not read into the guard page after it.";
    "image.wrong-architecture" ["IMAGE-02"] wrong_architecture:
        "An image for another architecture gives WRONG_ARCHITECTURE, naming both.";
    "image.two-modules" ["IMAGE-03"] two_modules:
        "Two modules with a kernel of the same name are loaded at once, and each runs its own.";
    "image.unknown-names" ["IMAGE-03", "IMAGE-04"] unknown_names:
        "A kernel or global that a module lacks gives NOT_FOUND.";
    "image.globals" ["IMAGE-04"] globals:
        "Globals have their size and initial value, and kernels and copies see the same bytes.";
    "image.globals-of-each-load" ["IMAGE-04"] globals_of_each_load:
        "Each load of an image has its own globals.";
}

const ELF: &[u8] = b"\x7fELF";

/// Runs the module's `kit_store`, which tells which module it is.
pub(super) fn expect_stores(device: &Device, module: &Module, adds: u32, what: &str) -> Checked {
    let out = device.buffer(&[0; 4])?;
    expect_ok(
        module.run(Shape::ONE, &calls::store(out.address, 42)),
        format_args!("kit_store {what}"),
    )?;
    expect_eq(
        device.read_word(out.address)?,
        42 + adds,
        format_args!("the result of kit_store {what}"),
    )
}

fn pointer_and_length(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (instance, image) = (device.instance(), device.image(Part::Main)?);
    let embedded = [b"?", image, b"? and no terminator"].concat();
    let mut guarded = Guarded::bytes(image)?;
    let places = [
        (&embedded[1..=image.len()], "at an odd address"),
        (guarded.as_mut_slice(), "before a guard page"),
    ];
    for (image, place) in places {
        let what = format!("of an image {place}");
        expect_ok(
            instance.image_check(instance.index(), image),
            format_args!("image_check {what}"),
        )?;
        let module = expect_ok(device.load_with(image, 0), format_args!("module_load {what}"))?;
        expect_stores(&device, &module, 0, &what)?;
    }
    let Some(set) = instance.best_images().filter(|set| set.is_for_host()) else { return Ok(()) };
    let (large, what) = (enlarged(set.image(Part::Main)), "of an image of over 4 MiB");
    let module = expect_ok(device.load_with(&large, 0), format_args!("module_load {what}"))?;
    expect_stores(&device, &module, 0, what)
}

/// One of the kit's own shared objects, whose writable segment is read from a copy 4 MiB further
/// on. Padding alone would not do: the image would still work if it were cut.
fn enlarged(image: &[u8]) -> Vec<u8> {
    const DISTANCE: usize = 4 << 20;
    let mut large = vec![0; DISTANCE + image.len()];
    large[..image.len()].copy_from_slice(image);
    large[DISTANCE..].copy_from_slice(image);
    let header = FileHeader64::<LE>::parse(image).expect("the kit's image is ELF");
    let table = &mut large[header.e_phoff(LE) as usize..];
    let (segments, _) =
        slice_from_bytes_mut::<ProgramHeader64<LE>>(table, header.e_phnum(LE).into())
            .expect("the kit's image has its program headers");
    for segment in segments.iter_mut().filter(|segment| segment.p_flags.get(LE) & PF_W != 0) {
        segment.p_offset.set(LE, segment.p_offset.get(LE) + DISTANCE as u64);
    }
    large
}

fn overwritten_after_load(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let mut image = Guarded::bytes(device.image(Part::Main)?)?;
    let module = device.load_with(image.as_mut_slice(), 0)?;
    image.as_mut_slice().fill(0xff);
    expect_stores(&device, &module, 0, "of an image that was overwritten after the load")
}

/// Both slots must refuse the image. Gives their messages.
fn expect_refused(
    device: &Device,
    image: &[u8],
    status: Status,
    what: &str,
) -> Checked<[String; 2]> {
    let (instance, mut image) = (device.instance(), Guarded::bytes(image)?);
    let checked = instance.image_check(instance.index(), image.as_mut_slice());
    let checked = expect_status(checked, status, format_args!("image_check of {what}"))?;
    let loaded = device.load_with(image.as_mut_slice(), 0);
    Ok([checked, expect_status(loaded, status, format_args!("module_load of {what}"))?])
}

fn foreign_bytes(plugin: &Subject) -> Checked {
    let (device, seed) = (plugin.open(1)?, plugin.setup().seed);
    // Neither text nor any format of code: it begins as a picture does.
    let picture = [b"\x89PNG\r\n\x1a\n\0\0\0\r".as_slice(), &noise(seed, 4000)].concat();
    for (image, what) in [(&[][..], "no bytes"), (&[0x89], "one byte"), (&picture, "a picture")] {
        expect_refused(&device, image, INVALID_IMAGE, what)?;
    }
    some_work(&device, seed)
}

fn truncated(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let image = device.image(Part::Main)?;
    if !image.starts_with(ELF) {
        return Err(Stop::not_applicable("the kit knows of no length in this image's format"));
    }
    // Not the last few bytes, which may be only section headers that no loader reads.
    for length in [4, 63, 64, 200, image.len() / 4, image.len() / 2] {
        let what = format!("the first {length} of an image's {} bytes", image.len());
        expect_refused(&device, &image[..length.min(image.len() - 1)], INVALID_IMAGE, &what)?;
    }
    let headless = [b"\0\0\0\0", &image[4..]].concat();
    expect_refused(&device, &headless, INVALID_IMAGE, "an ELF image without its magic number")?;
    // A host's shared object needs no section headers, and then only its segments tell its length.
    if device
        .instance()
        .best_images()
        .is_some_and(|set| set.image(Part::Main) == image && set.is_for_host())
    {
        const E_SHOFF: Range<usize> = 40..48;
        const E_SHNUM_AND_E_SHSTRNDX: Range<usize> = 60..64;
        let mut cut = image[..image.len() / 2].to_vec();
        cut[E_SHOFF].fill(0);
        cut[E_SHNUM_AND_E_SHSTRNDX].fill(0);
        expect_refused(&device, &cut, INVALID_IMAGE, "a truncated image with no section headers")?;
    }
    Ok(())
}

/// An image in the format of `own`, for an architecture that its device cannot have, and that name.
pub(super) fn for_another_architecture(
    own: &ImageSet,
    device: &str,
) -> Option<(Vec<u8>, &'static str)> {
    let image = own.image(Part::Second);
    if own.is_for_host() {
        const E_MACHINE: usize = 18;
        let (machine, name) = match cfg!(target_arch = "aarch64") {
            true => (object::elf::EM_X86_64, "x86_64"),
            false => (object::elf::EM_AARCH64, "aarch64"),
        };
        Some((
            [&image[..E_MACHINE], &machine.to_le_bytes(), &image[E_MACHINE + 2..]].concat(),
            name,
        ))
    } else if own.target.starts_with("sm_") {
        let ptx = str::from_utf8(image).ok()?;
        Some((ptx.replace(&format!(".target {}", own.target), ".target sm_990").into(), "sm_990"))
    } else {
        let name = if device.starts_with("gfx906") { "gfx1030" } else { "gfx906" };
        Some((BUILT_IN.iter().find(|set| set.target == name)?.image(Part::Second).into(), name))
    }
}

/// Without features such as `:xnack-`, which a message need not repeat.
pub(super) fn own_architecture(device: &Device) -> String {
    text(&device.info.architecture).split(':').next().unwrap_or_default().to_owned()
}

fn wrong_architecture(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let own: &str = &own_architecture(&device);
    let made = device.instance().best_images().and_then(|set| for_another_architecture(set, own));
    let Some((image, other)) = made else {
        return Err(Stop::not_applicable("the kit has no other image in this plugin's format"));
    };
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let what = format!("an image for {other}");
    for message in expect_refused(&device, &image, WRONG_ARCHITECTURE, &what)? {
        let names_both = [own, other].iter().all(|name| plain(&message).contains(&plain(name)));
        let expected = format!("a message that names both {other} and {own}");
        expect(names_both, expected, format_args!("{message:?}"))?;
    }
    Ok(())
}

fn two_modules(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (main, second) = (device.load(Part::Main)?, device.load(Part::Second)?);
    expect_stores(&device, &main, 0, "of the first module")?;
    expect_stores(&device, &second, SECOND_STORE_ADDS, "of the second module")?;
    expect_status(second.kernel(&calls::nothing()), NOT_FOUND, "a kernel of the other module")?;
    drop(main);
    expect_stores(&device, &second, SECOND_STORE_ADDS, "after the other module was unloaded")?;
    // A loader that caches by a path or a handle that is reused gives the old module here.
    drop(second);
    expect_stores(&device, &device.load(Part::Main)?, 0, "of a module loaded after an unload")?;
    after_images_that_stay_mapped(&device)
}

/// `dlclose` leaves many C++ images loaded, and `dlopen` then still knows them by their paths.
fn after_images_that_stay_mapped(device: &Device) -> Checked {
    let instance = device.instance();
    // A plugin need not take such an image, or any of the host's.
    if instance.best_images().is_none_or(|set| !set.is_for_host())
        || instance.image_check(instance.index(), NODELETE_SECOND).is_err()
    {
        return Ok(());
    }
    // Each round takes another path out of use.
    for _ in 0..4 {
        let what = "of an image that was linked with -z nodelete";
        let staying = device.load_with(NODELETE_SECOND, 0);
        let staying = expect_ok(staying, format_args!("module_load {what}"))?;
        expect_stores(device, &staying, SECOND_STORE_ADDS, what)?;
        drop(staying);
        let what = "of a module loaded after the unload of an image that stays mapped";
        expect_stores(device, &device.load(Part::Main)?, 0, what)?;
    }
    Ok(())
}

fn unknown_names(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    // The C library has `getpid` and `environ`, where a careless look-up would find them. The
    // last crashes a plugin that takes a name for the format of its message.
    for name in ["kit_absent", "kit_noth", "getpid", "%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%n"] {
        let opened = module.kernel(&Invocation::named(name));
        expect_status(opened, NOT_FOUND, format_args!("the kernel {name}"))?;
    }
    for name in [c"kit_absent", c"environ", c"%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%n"] {
        expect_status(module.global(name), NOT_FOUND, format_args!("the global {name:?}"))?;
    }
    // Such a device need not take the image that has globals, nor be given one.
    if !device.has(CAP_GLOBALS)
        && let Ok(image) = device.instance().image(Part::Globals)
        && let Ok(globals) = device.load_with(image, 0)
    {
        let found = globals.global(c"kit_counter");
        expect_status(found, NOT_FOUND, "a global without CAP_GLOBALS").blame("IMAGE-04")?;
    }
    expect_stores(&device, &module, 0, "after look-ups that failed")
}

fn with_globals(plugin: &Subject) -> Checked<Device> {
    let device = plugin.open(1)?;
    match device.has(CAP_GLOBALS) {
        true => Ok(device),
        false => Err(Stop::not_applicable("the device does not claim CAP_GLOBALS")),
    }
}

fn globals(plugin: &Subject) -> Checked {
    let device = with_globals(plugin)?;
    let module = device.load(Part::Globals)?;
    let (counter, bytes) = (module.global(c"kit_counter")?, module.global(c"kit_bytes")?);
    expect_eq((counter.1, bytes.1), (4, 37), "the sizes of kit_counter and kit_bytes")?;
    let mut initial = [0; 37];
    initial[..3].copy_from_slice(&[1, 2, 3]);
    expect_bytes(&device.read(bytes.0, 37)?, &initial, "in kit_bytes after the load")?;

    device.blocking().fill(bytes.0 + 32, 100, 4)?;
    device.write(bytes.0 + 36, &[20])?;
    module.run(Shape::ONE, &calls::bump(36))?;
    module.run(Shape::ONE, &calls::bump(35))?;
    expect_eq(
        device.read_word(counter.0)?,
        127,
        "kit_counter, 7 at first, after adding 20 and 100",
    )?;

    // The same on a stream, and with copies between a global and other device memory.
    let (host, buffer) = (device.pinned(&[3, 0, 0, 0])?, device.buffer(&[40; 4])?);
    let (kernel, stream) = (module.kernel(&calls::bump(0))?, device.acquire()?);
    stream.upload(counter.0, host.all())?;
    stream.fill(bytes.0 + 4, 9, 4)?;
    stream.copy(bytes.0 + 8, buffer.address, 4)?;
    for index in [7, 8] {
        stream.launch(&kernel, Shape::ONE, &calls::bump(index).args)?;
    }
    stream.copy(buffer.address, counter.0, 4)?;
    stream.download(host.all(), counter.0)?;
    stream.sync()?;
    let wanted = 52_u32.to_le_bytes();
    expect_bytes(&host.read(), &wanted, "of kit_counter after queued work on globals")?;
    expect_bytes(&buffer.read()?, &wanted, "that a queued copy took from kit_counter")
}

fn globals_of_each_load(plugin: &Subject) -> Checked {
    let device = with_globals(plugin)?;
    let counter = |module: &Module| device.read_word(module.global(c"kit_counter")?.0);
    let (first, second) = (device.load(Part::Globals)?, device.load(Part::Globals)?);
    first.run(Shape::ONE, &calls::bump(0))?;
    second.run(Shape::ONE, &calls::bump(2))?;
    expect_eq(
        (counter(&first)?, counter(&second)?),
        (8, 10),
        "kit_counter in two loads, after adding 1 and 3",
    )?;
    drop((first, second));
    expect_eq(counter(&device.load(Part::Globals)?)?, 7, "kit_counter in a later load")
}

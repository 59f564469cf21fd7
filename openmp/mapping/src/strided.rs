//! `target update` of an array section that is not contiguous.

use crate::{Error, Fault, Item, MapType, Table};

/// One dimension of a section, as clang describes it. The outermost comes first, and the last
/// stands for a single element, whose size is its stride.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dimension {
    /// The lower bound, as an index.
    pub offset: usize,
    /// The length.
    pub count: usize,
    /// The bytes from one selected index to the next.
    pub stride: usize,
}

/// More than any array has.
const MAX_DIMENSIONS: usize = 16;

impl Dimension {
    /// How many dimensions there are, given the item's size and a way to read them in turn.
    ///
    /// If the innermost length is a constant, the size is their number. If it is not, clang leaves
    /// there the bytes of that many elements. So the element is the first that fits either reading.
    pub fn number(size: usize, read: impl Fn(usize) -> Self) -> Option<usize> {
        (2..=MAX_DIMENSIONS + 1).find(|&number| {
            let (inner, element) = (read(number - 2), read(number - 1));
            let bytes = inner.count.checked_mul(element.stride);
            (element.offset, element.count) == (0, 1) && (number == size || bytes == Some(size))
        })
    }

    /// The address of a section's first element, in the array at `base`.
    ///
    /// Clang gives the bytes per index only for the innermost dimension. For the others the stride
    /// has to serve, which is right unless one has both a lower bound and a step.
    pub fn first_element(base: usize, dimensions: &[Self]) -> usize {
        let [outer @ .., inner, element] = dimensions else { return base };
        let offsets = outer.iter().map(|dimension| dimension.offset.wrapping_mul(dimension.stride));
        let inner = base.wrapping_add(inner.offset.wrapping_mul(element.stride));
        offsets.fold(inner, usize::wrapping_add)
    }
}

impl Table {
    /// Visits each contiguous run of the section whose first element is at `item.begin`.
    ///
    /// A section that starts in present storage and runs past its end is a fault: updating only the
    /// part within would hide that clang described it ambiguously.
    pub fn for_each_run(
        &self,
        item: &Item,
        dimensions: &[Dimension],
        mut visit: impl FnMut(&Item) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let [outer @ .., element] = dimensions else { return Ok(()) };
        if outer.iter().any(|dimension| dimension.count == 0) {
            return Ok(());
        }
        let span = outer.iter().try_fold(element.stride, |span, dimension| {
            span.checked_add((dimension.count - 1).checked_mul(dimension.stride)?)
        });
        let whole = Item { size: span.ok_or_else(|| item.error(Fault::Size))?, ..*item };
        let range = whole.range()?;
        let holder = self
            .first_live(range.start..range.start.saturating_add(1), |entry, _| entry.host.clone());
        if let Some(holder) = holder.filter(|holder| holder.end < range.end) {
            return Err(whole.error(Fault::Overlap(holder)));
        }

        let map = item.map.without(MapType::STRIDED);
        let (mut run, mut outer) = (Item { size: element.stride, map, ..*item }, outer);
        while let [rest @ .., inner] = outer
            && (inner.stride == run.size || inner.count == 1)
        {
            (run.size, outer) = (run.size * inner.count, rest);
        }
        visit_runs(run, outer, &mut visit)
    }
}

fn visit_runs(
    run: Item,
    dimensions: &[Dimension],
    visit: &mut impl FnMut(&Item) -> Result<(), Error>,
) -> Result<(), Error> {
    let [outer, inner @ ..] = dimensions else { return visit(&run) };
    (0..outer.count).try_for_each(|index| {
        visit_runs(Item { begin: run.begin + index * outer.stride, ..run }, inner, visit)
    })
}

//! Layouts as the host gives and takes them. Each is an order of axes.

use wootz_ir::{Dims, TensorType};
use wootz_pjrt::c;

use crate::error::{Error, Result};
use crate::serve::{Unimplemented, destructor, getter, give, give_bytes, handles, lend};
use crate::shape::Shape;

handles!(Layouts_MemoryLayout => Order);

/// The axes, slowest first.
pub struct Order(Dims);

const ONLY_ORDERS: &str = "a layout can be an order of axes, but can have neither tiles nor strides";

/// A null layout is row-major.
///
/// # Safety
///
/// `layout` must be null or valid.
pub unsafe fn from_host(ty: TensorType, layout: *const c::Buffer_MemoryLayout) -> Result<Shape> {
    // SAFETY: the caller's promise. The fields of the tiled kind are read only if it is that kind.
    unsafe {
        if layout.is_null() {
            return Ok(Shape::row_major(ty.into()));
        }
        let tiled = &raw const (*layout).tiled;
        if (*layout).r#type != c::Buffer_MemoryLayout_Type::Tiled || (*tiled).num_tiles > 0 {
            return Err(Error::unimplemented(ONLY_ORDERS));
        }
        Shape::new(ty, wootz_pjrt::array((*tiled).minor_to_major, (*tiled).minor_to_major_size))
    }
}

/// From a program's `mhlo.layout_mode`: a word that leaves the choice to us, or a layout as XLA prints one.
pub fn from_mode(ty: TensorType, mode: &str) -> Result<Shape> {
    if matches!(mode, "" | "default" | "auto") {
        return Ok(Shape::row_major(ty.into()));
    }
    let axes = mode.trim_start_matches('{').trim_end_matches(['}', ':']).split_terminator(',');
    let axes = axes.map(|axis| axis.trim().parse()).collect::<Result<Vec<i64>, _>>();
    Shape::new(ty, &axes.map_err(|_| Error::unimplemented(format!("{ONLY_ORDERS}, as `{mode}` has")))?)
}

/// The layouts of an executable's parameters or results, as the list that the host is lent.
pub struct Layouts {
    handles: Vec<*mut c::Layouts_MemoryLayout>,
    _orders: Vec<Order>,
}

impl Layouts {
    pub fn new(shapes: &[Shape]) -> Self {
        let orders = Vec::from_iter(shapes.iter().map(|shape| Order(shape.order())));
        Self { handles: orders.iter().map(lend).collect(), _orders: orders }
    }

    fn lend(&self) -> (*const *mut c::Layouts_MemoryLayout, usize) {
        (self.handles.as_ptr(), self.handles.len())
    }
}

pub fn extension(base: c::Extension_Base) -> c::Layouts_Extension {
    let mut api = c::Layouts_Extension::new::<Unimplemented>(base);
    destructor(&mut api.Layouts_MemoryLayout_Destroy);
    getter(&mut api.Layouts_MemoryLayout_Serialize, |Order(order), args| {
        let axes = Vec::from_iter(order.iter().rev().map(usize::to_string));
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_layout,
            args.serialized_layout_deleter,
        ) = give_bytes(format!("{{{}}}", axes.join(",")).into());
    });
    getter(&mut api.Layouts_PJRT_Client_GetDefaultLayout, |_, args| {
        args.layout = give(Order((0..args.num_dims).collect()));
    });
    getter(&mut api.Layouts_PJRT_Buffer_MemoryLayout, |buffer, args| {
        args.layout = give(Order(buffer.shape.order()))
    });
    getter(&mut api.Layouts_PJRT_Executable_GetParameterLayouts, |program, args| {
        (args.layouts, args.num_parameters) = program.description().parameters.layouts.lend();
    });
    getter(&mut api.Layouts_PJRT_Executable_GetOutputLayouts, |program, args| {
        (args.layouts, args.num_outputs) = program.description().results.layouts.lend();
    });
    api
}

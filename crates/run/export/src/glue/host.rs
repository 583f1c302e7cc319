//! Carries the image's host calls to the run options' feeds and to the user's C functions.

use std::collections::BTreeMap;
use std::mem::offset_of;

use wootz_abi::Status;
use wootz_ir::{Attribute, CustomCall, ElementType, TensorType};
use wootz_vir::{Builder, Effort, FunctionId, Scalar, Ty, V};

use super::words::{c_array, c_item_at, c_offset, c_size, to_size};
use super::{Glue, POINTER, is_null, mode, null, status, symbol};
use crate::abi::{Call, RunOptions, Tensor};
use crate::host::{Action, HostSite};
use crate::types;

/// What one run's host calls share: the host's options, the status to return if one fails, the host's
/// floating-point mode, and the position among the library's sites of the program's first.
#[derive(Clone, Copy)]
pub struct HostContext<'b>(pub V<'b>);

impl<'b> HostContext<'b> {
    pub fn new(options: V<'b>, mode: V<'b>, first_site: V<'b>) -> Self {
        let b = options.builder();
        let context = Self(b.stack_slot(32));
        context.0.store(options);
        context.status().store(status(b, Status::HostCallFailed));
        context.0.at(16).store(mode);
        context.0.at(24).store(first_site);
        context
    }

    /// Calls a function of the host's, in the host's mode. It may leave any.
    pub fn call_host(self, function: V<'b>, arguments: &[V<'b>], results: &[Ty]) -> Vec<V<'b>> {
        let b = function.builder();
        mode::leave(self.0.at(16).load(Scalar::I64));
        let results = b.call_indirect(function, arguments, results);
        mode::enter(b);
        results
    }

    pub fn option(self, field: usize) -> V<'b> {
        option(self.0.load(Scalar::Ptr), field)
    }

    fn user(self) -> V<'b> {
        self.option(offset_of!(RunOptions, user))
    }

    /// Its address.
    pub fn status(self) -> V<'b> {
        self.0.at(8)
    }
}

/// `field` is an offset in [`RunOptions`].
pub fn option(options: V<'_>, field: usize) -> V<'_> {
    c_item_at(options, field / size_of::<u64>()).load(Scalar::Ptr)
}

/// What a `wootz_tensor` is to say.
struct Shown<'b> {
    data: V<'b>,
    ty: TensorType,
    name: Option<String>,
}

impl Glue<'_> {
    /// The image's [`wootz_abi::HostCall`].
    pub(super) fn host_call(&self) -> FunctionId {
        self.module.define(
            "host_call",
            Effort::Full,
            &[POINTER, Scalar::I64.into(), POINTER],
            |b, parameters| {
                let &[context, index, buffers] = parameters else {
                    unreachable!("there are three parameters")
                };
                let index = index + context.at(24).load(Scalar::I64);
                for (site, number) in self.description.sites.iter().zip(0i64..) {
                    let is_this = index.eq(number);
                    b.when(is_this, || b.return_if(is_this, &b.call(self.site(site), &[context, buffers])));
                }
                vec![status(b, Status::HostCallFailed)]
            },
        )
    }

    /// A function of the context and the call's buffers, that gives 0 for success.
    fn site(&self, site: &HostSite) -> FunctionId {
        self.module.define("host_site", Effort::Full, &[POINTER; 2], |b, parameters| {
            let (context, buffers) = (HostContext(parameters[0]), parameters[1]);
            let shown = |(position, ty): (usize, &TensorType)| Shown {
                data: buffers.at(8 * position).load(Scalar::Ptr),
                ty: ty.clone(),
                name: None,
            };
            let all: Vec<_> = site.operands.iter().chain(&site.results).enumerate().map(shown).collect();
            let (operands, results) = all.split_at(site.operands.len());
            vec![match &site.action {
                Action::Infeed => self.feed(context, offset_of!(RunOptions, infeed), results),
                Action::Outfeed => self.feed(context, offset_of!(RunOptions, outfeed), operands),
                Action::Call(op) => self.custom_call(context, op, operands, results),
                &Action::Fail(failure) => {
                    context.status().store(status(b, failure));
                    status(b, failure)
                }
            }]
        })
    }

    /// The last of `items` is the token.
    fn feed<'b>(&self, context: HostContext<'b>, field: usize, items: &[Shown<'b>]) -> V<'b> {
        let (b, function) = (context.0.builder(), context.option(field));
        b.return_if(is_null(function), &[status(b, Status::HostCallFailed)]);
        let [array, count] = self.list(b, &items[..items.len() - 1]);
        context.call_host(function, &[context.user(), array, count], &[Scalar::I32.into()])[0]
    }

    fn custom_call<'b>(
        &self,
        context: HostContext<'b>,
        op: &CustomCall,
        operands: &[Shown<'b>],
        results: &[Shown<'b>],
    ) -> V<'b> {
        let b = context.0.builder();
        for &(operand, result) in op.aliases.iter().filter(|&&(_, result)| results[result].ty.bytes() > 0) {
            b.copy(results[result].data, operands[operand].data, b.index(results[result].ty.bytes() as i64));
        }
        let (call, attributes) = (b.stack_slot(c_size!(b, Call)), self.attributes(b, "", &op.attributes));
        call.at(c_offset!(b, Call, user)).store(context.user());
        for (field, tensors) in [
            (c_offset!(b, Call, operands), operands),
            (c_offset!(b, Call, results), results),
            (c_offset!(b, Call, attributes), &attributes),
        ] {
            let [array, count] = self.list(b, tensors);
            call.at(field).store(array);
            c_item_at(call.at(field), 1).store(count);
        }
        let failed = call.at(c_offset!(b, Call, failed));
        failed.store(status(b, Status::Success));
        let buffers = c_array(b, &Vec::from_iter(operands.iter().chain(results).map(|shown| shown.data)));
        let out = if let [only] = results { only.data } else { c_item_at(buffers, operands.len()) };
        context.call_host(symbol(b, &op.target), &[out, buffers, call], &[]);
        failed.load(Scalar::I32)
    }

    /// A dictionary's entries are named `outer.inner`. A string is bytes, with a zero after the last.
    fn attributes<'b>(
        &self,
        b: &'b Builder<'b>,
        path: &str,
        entries: &BTreeMap<String, Attribute>,
    ) -> Vec<Shown<'b>> {
        let flatten = |(name, attribute): (&String, &Attribute)| {
            let name = format!("{path}{name}");
            let (data, ty) = match attribute {
                Attribute::Bytes(bytes) => {
                    (self.string(b, bytes), TensorType::new(ElementType::U8, &[bytes.len()]))
                }
                Attribute::Literal(literal) => (self.data(b, literal.bytes()), literal.ty().clone()),
                Attribute::Dictionary(inner) => return self.attributes(b, &format!("{name}."), inner),
            };
            vec![Shown { data, ty, name: Some(name) }]
        };
        entries.iter().flat_map(flatten).collect()
    }

    fn string<'b>(&self, b: &'b Builder<'b>, bytes: &[u8]) -> V<'b> {
        self.data(b, &[bytes, &[0]].concat())
    }

    /// An array of `wootz_tensor` on the stack, and its length.
    fn list<'b>(&self, b: &'b Builder<'b>, tensors: &[Shown<'b>]) -> [V<'b>; 2] {
        let array = b.stack_slot(c_size!(b, Tensor) * tensors.len().max(1));
        for (position, Shown { data, ty, name }) in tensors.iter().enumerate() {
            let fields = [
                (c_offset!(b, Tensor, data), *data),
                (c_offset!(b, Tensor, bytes), to_size(b.index(ty.bytes() as i64))),
                (c_offset!(b, Tensor, dims), self.sizes(b, ty.dims.iter().copied())),
                (c_offset!(b, Tensor, rank), b.bits(Scalar::I32, ty.rank() as u64)),
                (c_offset!(b, Tensor, element), b.bits(Scalar::I32, types::code(ty.element).1.into())),
                (
                    c_offset!(b, Tensor, name),
                    name.as_ref().map_or(null(b), |name| self.string(b, name.as_bytes())),
                ),
            ];
            for (field, value) in fields {
                array.at(position * c_size!(b, Tensor) + field).store(value);
            }
        }
        [array, to_size(b.index(tensors.len() as i64))]
    }
}

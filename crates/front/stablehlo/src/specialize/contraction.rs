//! Rules for products, convolutions, transforms and solves.

use wootz_ir::{
    Convolution, ConvolutionAxes, Dims, DotAxes, FftKind, Op, Tensor, Transposition, TriangularSolve,
};

use super::algorithm::multiply;
use super::reduction::{constant_padding, window, window_lists};
use super::site::{Outputs, Site, same_lengths};
use crate::Result;
use crate::attribute::Pairs;

fn product<'b>(site: &Site<'b>, axes: DotAxes) -> Outputs<'b> {
    multiply(site, site.operands()?, |result| Op::Dot { axes: Box::new(axes), result })
}

pub(super) fn dot<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [lhs, rhs] = site.operands()?;
    for x in [lhs, rhs] {
        ensure!(matches!(x.rank(), 1 | 2), "expected a vector or a matrix, found a {}", x.ty());
    }
    product(
        site,
        DotAxes {
            lhs_contracted: [lhs.rank() - 1][..].into(),
            rhs_contracted: [0][..].into(),
            ..DotAxes::default()
        },
    )
}

pub(super) fn dot_general<'b>(site: &Site<'b>) -> Outputs<'b> {
    let axes = DotAxes {
        lhs_batch: site.or_default("lhs_batching_dimensions")?,
        rhs_batch: site.or_default("rhs_batching_dimensions")?,
        lhs_contracted: site.or_default("lhs_contracting_dimensions")?,
        rhs_contracted: site.or_default("rhs_contracting_dimensions")?,
    };
    product(site, axes)
}

pub(super) fn convolution<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [input, kernel] = site.operands()?;
    convolve(site, input, kernel, site.optional("padding")?)
}

pub(super) fn dynamic_convolution<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [input, kernel, padding] = site.operands()?;
    convolve(site, input, kernel, Some(constant_padding(site, padding)?))
}

fn convolve<'b>(
    site: &Site<'b>,
    input: Tensor<'b>,
    mut kernel: Tensor<'b>,
    padding: Option<Pairs>,
) -> Outputs<'b> {
    // StableHLO mixes only floats. The IR mixes any types, and the printer marks where it does.
    let (left, right) = (input.element(), kernel.element());
    ensure!(
        left == right || left.is_float() && right.is_float() || site.or_default("wootz.mixed_types")?,
        "the input and the kernel differ in element type: {left} and {right}"
    );
    let roles = |batch, feature, spatial| -> Result<_> {
        Ok(ConvolutionAxes {
            batch: site.get(batch)?,
            feature: site.get(feature)?,
            spatial: site.or_default(spatial)?,
        })
    };
    let kernel_axes = roles(
        "kernel_output_feature_dimension",
        "kernel_input_feature_dimension",
        "kernel_spatial_dimensions",
    )?;
    let size = |&axis: &usize| {
        kernel
            .dims()
            .get(axis)
            .copied()
            .ok_or_else(|| invalid!("the kernel, a {}, has no axis {axis}", kernel.ty()))
    };
    let sizes: Dims = kernel_axes.spatial.iter().map(size).collect::<Result<_>>()?;
    let window =
        window(&sizes, window_lists(site, ["window_strides", "lhs_dilation", "rhs_dilation"])?, padding)?;

    if let Some(reversal) = site.optional::<Vec<i64>>("window_reversal")? {
        same_lengths(&[("kernel_spatial_dimensions", sizes.len()), ("window_reversal", reversal.len())])?;
        let reversed: Dims = kernel_axes
            .spatial
            .iter()
            .zip(reversal)
            .filter(|(_, flag)| *flag != 0)
            .map(|(&axis, _)| axis)
            .collect();
        if !reversed.is_empty() {
            kernel = kernel.reverse(&reversed);
        }
    }
    let convolution = Convolution {
        input: roles("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions")?,
        kernel: kernel_axes,
        output: roles("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions")?,
        window,
        feature_groups: site.get("feature_group_count")?,
        batch_groups: site.get("batch_group_count")?,
        result: site.result_element()?,
    };
    multiply(site, [input, kernel], |result| Op::Convolution(Box::new(Convolution { result, ..convolution })))
}

pub(super) fn fft<'b>(site: &Site<'b>) -> Outputs<'b> {
    site.emit(Op::Fft {
        kind: site.case("fft_type", FftKind::ALL, FftKind::name)?,
        lengths: site.get("fft_length")?,
    })
}

pub(super) fn triangular_solve<'b>(site: &Site<'b>) -> Outputs<'b> {
    site.emit(Op::TriangularSolve(TriangularSolve {
        left_side: site.get("left_side")?,
        lower: site.get("lower")?,
        unit_diagonal: site.get("unit_diagonal")?,
        transposition: site.case("transpose_a", Transposition::ALL, Transposition::name)?,
    }))
}

//! Optimisers' updates of a variable and its slots.

use std::array::from_fn;

use wootz_ir::{Direction, ElementType, Tensor, UnaryOp, repeat};

use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, effect};

/// Each optimiser as an op on resources and, but for the newest, as one on reference variables.
macro_rules! optimisers {
    ($($signature:literal => $lower:expr,)* ; $($newer:literal => $lower_newer:expr,)*) => {&[
        $(effect(concat!("Resource", $signature), $lower), effect(concat!($signature, " -> out"), $lower),)*
        $(effect(concat!("Resource", $newer), $lower_newer),)*
    ]};
}

pub(super) const OPS: &[OpRow] = optimisers![
    "ApplyGradientDescent(var var, alpha, delta)" => |cx| dense(cx, 2, gradient_descent),
    "ApplyProximalGradientDescent(var var, alpha, l1, l2, delta)" => |cx| dense(cx, 4, proximal_descent),
    "SparseApplyProximalGradientDescent(var var, alpha, l1, l2, grad, indices)"
        => |cx| sparse(cx, 4, proximal_descent),
    "ApplyMomentum(var var, var accum, lr, grad, momentum; use_nesterov=false)" => |cx| dense(cx, 3, momentum),
    "SparseApplyMomentum(var var, var accum, lr, grad, indices, momentum; use_nesterov=false)"
        => |cx| sparse(cx, 3, momentum),
    "ApplyAdagrad(var var, var accum, lr, grad; update_slots=true)" => |cx| dense(cx, 3, adagrad),
    "SparseApplyAdagrad(var var, var accum, lr, grad, indices; update_slots=true)" => |cx| sparse(cx, 3, adagrad),
    "ApplyAdagradV2(var var, var accum, lr, epsilon, grad; update_slots=true)" => |cx| dense(cx, 4, adagrad_v2),
    "SparseApplyAdagradV2(var var, var accum, lr, epsilon, grad, indices; update_slots=true)"
        => |cx| sparse(cx, 4, adagrad_v2),
    "ApplyProximalAdagrad(var var, var accum, lr, l1, l2, grad)"
        => |cx| dense(with_signs(cx, REGULARISED)?, 5, proximal_adagrad),
    "SparseApplyProximalAdagrad(var var, var accum, lr, l1, l2, grad, indices)"
        => |cx| sparse(with_signs(cx, REGULARISED)?, 5, proximal_adagrad),
    "ApplyAdagradDA(var var, var gradient_accumulator, var gradient_squared_accumulator, grad, lr, l1, l2, \
     global_step)" => |cx| dense(cx, 3, dual_averaging),
    "SparseApplyAdagradDA(var var, var gradient_accumulator, var gradient_squared_accumulator, grad, indices, \
     lr, l1, l2, global_step)" => |cx| sparse(cx, 3, dual_averaging),
    "ApplyAdadelta(var var, var accum, var accum_update, lr, rho, epsilon, grad)" => |cx| dense(cx, 6, adadelta),
    "SparseApplyAdadelta(var var, var accum, var accum_update, lr, rho, epsilon, grad, indices)"
        => |cx| sparse(cx, 6, adadelta),
    "ApplyFtrl(var var, var accum, var linear, grad, lr, l1, l2, lr_power; multiply_linear_by_lr=false)"
        => |cx| dense(cx, 3, ftrl),
    "SparseApplyFtrl(var var, var accum, var linear, grad, indices, lr, l1, l2, lr_power; \
     multiply_linear_by_lr=false)" => |cx| sparse(with_ftrl_signs(cx)?, 3, ftrl),
    "ApplyFtrlV2(var var, var accum, var linear, grad, lr, l1, l2, l2_shrinkage, lr_power; \
     multiply_linear_by_lr=false)" => |cx| dense(cx, 3, ftrl_v2),
    "SparseApplyFtrlV2(var var, var accum, var linear, grad, indices, lr, l1, l2, l2_shrinkage, lr_power; \
     multiply_linear_by_lr=false)" => |cx| sparse(with_signs(with_ftrl_signs(cx)?, SHRINKING)?, 3, ftrl_v2),
    "ApplyRMSProp(var var, var ms, var mom, lr, rho, momentum, epsilon, grad)" => |cx| dense(cx, 7, rms_prop),
    "SparseApplyRMSProp(var var, var ms, var mom, lr, rho, momentum, epsilon, grad, indices)"
        => |cx| sparse(cx, 7, rms_prop),
    "ApplyCenteredRMSProp(var var, var mg, var ms, var mom, lr, rho, momentum, epsilon, grad)"
        => |cx| dense(cx, 8, centred_rms_prop),
    "SparseApplyCenteredRMSProp(var var, var mg, var ms, var mom, lr, rho, momentum, epsilon, grad, indices)"
        => |cx| sparse(cx, 8, centred_rms_prop),
    "ApplyAdam(var var, var m, var v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad; \
     use_nesterov=false)" => |cx| dense(cx, 9, adam),
    "ApplyAdaMax(var var, var m, var v, beta1_power, lr, beta1, beta2, epsilon, grad)" => |cx| dense(cx, 8, adamax),
    "ApplyAddSign(var var, var m, lr, alpha, sign_decay, beta, grad)" => |cx| dense(cx, 6, add_sign),
    "ApplyPowerSign(var var, var m, lr, logbase, sign_decay, beta, grad)" => |cx| dense(cx, 6, power_sign),
    ;
    "ApplyAdamWithAmsgrad(var var, var m, var v, var vhat, beta1_power, beta2_power, lr, beta1, beta2, epsilon, \
     grad)" => |cx| dense(cx, 10, amsgrad),
    "ApplyKerasMomentum(var var, var accum, lr, grad, momentum; use_nesterov=false)"
        => |cx| dense(cx, 3, keras_momentum),
    "SparseApplyKerasMomentum(var var, var accum, lr, grad, indices, momentum; use_nesterov=false)"
        => |cx| sparse(cx, 3, keras_momentum),
];

/// What an update works on: `N` variables, the gradient, and `S` scalars in the order of the op's inputs.
struct UpdateOperands<'c, const N: usize, const S: usize>([Tensor<'c>; N], Tensor<'c>, [Tensor<'c>; S]);

type Next<'c, const N: usize> = Result<[Tensor<'c>; N]>;

/// The variables' next values. The context is only for attributes, since the step may be inside a loop.
type UpdateRule<const N: usize, const S: usize> =
    for<'c> fn(Context, UpdateOperands<'c, N, S>) -> Next<'c, N>;

/// The node's inputs, of which `skipped` from the one at `gradient` on are not scalars.
fn operands<const N: usize, const S: usize>(
    cx: Context,
    gradient: usize,
    skipped: usize,
) -> Result<UpdateOperands<N, S>> {
    let variables = (0..N).map(|index| cx.read(index)).collect::<Result<Vec<_>>>()?;
    let ty = variables[0].ty();
    for slot in &variables {
        ensure!(slot.ty() == ty, "the variable is a {ty}, but one of its slots is a {}", slot.ty());
    }
    let scalars: [_; S] = from_fn(|i| cx.input(if N + i < gradient { N + i } else { N + i + skipped }));
    for scalar in scalars {
        dims_of::<0>(scalar, "a hyperparameter")?;
    }
    Ok(UpdateOperands(from_fn(|i| variables[i]), cx.input(gradient), scalars))
}

fn dense<const N: usize, const S: usize>(cx: Context, gradient: usize, rule: UpdateRule<N, S>) -> Result<()> {
    let step: UpdateOperands<N, S> = operands(cx, gradient, 1)?;
    let (expected, found) = (step.0[0].ty(), step.1.ty());
    ensure!(expected == found, "the variable is a {expected}, but the gradient is a {found}");
    let next = rule(cx, step)?;
    cx.builder().status()?;
    next.into_iter().enumerate().try_for_each(|(index, value)| cx.write(index, value))
}

/// Updates one row at a time, so that an index that repeats sees its earlier updates.
fn sparse<const N: usize, const S: usize>(
    cx: Context,
    gradient: usize,
    rule: UpdateRule<N, S>,
) -> Result<()> {
    let indices = cx.input(gradient + 1).convert(ElementType::I64);
    let UpdateOperands::<N, S>(variables, gradient, scalars) = operands(cx, gradient, 2)?;
    let ([count], dims) = (dims_of(indices, "`indices`")?, variables[0].dims());
    ensure!(
        !dims.is_empty() && gradient.ty() == variables[0].ty().with_dims(&[&[count], &dims[1..]].concat()),
        "a gradient that is a {} does not hold {count} rows of a {}",
        gradient.ty(),
        variables[0].ty()
    );
    let message = format!("an index is outside the range [0, {})", dims[0]);
    cx.check(indices.ge(0) & indices.lt(dims[0] as i64), &message)?;
    if count == 0 || dims[0] == 0 {
        return Ok(());
    }
    let invariants = [&[gradient, indices], &scalars[..]].concat();
    let steps = cx.builder().range(ElementType::I64, count);
    let last = repeat(steps, &variables, &invariants, |i, variables, given| {
        let at = given[1].read(0, i);
        let rows = from_fn(|n| variables[n].read_range(0, at, 1));
        let next = rule(cx, UpdateOperands(rows, given[0].read_range(0, i, 1), from_fn(|n| given[n + 2])));
        let next = next.map_err(|error| wootz_ir::Error::new(error.message))?;
        Ok(variables.iter().zip(next).map(|(variable, row)| variable.write_range(0, at, row)).collect())
    })?;
    last.into_iter().enumerate().try_for_each(|(index, value)| cx.write(index, value))
}

/// Inputs, and how each must compare with zero.
type Signs = &'static [(&'static str, Direction)];

const REGULARISED: Signs = &[("lr", Direction::Gt), ("l1", Direction::Ge), ("l2", Direction::Ge)];
const SHRINKING: Signs = &[("l2_shrinkage", Direction::Ge)];

/// TensorFlow checks these for some optimisers only.
fn with_signs(cx: Context, signs: Signs) -> Result<Context> {
    for &(name, direction) in signs {
        let rule = match direction {
            Direction::Gt => "be positive",
            Direction::Ge => "not be negative",
            _ => "not be positive",
        };
        for input in cx.list(name) {
            cx.check(input.compare(direction, 0.0), &format!("`{name}` must {rule}"))?;
        }
    }
    Ok(cx)
}

fn with_ftrl_signs(cx: Context) -> Result<Context> {
    let rate: Signs =
        if cx.attr("multiply_linear_by_lr")? { &[("lr", Direction::Ge)] } else { &REGULARISED[..1] };
    [rate, &REGULARISED[1..], &[("lr_power", Direction::Le)]].into_iter().try_fold(cx, with_signs)
}

fn rsqrt(x: Tensor) -> Tensor {
    x.unary(UnaryOp::Rsqrt)
}

/// An exponential moving average after one more value.
fn average<'c>(old: Tensor<'c>, value: Tensor<'c>, decay: Tensor<'c>) -> Tensor<'c> {
    old + (value - old) * (1.0 - decay)
}

/// `x` moved towards zero by `amount`, if that is positive, but not past zero.
fn shrink<'c>(x: Tensor<'c>, amount: Tensor<'c>) -> Tensor<'c> {
    x.sign() * (x.abs() - amount.max(0.0)).max(0.0)
}

fn gradient_descent<'c>(_: Context, UpdateOperands([var], g, [lr]): UpdateOperands<'c, 1, 1>) -> Next<'c, 1> {
    Ok([var - g * lr])
}

fn proximal_descent<'c>(
    _: Context,
    UpdateOperands([var], g, [lr, l1, l2]): UpdateOperands<'c, 1, 3>,
) -> Next<'c, 1> {
    Ok([shrink(var - g * lr, lr * l1) / (1.0 + l2 * lr)])
}

fn momentum<'c>(
    cx: Context,
    UpdateOperands([var, accum], g, [lr, momentum]): UpdateOperands<'c, 2, 2>,
) -> Next<'c, 2> {
    let accum = accum * momentum + g;
    let step = if cx.attr("use_nesterov")? { g * lr + accum * momentum * lr } else { accum * lr };
    Ok([var - step, accum])
}

fn keras_momentum<'c>(
    cx: Context,
    UpdateOperands([var, accum], g, [lr, momentum]): UpdateOperands<'c, 2, 2>,
) -> Next<'c, 2> {
    let accum = accum * momentum - g * lr;
    Ok([var + if cx.attr("use_nesterov")? { accum * momentum - g * lr } else { accum }, accum])
}

fn adagrad<'c>(cx: Context, UpdateOperands([var, accum], g, [lr]): UpdateOperands<'c, 2, 1>) -> Next<'c, 2> {
    let accum = if cx.attr("update_slots")? { accum + g * g } else { accum };
    Ok([var - g * lr * rsqrt(accum), accum])
}

fn adagrad_v2<'c>(
    cx: Context,
    UpdateOperands([var, accum], g, [lr, epsilon]): UpdateOperands<'c, 2, 2>,
) -> Next<'c, 2> {
    let accum = if cx.attr("update_slots")? { accum + g * g } else { accum };
    Ok([var - g * lr / (accum.sqrt() + epsilon), accum])
}

fn proximal_adagrad<'c>(
    cx: Context,
    UpdateOperands([var, accum], g, [lr, l1, l2]): UpdateOperands<'c, 2, 3>,
) -> Next<'c, 2> {
    let accum = accum + g * g;
    let [var] = proximal_descent(cx, UpdateOperands([var], g, [lr * rsqrt(accum), l1, l2]))?;
    Ok([var, accum])
}

fn dual_averaging<'c>(
    _: Context,
    UpdateOperands([_, sum, squares], g, [lr, l1, l2, step]): UpdateOperands<'c, 3, 4>,
) -> Next<'c, 3> {
    let (sum, squares, step) = (sum + g, squares + g * g, step.convert(g.element()));
    Ok([-lr * shrink(sum, step * l1) / (l2 * (step * lr) + squares.sqrt()), sum, squares])
}

fn adadelta<'c>(
    _: Context,
    UpdateOperands([var, accum, updates], g, [lr, rho, epsilon]): UpdateOperands<'c, 3, 3>,
) -> Next<'c, 3> {
    let accum = accum * rho + g * g * (1.0 - rho);
    let update = (updates + epsilon).sqrt() * rsqrt(accum + epsilon) * g;
    Ok([var - update * lr, accum, updates * rho + update * update * (1.0 - rho)])
}

fn ftrl<'c>(
    cx: Context,
    UpdateOperands(variables, g, [lr, l1, l2, power]): UpdateOperands<'c, 3, 4>,
) -> Next<'c, 3> {
    follow_the_leader(cx, UpdateOperands(variables, g, [lr, l1, l2, power]), g)
}

fn ftrl_v2<'c>(
    cx: Context,
    UpdateOperands(variables, g, [lr, l1, l2, shrinkage, power]): UpdateOperands<'c, 3, 5>,
) -> Next<'c, 3> {
    follow_the_leader(
        cx,
        UpdateOperands(variables, g, [lr, l1, l2, power]),
        g + 2.0 * shrinkage * variables[0],
    )
}

/// `pull` is the gradient with any shrinkage added.
fn follow_the_leader<'c>(cx: Context, step: UpdateOperands<'c, 3, 4>, pull: Tensor<'c>) -> Next<'c, 3> {
    let UpdateOperands([var, accum, linear], g, [lr, l1, l2, power]) = step;
    let next = accum + g * g;
    let [old, new] = [accum, next].map(|x| power.eq(-0.5).select(x.sqrt(), x.pow(-power)));
    let (linear, threshold, divisor) = if cx.attr("multiply_linear_by_lr")? {
        (linear + (pull * lr - (new - old) * var), l1 * lr, new + 2.0 * l2 * lr)
    } else {
        (linear + (pull - (new - old) / lr * var), l1, new / lr + 2.0 * l2)
    };
    Ok([linear.abs().gt(threshold).select((threshold * linear.sign() - linear) / divisor, 0.0), next, linear])
}

fn rms_prop<'c>(
    _: Context,
    UpdateOperands([var, ms, mom], g, [lr, rho, momentum, epsilon]): UpdateOperands<'c, 3, 4>,
) -> Next<'c, 3> {
    let ms = average(ms, g * g, rho);
    let mom = mom * momentum + g * lr / (ms + epsilon).sqrt();
    Ok([var - mom, ms, mom])
}

fn centred_rms_prop<'c>(_: Context, step: UpdateOperands<'c, 4, 4>) -> Next<'c, 4> {
    let UpdateOperands([var, mg, ms, mom], g, [lr, rho, momentum, epsilon]) = step;
    let (mg, ms) = (average(mg, g, rho), average(ms, g * g, rho));
    let mom = mom * momentum + g * lr / (ms - mg * mg + epsilon).sqrt();
    Ok([var - mom, mg, ms, mom])
}

/// Adam's next moments, and its rate with their bias corrected.
fn moments<'c>(m: Tensor<'c>, v: Tensor<'c>, g: Tensor<'c>, scalars: [Tensor<'c>; 6]) -> [Tensor<'c>; 3] {
    let [beta1_power, beta2_power, lr, beta1, beta2, _] = scalars;
    [average(m, g, beta1), average(v, g * g, beta2), lr * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power)]
}

fn adam<'c>(cx: Context, UpdateOperands([var, m, v], g, scalars): UpdateOperands<'c, 3, 6>) -> Next<'c, 3> {
    let ([m, v, rate], [.., beta1, _, epsilon]) = (moments(m, v, g, scalars), scalars);
    let direction = if cx.attr("use_nesterov")? { g * (1.0 - beta1) + beta1 * m } else { m };
    Ok([var - direction * rate / (v.sqrt() + epsilon), m, v])
}

fn amsgrad<'c>(
    _: Context,
    UpdateOperands([var, m, v, greatest], g, scalars): UpdateOperands<'c, 4, 6>,
) -> Next<'c, 4> {
    let ([m, v, rate], [.., epsilon]) = (moments(m, v, g, scalars), scalars);
    let greatest = greatest.max(v);
    Ok([var - m * rate / (greatest.sqrt() + epsilon), m, v, greatest])
}

fn adamax<'c>(_: Context, step: UpdateOperands<'c, 3, 5>) -> Next<'c, 3> {
    let UpdateOperands([var, m, v], g, [beta1_power, lr, beta1, beta2, epsilon]) = step;
    let (m, v) = (average(m, g, beta1), (beta2 * v).max(g.abs()));
    Ok([var - lr / (1.0 - beta1_power) * (m / (v + epsilon)), m, v])
}

fn add_sign<'c>(
    _: Context,
    UpdateOperands([var, m], g, [lr, alpha, decay, beta]): UpdateOperands<'c, 2, 4>,
) -> Next<'c, 2> {
    let m = m * beta + g * (1.0 - beta);
    Ok([var - lr * (alpha + decay * (g.sign() * m.sign())) * g, m])
}

fn power_sign<'c>(
    _: Context,
    UpdateOperands([var, m], g, [lr, log_base, decay, beta]): UpdateOperands<'c, 2, 4>,
) -> Next<'c, 2> {
    let m = m * beta + g * (1.0 - beta);
    Ok([var - lr * (log_base * decay * (g.sign() * m.sign())).exp() * g, m])
}

//! The factorisations and solves that take a fixed number of steps, in their plainest forms.

use wootz_vir::{Cast, Scalar, V};

use super::across::{Across, each_if_any};
use crate::factor::householder::Multiplier;
use crate::factor::reflection::{Reflector, safe_scale};
use crate::factor::rows::Triangle;
use crate::number::Number;
use crate::sharing::each;

/// Factors the upper triangle in place, and clears the lower.
pub fn cholesky(u: Across<'_>) {
    let (zero, [order, _]) = (u.index(0), u.ends());
    each(zero..order, 1, |k| {
        let pivot = u.get(k, k).re;
        let root = pivot.gt(0.0).select(pivot, f64::NAN).sqrt();
        u.set(k, k, u.view.field.real(root));
        each_if_any(k + 1..order, |j| {
            u.set(k, j, u.get(k, j).map(|part| part / root));
            u.set(j, k, u.constant(0.0));
        });
        each_if_any(k + 1..order, |i| u.subtract_row([i, k], u.get(k, i).conj(), i..order));
    });
}

/// Factors in place, and stores each lane's pivots from its own address on.
pub fn lu<'b>(a: Across<'b>, pivots: &[V<'b>]) {
    let (b, zero, [rows, columns]) = (a.view.start.builder(), a.index(0), a.ends());
    let (scalar, lanes) = (a.view.field.scalar, a.view.lanes());
    let (integer, chosen) = (scalar.as_integer(), b.stack_slot(lanes * scalar.bytes()));
    let in_lanes = |row: V<'b>| row.cast(Cast::Signed, integer).splat(lanes);
    each(zero..rows.min(columns), 1, |k| {
        let pivot = b.counted(k..rows, 1, &[in_lanes(k), a.get(k, k).magnitude()], |i, best| {
            let size = a.get(i, k).magnitude();
            vec![size.gt(best[1]).select(in_lanes(i), best[0]), size.max(best[1])]
        })[0];
        for (lane, start) in pivots.iter().enumerate() {
            start.offset(k * size_of::<i32>() as i64).store(pivot.lane(lane).cast(Cast::Signed, Scalar::I32));
        }
        // Each lane swaps its own entries.
        b.when(pivot.ne(in_lanes(k)).any(), || {
            chosen.store(pivot);
            each(zero..a.index(lanes * scalar.bytes()), scalar.bytes(), |lane| {
                let (own, row) =
                    (a.view.offset(lane), chosen.offset(lane).load(integer).cast(Cast::Signed, Scalar::I64));
                each(zero..columns, 1, |j| {
                    let old = [own.at(k, j).entry(), own.at(row, j).entry()];
                    own.at(k, j).store(old[1]);
                    own.at(row, j).store(old[0]);
                });
            });
        });
        // Below a zero pivot there is nothing to eliminate.
        let head = a.get(k, k);
        let divisor = head.only_if(head.magnitude().ne(0.0), a.constant(1.0));
        each_if_any(k + 1..rows, |i| {
            let multiplier = a.get(i, k).over(divisor);
            a.set(i, k, multiplier);
            b.when((k + 1).lt(columns), || a.subtract_row([i, k], multiplier, k + 1..columns));
        });
    });
}

pub fn solve<'b>(Triangle { matrix, is_lower, unit_diagonal }: Triangle<'b>, x: Across<'b>) {
    let (zero, [order, columns]) = (x.index(0), x.ends());
    let (a, x) = match is_lower {
        true => (matrix, x),
        false => (matrix.reversed(order), Across { view: x.view.upside_down(order), ..x }),
    };
    each(zero..order, 1, |k| {
        if !unit_diagonal {
            let divisor = a.at(k, k).line();
            each(zero..columns, 1, |j| x.set(k, j, x.get(k, j).over(divisor)));
        }
        each_if_any(k + 1..order, |i| x.subtract_row([i, k], a.at(i, k).line(), zero..columns));
    });
}

/// Factors in place. `taus` is a row.
pub fn qr<'b>(a: Across<'b>, taus: Across<'b>) {
    let (b, zero, [rows, _]) = (a.view.start.builder(), a.index(0), a.ends());
    each(zero..taus.ends()[1], 1, |k| {
        let over_tail = |add: &dyn Fn(Number<'b>, V<'b>) -> V<'b>| {
            let nothing = [a.constant(0.0).re];
            let all = || b.counted(k + 1..rows, 1, &nothing, |i, so_far| vec![add(a.get(i, k), so_far[0])]);
            b.branch((k + 1).lt(rows), all, || nothing.to_vec())[0]
        };
        let (head, size) = (a.get(k, k), over_tail(&|x, greatest| x.magnitude().max(greatest)));
        let scale = safe_scale(size.max(head.magnitude()));
        let reflector =
            Reflector::new(head, [size, scale, over_tail(&|x, sum| x.scaled(scale).add_square(sum))]);
        a.set(k, k, reflector.diagonal);
        taus.set(zero, k, reflector.tau);
        each_if_any(k + 1..rows, |i| a.set(i, k, reflector.vector(a.get(i, k))));
        reflect(a, k, reflector.tau.conj(), a, k + 1);
    });
}

/// Multiplies `c` in place by the reflections of `packed`.
pub fn multiply<'b>([packed, taus, c]: [Across<'b>; 3], multiplier: Multiplier) {
    let (zero, steps) = (c.index(0), taus.ends()[1]);
    each(zero..steps, 1, |done| match multiplier {
        Multiplier::Adjoint => reflect(packed, done, taus.get(zero, done).conj(), c, zero),
        _ => {
            let k = steps - done - 1;
            reflect(packed, k, taus.get(zero, k), c, if multiplier == Multiplier::Plain { zero } else { k });
        }
    });
}

/// Applies `I - τ v vᴴ` to `c` from column `first` on, where `v` is 1 and then what lies below entry `k` of the diagonal.
fn reflect<'b>(packed: Across<'b>, k: V<'b>, tau: Number<'b>, c: Across<'b>, first: V<'b>) {
    let (b, [rows, columns]) = (k.builder(), c.ends());
    each_if_any(first..columns, |j| {
        let head = c.get(k, j);
        let add =
            |i, sum: &[V<'b>]| packed.get(i, k).conj().mul_add(c.get(i, j), Number::from_parts(sum)).parts();
        let sum =
            b.branch((k + 1).lt(rows), || b.counted(k + 1..rows, 1, &head.parts(), add), || head.parts());
        let weight = Number::from_parts(&sum) * tau;
        c.set(k, j, head - weight);
        each_if_any(k + 1..rows, |i| c.set(i, j, (-weight).mul_add(packed.get(i, k), c.get(i, j))));
    });
}

//! Functions that are a change of variable and a polynomial on each of a few ranges.

use wootz_ir::{ElementType, Tensor};

/// A polynomial in `variable`, the highest power first.
struct Piece<'b> {
    variable: Tensor<'b>,
    coefficients: &'static [f64],
}

/// Evaluates the last piece whose condition holds, or else `first`. One pass of Horner's rule serves all.
fn piecewise<'b>(first: Piece<'b>, others: &[(Tensor<'b>, Piece<'b>)]) -> Tensor<'b> {
    let choose = |of: &dyn Fn(&Piece<'b>) -> Tensor<'b>| {
        others.iter().fold(of(&first), |chosen, (applies, piece)| chosen.unless(*applies, of(piece)))
    };
    let variable = choose(&|piece| piece.variable);
    let coefficient = |power: usize| {
        choose(&|piece| variable.full_like(*piece.coefficients.iter().rev().nth(power).unwrap_or(&0.0)))
    };
    let terms =
        others.iter().map(|(_, piece)| piece.coefficients.len()).fold(first.coefficients.len(), usize::max);
    (0..terms - 1).rev().fold(coefficient(terms - 1), |sum, power| sum.fma(variable, coefficient(power)))
}

/// The approximations of Giles, "Approximating the erfinv function", in `f32` or `f64`.
pub(super) fn erf_inv(x: Tensor<'_>) -> Tensor<'_> {
    let is_double = x.element() == ElementType::F64;
    let x = if is_double { x } else { x.convert(ElementType::F32) };
    let w = -x.fma(-x, 1.0).log();
    let centre = |at: f64, coefficients| Piece { variable: w - at, coefficients };
    let root = w.sqrt();
    let tail = |from: f64, at: f64, coefficients| (w.ge(from), Piece { variable: root - at, coefficients });
    let ratio = if is_double {
        piecewise(
            centre(3.125, DOUBLE_CENTRE),
            &[tail(6.25, 3.25, DOUBLE_TAIL), tail(16.0, 5.0, DOUBLE_FAR_TAIL)],
        )
    } else {
        piecewise(centre(2.5, SINGLE_CENTRE), &[tail(5.0, 3.0, SINGLE_TAIL)])
    };
    x * ratio.unless(w.eq(f64::INFINITY), w)
}

/// `exp(-|x|) I1(x)`, in `f64`.
pub(super) fn bessel_i1e(x: Tensor<'_>) -> Tensor<'_> {
    let size = x.abs();
    let is_far = size.gt(8.0);
    let near = Piece { variable: size.fma(0.25, -1.0), coefficients: BESSEL_NEAR };
    let far = Piece { variable: 16.0 / size - 1.0, coefficients: BESSEL_FAR };
    piecewise(near, &[(is_far, far)]) * x.unless(is_far, x.sign()) / (size + 2.0).unless(is_far, size.sqrt())
}

#[rustfmt::skip]
const SINGLE_CENTRE: &[f64] = &[
    2.81022636e-8, 3.43273939e-7, -3.5233877e-6, -4.39150654e-6, 0.00021858087, -0.00125372503,
    -0.00417768164, 0.246640727, 1.50140941,
];
#[rustfmt::skip]
const SINGLE_TAIL: &[f64] = &[
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773, -0.0076224613,
    0.00943887047, 1.00167406, 2.83297682,
];
#[rustfmt::skip]
const DOUBLE_CENTRE: &[f64] = &[
    -3.64441206401782e-21, -1.6850591381820166e-19, 1.28584807152564e-18, 1.1157877678025181e-17,
    -1.333171662854621e-16, 2.0972767875968562e-17, 6.637638134358324e-15, -4.054566272975207e-14,
    -8.151934197605472e-14, 2.6335093153082323e-12, -1.2975133253453532e-11, -5.415412054294628e-11,
    1.0512122733215323e-9, -4.112633980346984e-9, -2.9070369957882005e-8, 4.2347877827932404e-7,
    -1.3654692000834679e-6, -1.3882523362786469e-5, 0.00018673420803405714, -0.000740702534166267,
    -0.006033670871430149, 0.24015818242558962, 1.6536545626831027,
];
#[rustfmt::skip]
const DOUBLE_TAIL: &[f64] = &[
    2.2137376921775787e-9, 9.075656193888539e-8, -2.7517406297064545e-7, 1.8239629214389228e-8,
    1.5027403968909828e-6, -4.013867526981546e-6, 2.9234449089955446e-6, 1.2475304481671779e-5,
    -4.7318229009055734e-5, 6.828485145957318e-5, 2.4031110387097894e-5, -0.0003550375203628475,
    0.0009532893797373805, -0.0016882755560235047, 0.002491442096107851, -0.003751208507569241,
    0.005370914553590064, 1.0052589676941592, 3.0838856104922208,
];
#[rustfmt::skip]
const DOUBLE_FAR_TAIL: &[f64] = &[
    -2.7109920616438573e-11, -2.555641816996525e-10, 1.5076572693500548e-9, -3.789465440126737e-9,
    7.61570120807834e-9, -1.496002662714924e-8, 2.914795345090108e-8, -6.771199775845234e-8,
    2.2900482228026655e-7, -9.9298272942317e-7, 4.526062597223154e-6, -1.968177810553167e-5,
    7.599527703001776e-5, -0.00021503011930044477, -0.00013871931833623122, 1.0103004648645344,
    4.849906401408584,
];

/// `i1e(x) (x + 2) / x` for `x = 4t + 4`, interpolated at the Chebyshev points of `-1 <= t <= 1`.
#[rustfmt::skip]
const BESSEL_NEAR: &[f64] = &[
    9.291070491105744e-10, -3.524863779529625e-9, 5.987554298192161e-9, -1.965951363546888e-8,
    8.496465224120767e-8, -2.708704801366746e-7, 7.837382586889468e-7, -2.2714198015124127e-6,
    6.347125167330427e-6, -1.6787339398098412e-5, 4.214394783823081e-5, -0.00010028812728993587,
    0.00022512588481561852, -0.0004741788379982625, 0.0009310009187139075, -0.0016884232902800067,
    0.0027897998963194756, -0.004103697124914404, 0.005128442039828745, -0.00478146402264301,
    0.0013162122914462553, 0.007430679655924711, -0.02332984263462177, 0.04692727882001896,
    -0.0766106205086747, 0.10867399745711774, -0.13866523759690658, 0.16384824733840475, -0.18799518867556242,
    0.26812625925365297,
];

/// `i1e(x) sqrt(x)` for `x = 16 / (t + 1)`, likewise.
#[rustfmt::skip]
const BESSEL_FAR: &[f64] = &[
    2.2421768596847442e-11, -9.491890392992048e-11, -1.6283264322621244e-10, 6.7727478454462e-10,
    5.870664618471487e-10, -2.2624401109204446e-9, -1.5218214060680734e-9, 4.763780078020254e-9,
    3.501765193290176e-9, -6.9444186339873875e-9, -7.687251308765992e-9, 5.5720183980930355e-9,
    1.4051746928735543e-8, 6.84757829926934e-9, -8.432168972932417e-9, -2.3394122958362557e-8,
    -4.3128498031006734e-8, -1.0001075046243961e-7, -3.4838563464253135e-7, -1.8349102493990178e-6,
    -1.5038547198221758e-5, -0.00021923576383137776, -0.009749577193235765, 0.38939845902587233,
];

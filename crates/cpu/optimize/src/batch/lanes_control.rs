//! Loops, branches and calls in lanes. Where lanes would go different ways they all go each way, under a mask.

use wootz_ir::{Builder, Computation, ElementType, Op, Result, Tensor, TensorType};

use super::lanes::{Laned, Lanes, Variance, across, keeps_row};

fn variances(x: &[Laned]) -> Vec<Variance> {
    x.iter().map(|x| x.variance).collect()
}

/// What a value has that may be either of two.
fn joined(a: Variance, b: Variance) -> Variance {
    if (a, b) == (Variance::Uniform, Variance::Uniform) { a } else { Variance::Varying }
}

impl Lanes {
    /// Those of a function's results, given those of its parameters.
    fn results_of(&mut self, function: &Computation, parameters: &[Variance]) -> Vec<Variance> {
        let key = (function.clone(), parameters.to_vec());
        if let Some(known) = self.variances.get(&key) {
            return known.clone();
        }
        let Ok(results) = function.replay(parameters.iter().copied(), |node, x| {
            Ok::<_, std::convert::Infallible>(match &node.op {
                _ if x.iter().all(|&x| x == Variance::Uniform) => vec![Variance::Uniform; node.results.len()],
                op if keeps_row(op, x[0]) => vec![Variance::Row],
                op if op.is_control_flow() => self.results_of_control(op, x),
                _ => vec![Variance::Varying; node.results.len()],
            })
        });
        self.variances.entry(key).or_insert(results).clone()
    }

    fn results_of_control(&mut self, op: &Op, x: &[Variance]) -> Vec<Variance> {
        let functions = op.computations();
        let mut results = vec![Variance::Uniform; functions[functions.len() - 1].results().len()];
        let join = |results: &mut [Variance], more: &[Variance]| {
            results.iter_mut().zip(more).for_each(|(result, &other)| *result = joined(*result, other));
        };
        match op {
            Op::While { condition, body } => {
                join(&mut results, x);
                loop {
                    let (before, operands) = (results.clone(), [&results, &x[results.len()..]].concat());
                    join(&mut results, &self.results_of(body, &operands));
                    if self.results_of(condition, &operands) != [Variance::Uniform] {
                        results.fill(Variance::Varying);
                    }
                    if results == before {
                        break;
                    }
                }
            }
            Op::Case { .. } if x[0] != Variance::Uniform => results.fill(Variance::Varying),
            _ => {
                for function in functions {
                    join(
                        &mut results,
                        &self.results_of(function, &x[x.len() - function.parameters().len()..]),
                    );
                }
            }
        }
        results
    }

    pub(super) fn control_flow<'b>(
        &mut self,
        builder: &'b Builder,
        op: &Op,
        x: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Vec<Laned<'b>>> {
        let wanted = self.results_of_control(op, &variances(x));
        let results = match op {
            Op::While { condition, body } => {
                let state = x.iter().zip(&wanted).map(|(&x, &variance)| self.coerced(x, variance));
                let x = Vec::from_iter(state.chain(x[wanted.len()..].iter().copied()));
                if self.results_of(condition, &variances(&x)) == [Variance::Uniform] {
                    let condition = self.function(condition, &x, mask.is_some(), &[Variance::Uniform])?;
                    let body = self.function(body, &x, mask.is_some(), &wanted)?;
                    builder.apply_many(Op::While { condition, body }, &operands(&x, mask))?
                } else {
                    self.masked_loop(builder, condition, body, &x, mask)?
                }
            }
            Op::Case { branches } if x[0].varies() => self.masked_case(builder, branches, x, mask)?,
            _ => {
                let arguments = &x[usize::from(matches!(op, Op::Case { .. }))..];
                let op = op.map_computations(|function| {
                    self.function(function, arguments, mask.is_some(), &wanted)
                })?;
                builder.apply_many(op, &operands(x, mask))?
            }
        };
        Ok(results.into_iter().zip(wanted).map(|(tensor, variance)| Laned { tensor, variance }).collect())
    }

    fn coerced<'b>(&self, x: Laned<'b>, variance: Variance) -> Laned<'b> {
        if variance == Variance::Varying { Laned::varying(self.spread(x)) } else { x }
    }

    fn mask_type(&self) -> TensorType {
        TensorType::new(ElementType::Bool, &[self.count])
    }

    /// `function` for arguments like these, and then a mask if it `is_masked`.
    fn function(
        &mut self,
        function: &Computation,
        like: &[Laned],
        is_masked: bool,
        wanted: &[Variance],
    ) -> Result<Computation> {
        let key = (function.clone(), [&variances(like), wanted].concat(), is_masked);
        if let Some(known) = self.callees.get(&key) {
            return Ok(known.clone());
        }
        let types =
            Vec::from_iter(like.iter().map(|x| x.tensor.ty()).chain(is_masked.then(|| self.mask_type())));
        let laned = Builder::try_function(function.name(), &types, |builder, parameters| {
            let results = self.inline(
                builder,
                function,
                &alike(parameters, like),
                parameters.get(like.len()).copied(),
            )?;
            Ok(results
                .into_iter()
                .zip(wanted)
                .map(|(result, &variance)| self.coerced(result, variance).tensor)
                .collect())
        })?;
        Ok(self.callees.entry(key).or_insert(laned).clone())
    }

    /// The loop goes on while any lane does. Which lanes do is one more part of its state, the first. That is
    /// kept in sign bits, since booleans would be packed at the end of each trip and unpacked in the next.
    fn masked_loop<'b>(
        &mut self,
        builder: &'b Builder,
        condition: &Computation,
        body: &Computation,
        x: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let element = self.mask_element;
        fn signs(mask: Tensor<'_>, element: ElementType) -> Tensor<'_> {
            -mask.convert(element)
        }
        let first = signs(self.going_on(builder, condition, x, mask)?, element);
        let operands = [vec![first], operands(x, None)].concat();
        let types = Vec::from_iter(operands.iter().map(|operand| operand.ty()));
        let any = Builder::function("any_lane", &types, |_, parameters| vec![parameters[0].lt(0).any(&[0])])?;
        let trip = Builder::try_function(body.name(), &types, |builder, parameters| {
            let (active, mut state) = (parameters[0].lt(0), alike(&parameters[1..], x));
            let next = self.inline(builder, body, &state, Some(active))?;
            for (old, &new) in state.iter_mut().zip(&next) {
                old.tensor = across(active, &old.tensor.dims()).select(self.spread(new), old.tensor);
            }
            let active = self.going_on(builder, condition, &state, Some(active))?;
            Ok([signs(active, element)]
                .into_iter()
                .chain(state[..next.len()].iter().map(|part| part.tensor))
                .collect())
        })?;
        Ok(builder.apply_many(Op::While { condition: any, body: trip }, &operands)?.split_off(1))
    }

    fn going_on<'b>(
        &mut self,
        builder: &'b Builder,
        condition: &Computation,
        x: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Tensor<'b>> {
        let verdict = self.inline(builder, condition, x, mask)?[0];
        Ok(mask.map_or(self.spread(verdict), |mask| self.spread(verdict) & mask))
    }

    /// Each branch that any lane takes is run in turn, and fills in the results of those lanes.
    fn masked_case<'b>(
        &mut self,
        builder: &'b Builder,
        branches: &[Computation],
        x: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let (index, arguments, last) = (self.spread(x[0]), &x[1..], branches.len() as i64 - 1);
        let index = index.unless(index.lt(0), last).min(last);
        let blank = |ty: &TensorType| builder.zero(ty.element).splat(&self.with_lanes(&ty.dims));
        let mut results = Vec::from_iter(branches[0].types(branches[0].results()).iter().map(blank));
        for (number, branch) in (0i64..).zip(branches) {
            let taking = mask.map_or(index.eq(number), |mask| index.eq(number) & mask);
            let operands = [operands(arguments, Some(taking)), results].concat();
            let types = Vec::from_iter(operands.iter().map(|operand| operand.ty()));
            let skip = Builder::function("skip", &types, |_, parameters| {
                parameters[arguments.len() + 1..].to_vec()
            })?;
            let take = Builder::try_function(branch.name(), &types, |builder, parameters| {
                let (taking, so_far) = (parameters[arguments.len()], &parameters[arguments.len() + 1..]);
                let own = self.inline(builder, branch, &alike(parameters, arguments), Some(taking))?;
                Ok(own
                    .into_iter()
                    .zip(so_far)
                    .map(|(new, &old)| across(taking, &old.dims()).select(self.spread(new), old))
                    .collect())
            })?;
            let is_taken = taking.any(&[0]).convert(ElementType::I32);
            results = builder
                .apply_many(Op::Case { branches: vec![skip, take] }, &[vec![is_taken], operands].concat())?;
        }
        Ok(results)
    }
}

fn operands<'b>(x: &[Laned<'b>], mask: Option<Tensor<'b>>) -> Vec<Tensor<'b>> {
    x.iter().map(|x| x.tensor).chain(mask).collect()
}

/// The first of `parameters`, each of which varies as its counterpart in `like` does.
fn alike<'b>(parameters: &[Tensor<'b>], like: &[Laned]) -> Vec<Laned<'b>> {
    parameters.iter().zip(like).map(|(&tensor, like)| Laned { tensor, variance: like.variance }).collect()
}

//! `tf.print`: a template and its tensors go to [the host](crate::print), which writes them.

use std::rc::Rc;

use wootz_ir::{Attribute, CustomCall, Literal, Op};

use crate::Result;
use crate::context::Context;
use crate::execute::{Message, Value};
use crate::print::{PRINT, Stream};
use crate::table::{OpRow, effect, general};

pub(super) const OPS: &[OpRow] = &[
    general("StringFormat(any inputs*T; template='%s', placeholder='%s', summarize=3) -> output", format),
    effect("PrintV2(any input; output_stream='stderr', end='\\n')", print),
];

fn format(cx: Context) -> Result<Vec<Value>> {
    let (template, placeholder) = (cx.attr::<&str>("template")?, cx.attr::<&str>("placeholder")?);
    let (texts, values) = (Vec::from_iter(template.split(placeholder)), cx.values_from(0)?);
    ensure!(
        texts.len() == values.len() + 1,
        "the template has {} placeholders for {} inputs",
        texts.len() - 1,
        values.len()
    );
    let mut message = Message { tensors: Vec::new(), end: texts[0].into(), summarize: cx.attr("summarize")? };
    for (value, text) in values.into_iter().zip(&texts[1..]) {
        match value {
            Value::Text(constant) => message.end += &format!("{constant:?}"),
            Value::Tensor(_) | Value::Bounded(_) => {
                message.tensors.push((std::mem::take(&mut message.end), value))
            }
            other => return Err(unsupported!("{} cannot be printed inside a string", other.kind())),
        }
        message.end += text;
    }
    Ok(vec![Value::Message(message.into())])
}

fn print(cx: Context) -> Result<()> {
    let name = cx.attr("output_stream")?;
    let stream = Stream::named(name).ok_or_else(|| unsupported!("printing to `{name}` is not supported"))?;
    let message = match &cx.values()[0] {
        Value::Text(text) => Rc::new(Message { tensors: Vec::new(), end: text.to_string(), summarize: 0 }),
        Value::Message(message) => message.clone(),
        other => return Err(invalid!("expected a string, found {}", other.kind())),
    };
    let text = |text: &str| Attribute::Bytes(text.into());
    let (mut operands, mut attributes) = (vec![cx.executor.is_alive()], Vec::new());
    for (number, (before, value)) in message.tensors.iter().enumerate() {
        let x = cx.executor.marked(value)?;
        operands.extend([cx.buffer(x)?, cx.shape_tensor(wootz_ir::ElementType::I64, &cx.extents(x)?)?]);
        attributes.push((number.to_string(), text(before)));
    }
    attributes.extend([
        ("end".into(), text(&[&message.end, cx.attr::<&str>("end")?].concat())),
        ("stream".into(), text(stream.name())),
        ("summarize".into(), Attribute::Literal(Literal::scalar(message.summarize))),
    ]);
    let call = CustomCall {
        target: PRINT.into(),
        results: Vec::new(),
        has_effects: true,
        aliases: Vec::new(),
        attributes: attributes.into_iter().collect(),
        logical_dims: Vec::new(),
    };
    cx.builder().apply_many(Op::CustomCall(call.into()), &operands)?;
    Ok(())
}

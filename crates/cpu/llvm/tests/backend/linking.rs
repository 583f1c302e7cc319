//! Objects, images and text.

use wootz_link::{Error, link};
use wootz_llvm::{assembly, compile, llvm_ir};
use wootz_vir::Scalar::*;
use wootz_vir::{Cast, Effort, FunctionId, Isa, Machine, Module, ModuleBuilder, Unary};

/// An entry that calls a function in another object, which reads data. A third function is not used.
fn program(isa: Isa) -> (Module, FunctionId) {
    let module = ModuleBuilder::new(Machine::of(isa));
    module.define("unused", Effort::Full, &[], |_, _| Vec::new());
    let callee = module.define("read data", Effort::Full, &[], |b, _| {
        vec![b.data_address(b.module().data(b"constant")).load(I64)]
    });
    let entry = module.define("main", Effort::Quick, &[], |b, _| vec![b.call(callee, &[])[0] + 1]);
    (module.finish(), entry)
}

#[test]
fn an_image_lists_its_functions() {
    let (module, entry) = program(Isa::Sse2);
    let image = link(compile(&module, entry).unwrap()).unwrap();
    let names: Vec<_> = image.functions.iter().map(|function| function.name.as_str()).collect();
    assert_eq!(names, ["read_data_1", "main_2"]);
    assert_eq!(image.functions[1].offset, image.entry);
    assert!(llvm_ir(&module, entry).unwrap().contains("define hidden i64 @read_data_1"));
    assert!(assembly(&module, entry).unwrap().contains("main_2:"));
}

#[test]
fn objects_do_not_depend_on_what_was_compiled_before() {
    for isa in wootz_jit::ALL_ISAS {
        let (module, entry) = program(isa);
        let first = compile(&module, entry).unwrap();
        wootz_llvm::warm_up(Machine::of(isa)).unwrap();
        assert_eq!(compile(&module, entry).unwrap(), first);
    }
}

#[test]
fn the_stack_is_measured_along_the_deepest_calls() {
    for (isa, effort) in crate::configurations() {
        let module = ModuleBuilder::new(Machine::of(isa));
        let with_frame = |bytes, callees: &[FunctionId], task: Option<FunctionId>| {
            module.define("it's a frame", effort, &[Ptr.into()], |b, x| {
                let slot = b.stack_slot(bytes);
                x[0].store(slot);
                task.into_iter().for_each(|task| slot.store(b.function_address(task)));
                callees.iter().for_each(|&callee| drop(b.call(callee, &[slot])));
                Vec::new()
            })
        };
        let [shallow, deep] = [3_000, 20_000].map(|bytes| with_frame(bytes, &[], None));
        let task = with_frame(100_000, &[shallow], None);
        let entry = with_frame(50_000, &[deep, shallow], Some(task));
        let stack = compile(&module.finish(), entry).unwrap().stack;
        assert!((103_000..104_000).contains(&stack.task), "{isa:?}, {effort:?}: {stack:?}");
        assert!((173_000..175_000).contains(&stack.entry), "{isa:?}, {effort:?}: {stack:?}");
    }
}

#[test]
fn bad_sets_of_objects_are_refused() {
    let (module, entry) = program(Isa::Sse2);
    let objects = compile(&module, entry).unwrap().files;
    assert!(matches!(link(&objects[1..]), Err(Error::Undefined(name)) if name == "read_data_1"));
    assert!(matches!(link(&objects[..1]), Err(Error::Entries(0))));
    assert!(matches!(link([&objects[..], &objects].concat()), Err(Error::Duplicate(_))));
    assert!(matches!(link([vec![0; 100]]), Err(Error::Malformed(_))));
}

#[test]
fn an_op_that_the_target_lacks_is_an_undefined_symbol() {
    let module = ModuleBuilder::new(Machine { has_rounding: true, ..Machine::of(Isa::Sse2) });
    let entry = module.define("main", Effort::Full, &[F32.into()], |_, x| vec![x[0].unary(Unary::Floor)]);
    let linked = link(compile(&module.finish(), entry).unwrap());
    assert!(matches!(linked, Err(Error::Undefined(name)) if name == "floorf"));
}

/// LLVM 22 can turn this into a read of the flags, which also overwrites an integer register.
#[test]
fn aarch64_widens_the_first_lane_of_a_vector_of_halves() {
    for (effort, lanes) in
        [Effort::Quick, Effort::Full].into_iter().flat_map(|e| [2, 3, 4, 8].map(|n| (e, n)))
    {
        let module = ModuleBuilder::new(Machine::of(Isa::Neon));
        let entry = module.define("main", effort, &[F32.lanes(lanes)], |_, x| {
            vec![x[0].cast(Cast::FloatToHalf, I16).lane(0).cast(Cast::HalfToFloat, F32)]
        });
        let text = assembly(&module.finish(), entry).unwrap();
        assert!(text.contains("fcvt") && !text.contains("mrs"), "{text}");
    }
}

#[test]
fn an_image_for_aarch64_keeps_to_apples_rules_for_registers() {
    for effort in [Effort::Quick, Effort::Full] {
        let module = ModuleBuilder::new(Machine::of(Isa::Neon));
        // More values are live at once than there are registers, in a function that calls nothing.
        let crowded = module.define("crowded", effort, &[Ptr.into()], |b, x| {
            let start = Vec::from_iter((0..40).map(|n| x[0].offset(b.index(8 * n)).load(I64)));
            let end = b.counted(b.index(0)..start[0], 1, &start, |_, state| {
                Vec::from_iter((0..40).map(|n| state[n] * state[(n + 1) % 40]))
            });
            vec![end.into_iter().reduce(|all, each| all ^ each).unwrap()]
        });
        let entry = module.define("main", effort, &[Ptr.into()], |b, x| vec![b.call(crowded, x)[0] + 1]);
        let text = assembly(&module.finish(), entry).unwrap();
        assert!(text.contains("x17") && !text.contains("x18") && !text.contains("w18"), "{text}");
        let sets_frame = |line: &&str| line.contains("\tx29, sp");
        let is_saved =
            |line: &&str| line.contains("\tx29, x30, [sp") || line.contains("[sp") && line.contains("Folded");
        let mut uses = text.lines().filter(|line| line.contains("\tx29"));
        assert!(text.lines().any(|line| sets_frame(&line)), "{text}");
        assert!(uses.all(|line| sets_frame(&line) || is_saved(&line)), "{text}");
    }
}

/// Decodes the instructions as Arm's manual defines them, since this processor may not run them.
#[test]
fn aarch64_references_reach_their_targets() {
    let (module, entry) = program(Isa::Neon);
    let image = link(compile(&module, entry).unwrap()).unwrap();
    let find = |function: usize, mask: u32, pattern: u32| {
        let word = |place: usize| u32::from_le_bytes(*image.bytes[place..].first_chunk().unwrap());
        let place =
            (image.functions[function].offset..).step_by(4).find(|&at| word(at) & mask == pattern).unwrap();
        (place as i64, word(place))
    };
    let (place, bl) = find(1, 0xfc00_0000, 0x9400_0000);
    assert_eq!(place + i64::from((bl as i32) << 6 >> 4), image.functions[0].offset as i64);
    let ((place, adrp), (_, ldr)) = (find(0, 0x9f00_0000, 0x9000_0000), find(0, 0xffc0_0000, 0xf940_0000));
    let page = (place >> 12) + i64::from((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3);
    assert!(image.bytes[(page << 12) as usize + (ldr >> 10 & 0xfff) as usize * 8..].starts_with(b"constant"));
}

//! Runs AVX-512 code on any processor, under the emulator Bochs, which needs no operating system.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use wootz_link::Image;

const FIRMWARE: &str = include_str!("firmware.s");
/// Where the firmware expects its memory, and how much of the start is the stack and the list of calls.
const BASE: usize = 1 << 20;
const STACK_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 4096;
const RECORD_BYTES: usize = 32;

/// One call of an entry, with options that are all null.
pub struct Call<'i> {
    pub image: &'i Image,
    /// Those of its table. It may change them.
    pub buffers: Vec<Vec<u8>>,
    pub status: u32,
}

/// The emulated memory from [`BASE`] on.
struct Memory(Vec<u8>);

impl Memory {
    /// Gives the address.
    fn add(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let start = self.0.len().next_multiple_of(alignment);
        self.0.resize(start, 0);
        self.0.extend(bytes);
        BASE + start
    }

    fn at(&mut self, address: usize, bytes: usize) -> &mut [u8] {
        &mut self.0[address - BASE..][..bytes]
    }
}

fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect()
}

/// The processor is a Tiger Lake, which has VNNI but not BF16.
pub fn run_with_avx512(calls: &mut [Call]) {
    let mut memory = Memory(vec![0; STACK_BYTES + RECORD_BYTES * (calls.len() + 1)]);
    let (options, record) =
        (memory.add(&[0; 64], 64), |call: usize| BASE + STACK_BYTES + RECORD_BYTES * call);
    let (mut code, mut tables) = (0, Vec::new());
    for (number, call) in calls.iter().enumerate() {
        if number == 0 || !std::ptr::eq(calls[number - 1].image, call.image) {
            code = memory.add(&call.image.bytes, PAGE_BYTES);
        }
        let addresses = Vec::from_iter(call.buffers.iter().map(|buffer| memory.add(buffer, 64)));
        let table = memory.add(&words(&addresses), 8);
        memory.at(record(number), RECORD_BYTES).copy_from_slice(&words(&[
            code + call.image.entry,
            options,
            table,
            usize::MAX,
        ]));
        tables.push(addresses);
    }
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    memory.0 = emulate(folder.path(), &memory.0);
    for (number, (call, addresses)) in calls.iter_mut().zip(tables).enumerate() {
        let status = u64::from_le_bytes(memory.at(record(number) + 24, 8).try_into().expect("it is a word"));
        call.status = status.try_into().unwrap_or_else(|_| panic!("call {number} did not return"));
        call.buffers.iter_mut().zip(addresses).for_each(|(buffer, address)| {
            let bytes = buffer.len();
            buffer.copy_from_slice(memory.at(address, bytes));
        });
    }
}

/// The memory after the firmware has made each call, or has met an exception.
fn emulate(folder: &Path, memory: &[u8]) -> Vec<u8> {
    let megabytes = (BASE + memory.len()).div_ceil(1 << 20).next_multiple_of(16) + 16;
    let settings = format!(
        "memory: guest={megabytes}, host={megabytes}\ncpu: model=tigerlake\nromimage: file=firmware\n\
         optramimage1: file=before, address={BASE:#x}\nmagic_break: enabled=1\ndisplay_library: term\n\
         sound: driver=dummy\nspeaker: enabled=0\nlog: log\n"
    );
    // Bochs loads the file as one piece, but hands out its blocks of memory as they are first touched.
    let touches = String::from_iter(
        (BASE..BASE + memory.len()).step_by(64 << 10).map(|address| format!("xp {address:#x}\n")),
    );
    let commands = format!("{touches}c\nwritemem \"after\" {BASE:#x} {}\nq\n", memory.len());
    for (name, bytes) in [
        ("firmware.s", FIRMWARE.as_bytes()),
        ("settings", settings.as_bytes()),
        ("commands", commands.as_bytes()),
        ("before", memory),
    ] {
        fs::write(folder.join(name), bytes).expect("the folder can be written");
    }
    let run = |line: &str| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().expect("there is a program"));
        let output =
            command.args(words).current_dir(folder).env("TERM", "vt100").stdin(Stdio::null()).output();
        let output =
            output.unwrap_or_else(|error| panic!("cannot run `{line}`: {error}. See scripts/setup.sh"));
        String::from_utf8_lossy(&output.stderr).into_owned()
    };
    let lines = [
        "as firmware.s -o firmware.o",
        "objcopy -O binary firmware.o firmware",
        "bochs -q -f settings -rc commands",
    ];
    let complaints = lines.map(run).concat();
    fs::read(folder.join("after")).unwrap_or_else(|_| {
        panic!("Bochs failed: {complaints}{}", fs::read_to_string(folder.join("log")).unwrap_or_default())
    })
}

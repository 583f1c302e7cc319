//! Where a block's buffers are, as offsets from the pointers that its function is given.

use wootz_abi::Role;
use wootz_plan::{Block, Frame, Interface, Place, Rotation, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// An entry of the program's buffer table.
    Table(usize),
    /// An entry of the array that a callee is passed.
    Argument(usize),
    /// One of the pointers that the loops around the block pass along.
    Rotating(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub root: Root,
    pub offset: usize,
}

/// What a block's places mean in one use of it. What travels in registers has no address.
#[derive(Clone)]
pub struct Bindings {
    parameters: Vec<Option<Address>>,
    results: Vec<Option<Address>>,
    scratch: Address,
    /// The table entry of the first constant; the others follow it.
    first_constant: usize,
}

impl Bindings {
    pub fn of_entry(interface: &Interface) -> Self {
        let count = interface.allocations.len();
        let at = |entry| Address { root: Root::Table(entry), offset: 0 };
        let mut bindings = Self {
            parameters: vec![None; count],
            results: vec![None; count],
            scratch: at(0),
            first_constant: 0,
        };
        for (entry, allocation) in interface.allocations.iter().enumerate() {
            match allocation.role {
                Role::Parameter(parameter) | Role::Donated { parameter, .. } => {
                    bindings.parameters[parameter] = Some(at(entry))
                }
                Role::Result(result) => bindings.results[result] = Some(at(entry)),
                Role::Constant(constant) => bindings.first_constant = entry - constant,
                Role::Scratch => bindings.scratch = at(entry),
                Role::Workspaces { .. } => {}
            }
        }
        bindings
    }

    /// The bindings of the blocks that a step of `block` runs inline.
    pub fn of_nested(&self, block: &Block, frame: &Frame) -> Self {
        let resolve = |storages: &[Option<Storage>]| {
            storages.iter().map(|storage| storage.map(|s| self.resolve(block, s))).collect()
        };
        Self {
            parameters: resolve(&frame.parameters),
            results: resolve(&frame.results),
            scratch: self.resolve(block, frame.scratch),
            ..*self
        }
    }

    /// The bindings inside a loop whose rotating pointers are numbered from `first`, and where those point
    /// before the first trip. Each rotation has its spare's, and then its members'.
    pub fn rotating(&self, rotations: &[Rotation], spares: &[Address], first: usize) -> (Self, Vec<Address>) {
        let (mut inside, mut homes) = (self.clone(), Vec::new());
        let mut rotate = |home: Option<Address>| {
            homes.push(home.expect("what rotates is in memory"));
            Some(Address { root: Root::Rotating(first + homes.len() - 1), offset: 0 })
        };
        for (rotation, &spare) in rotations.iter().zip(spares) {
            inside.results[rotation[0]] = rotate(Some(spare));
            rotation.iter().for_each(|&state| inside.parameters[state] = rotate(self.parameters[state]));
        }
        (inside, homes)
    }

    /// The bindings of a callee, which is passed its parameters, its results and its scratch.
    pub fn of_callee(&self, frame: &Frame) -> Self {
        let at = |argument| Address { root: Root::Argument(argument), offset: 0 };
        let mut next = (0..).map(at);
        let mut passed = |storages: &[Option<Storage>]| {
            storages.iter().map(|storage| storage.and_then(|_| next.next())).collect()
        };
        let (parameters, results) = (passed(&frame.parameters), passed(&frame.results));
        Self { parameters, results, scratch: next.next().expect("it never ends"), ..*self }
    }

    pub fn resolve(&self, block: &Block, storage: Storage) -> Address {
        match block.places[storage] {
            Place::Parameter(index) => self.parameters[index].expect("the parameter is in memory"),
            Place::Result(index) => self.results[index].expect("the result is in memory"),
            Place::Constant(index) => Address { root: Root::Table(self.first_constant + index), offset: 0 },
            Place::Scratch { offset } => {
                Address { offset: self.scratch.offset.saturating_add(offset), ..self.scratch }
            }
        }
    }
}

//! A radix sort in which threads share each pass over a long row.
//!
//! The row is cut into *parts*. For each digit there are three jobs: each part counts its records by that digit, the
//! counts become places, and each part moves its records there. The places of one digit's records follow the order of
//! the parts, so a pass is stable and gives what one thread would. Then each part gathers its share of the results.

use std::ops::Range;

use wootz_vir::{Cast, Effort, Job, Machine, ModuleBuilder, Scalar, V};

use crate::sharing::{self, Sharing, digits};
use crate::sort::key::SortKey;
use crate::sort::radix::Digits;
use crate::sort::records::{self, Records, RowView, each};
use crate::sort::{RowSort, keyed};

#[derive(Clone, Copy, Debug)]
pub struct LongRow {
    key: SortKey,
    digits: Digits,
    pub parts: usize,
}

/// What one task sees of its row.
struct Task<'b> {
    part: V<'b>,
    length: usize,
    operands: Vec<RowView<'b>>,
    results: Vec<RowView<'b>>,
    lists: [Records<'b>; 2],
    /// For each digit, the list that its pass leaves the records in.
    homes: RowView<'b>,
    /// The bits in which any record differs from the row's first: in each part, and then in the whole row.
    differences: RowView<'b>,
    /// Where each part's share of the results starts, and the last one's ends.
    shares: RowView<'b>,
    /// A count or a place for each value of a digit: of each part, and then of the whole row.
    tables: RowView<'b>,
}

impl LongRow {
    /// `None` if the rows are short, or so many that each may as well go to one thread.
    pub fn choose(key: SortKey, rows: usize, length: usize, machine: Machine) -> Option<Self> {
        let digits = Digits::choose(machine, length, key.word_bits());
        // A part fills two lines for each value of a digit, so that threads seldom write to the same one.
        let shortest =
            (digits.values() as usize * 2 * machine.line_bytes).max(machine.block_bytes()) / records::BYTES;
        let parts = (length / shortest).min(machine.most_chunks());
        (parts > rows && rows < machine.common_threads()).then_some(Self { key, digits, parts })
    }

    /// Where each of a task's arrays ends in a row's scratch.
    fn ends(self, sort: &RowSort) -> [usize; 6] {
        let (list, words, mut end) = (sort.list_bytes(), |count| count * size_of::<u64>(), 0);
        let tables = (self.parts + 1) * self.digits.values() as usize * size_of::<u32>();
        [list, list, words(self.digits.count as usize), words(self.parts + 1), words(self.parts + 1), tables]
            .map(|bytes| {
                end += bytes.next_multiple_of(sort.machine.line_bytes);
                end
            })
    }

    pub fn scratch_bytes(self, sort: &RowSort) -> usize {
        let [.., row_bytes] = self.ends(sort);
        sort.rows.saturating_mul(row_bytes)
    }

    pub fn emit(self, sort: &RowSort, module: &ModuleBuilder) -> Vec<Job> {
        let job = |name: &str, parts: usize, body: &dyn Fn(&Task)| {
            let sharing = Sharing { items: sort.rows * parts, chunks: sort.rows * parts };
            sharing.job(module, name, Effort::Full, [2 * sort.scalars.len() + 2, 0], |item, buffers, _| {
                let [part, row] = digits(item, &[parts, sort.rows])[..] else { unreachable!() };
                body(&self.task(sort, buffers, row, part));
            })
        };
        let mut jobs = Vec::new();
        for digit in 0..self.digits.count {
            let pass = |name, parts, step: fn(Self, &Task, i64)| {
                job(name, parts, &|task| self.if_it_varies(task, digit, || step(self, task, digit)))
            };
            jobs.push(pass("count_digits", self.parts, Self::count));
            jobs.push(pass("place_digits", 1, Self::place));
            jobs.push(pass("move_records", self.parts, Self::distribute));
        }
        if self.has_ties() {
            jobs.push(job("share_ties", 1, &|task| self.share_ties(task)));
        }
        jobs.push(job("gather_sorted", self.parts, &|task| self.gather(sort, task)));
        jobs
    }

    fn task<'b>(self, sort: &RowSort, buffers: &[V<'b>], row: V<'b>, part: V<'b>) -> Task<'b> {
        let [spare, homes, differences, shares, tables, row_bytes] = self.ends(sort).map(|end| end as i64);
        let scratch = buffers[buffers.len() - 2].offset(row * row_bytes);
        let array = |offset: i64, scalar| RowView { start: scratch.offset(offset), scalar };
        let [operands, results] = sort.operands_and_results(buffers, row);
        Task {
            part,
            length: sort.length,
            operands,
            results,
            lists: [scratch, scratch.offset(spare)].map(Records::at),
            homes: array(homes, Scalar::Ptr),
            differences: array(differences, Scalar::I64),
            shares: array(shares, Scalar::I64),
            tables: array(tables, Scalar::I32),
        }
    }

    /// Whether records with equal words may have different keys.
    fn has_ties(self) -> bool {
        self.key.bits() > self.key.word_bits()
    }

    fn table<'b>(self, task: &Task<'b>, part: V<'b>) -> RowView<'b> {
        RowView { start: task.tables.address(part * self.digits.values()), ..task.tables }
    }

    fn whole_table<'b>(self, task: &Task<'b>) -> RowView<'b> {
        self.table(task, task.index(self.parts as i64))
    }

    fn even_share<'b>(self, task: &Task<'b>, part: V<'b>) -> Range<V<'b>> {
        let [start, end] =
            [part, part + 1].map(|part| (part * task.length as i64).div_unsigned(self.parts as i64));
        start..end
    }

    /// How to get the records before the pass of `digit`. The first pass makes them from the keys.
    fn source<'b>(self, task: &Task<'b>, digit: i64) -> impl Fn(V<'b>) -> V<'b> {
        let (keys, list) = (task.operands[self.key.operand], (digit > 0).then(|| task.home(digit - 1)));
        move |at| list.map_or_else(|| keyed::record(self.key, keys, at), |list| list.get(at))
    }

    /// Runs `body` on the first entry of each vector of a table, with a vector of zeros.
    fn each_vector<'b>(self, task: &Task<'b>, body: impl FnOnce(V<'b>, V<'b>)) {
        let b = task.part.builder();
        let lanes = b.machine().line_bytes / size_of::<u32>();
        let entries = b.index(0)..b.index(self.digits.values());
        sharing::each(entries, lanes, |at| body(at, b.bits(Scalar::I32.lanes(lanes), 0)));
    }

    /// Runs `body`, unless all the records share `digit`. The first pass finds that out, and so always runs.
    fn if_it_varies(self, task: &Task, digit: i64, body: impl FnOnce()) {
        match digit {
            0 => body(),
            _ => task.part.builder().when(self.varies(task, digit), body),
        }
    }

    fn varies<'b>(self, task: &Task<'b>, digit: i64) -> V<'b> {
        self.digits.of(task.differences.get(task.index(self.parts as i64)), task.index(digit)).ne(0)
    }

    fn count(self, task: &Task, digit: i64) {
        let (table, source) = (self.table(task, task.part), self.source(task, digit));
        let (first, differences) = (source(task.index(0)), task.part.builder().stack_slot(size_of::<u64>()));
        differences.store(task.index(0));
        self.each_vector(task, |at, zeros| table.set(at, zeros));
        records::in_fours(self.even_share(task, task.part), |positions| {
            let records = Vec::from_iter(positions.iter().copied().map(&source));
            if digit == 0 {
                let known = differences.load(Scalar::I64);
                differences.store(
                    records.iter().fold(task.index(0), |bits, &record| bits | (record ^ first)) | known,
                );
            }
            records.into_iter().for_each(|record| _ = table.bump(self.digits.of(record, task.index(digit))));
        });
        if digit == 0 {
            task.differences.set(task.part, differences.load(Scalar::I64));
        }
    }

    /// Leaves in the whole row's table where each value's records start, and in a part's how many of them earlier
    /// parts have.
    fn place(self, task: &Task, digit: i64) {
        let whole = self.whole_table(task);
        self.each_vector(task, |at, zeros| whole.set(at, zeros));
        sharing::each(task.index(0)..task.index(self.parts as i64), 1, |part| {
            self.each_vector(task, |at, zeros| {
                let [own, all] = [self.table(task, part), whole].map(|table| table.address(at));
                let before = all.load(zeros.ty());
                all.store(before + own.load(zeros.ty()));
                own.store(before);
            });
        });
        self.digits.counts_to_starts(whole, task.index(digit));
        if digit == 0 {
            self.choose_homes(task);
        }
    }

    /// Follows the first count, and settles which list each pass leaves the records in.
    fn choose_homes(self, task: &Task) {
        let (zero, parts) = (task.index(0), task.index(self.parts as i64));
        let all = zero
            .builder()
            .counted(zero..parts, 1, &[zero], |part, bits| vec![bits[0] | task.differences.get(part)]);
        task.differences.set(parts, all[0]);
        let mut home = task.lists[0];
        for digit in 0..self.digits.count {
            if digit > 0 {
                home =
                    Records::at(self.varies(task, digit).select(home.other_of(task.lists).start, home.start));
            }
            task.homes.set(task.index(digit), home.start);
        }
    }

    fn distribute(self, task: &Task, digit: i64) {
        let (table, source, target) =
            (self.table(task, task.part), self.source(task, digit), task.home(digit));
        self.each_vector(task, |at, zeros| {
            let [own, start] =
                [table, self.whole_table(task)].map(|table| table.address(at).load(zeros.ty()));
            table.set(at, own + start);
        });
        let line = task.part.builder().machine().line_bytes as i64;
        records::in_fours(self.even_share(task, task.part), |positions| {
            let records = Vec::from_iter(positions.iter().copied().map(&source));
            let places = records.iter().map(|&record| table.bump(self.digits.of(record, task.index(digit))));
            for (place, &record) in Vec::from_iter(places).into_iter().zip(&records) {
                target.set(place, record);
                // There are far more streams of writes than the processor follows by itself.
                target.from(place).start.offset(line).prefetch();
            }
        });
    }

    /// Moves the end of each even share forwards, out of any run of equal words that it would cut.
    fn share_ties(self, task: &Task) {
        let (b, sorted) = (task.part.builder(), task.home(self.digits.count - 1));
        task.shares.set(b.index(0), b.index(0));
        sharing::each(b.index(0)..b.index(self.parts as i64), 1, |part| {
            let end = self.even_share(task, part).end;
            let word = sorted.word(end - 1);
            let found = b.repeat(&[end, b.index(task.length as i64)], |bounds| {
                let (low, high) = (bounds[0], bounds[1]);
                b.break_if(low.eq(high), &[low]);
                let middle = (low + high) >> 1;
                let is_in_run = sorted.word(middle).eq(word);
                vec![is_in_run.select(middle + 1, low), is_in_run.select(high, middle)]
            });
            task.shares.set(part + 1, found[0]);
        });
    }

    fn gather(self, sort: &RowSort, task: &Task) {
        let (sorted, mut share) = (task.home(self.digits.count - 1), self.even_share(task, task.part));
        if self.has_ties() {
            share = task.shares.get(task.part)..task.shares.get(task.part + 1);
            let (keys, count) = (task.operands[self.key.operand], share.end - share.start);
            let lists = [sorted, sorted.other_of(task.lists)].map(|list| list.from(share.start));
            task.part
                .builder()
                .when(count.gt(0), || keyed::break_ties(self.key, keys, lists, count, task.length));
        }
        each(share, |at| {
            let position = sorted.position(at);
            for number in sort.gathered() {
                let (result, operand) = (task.results[number], task.operands[number]);
                // A key that is all in its record need not be fetched from afar.
                if number == self.key.operand && !self.has_ties() {
                    let rank = sorted.get(at) >> i64::from(64 - self.key.bits());
                    result.set(at, self.key.element_of(rank.cast(Cast::Signed, operand.scalar.as_integer())));
                } else {
                    result.set(at, operand.get(position));
                }
            }
        });
    }
}

impl<'b> Task<'b> {
    fn index(&self, value: i64) -> V<'b> {
        self.part.builder().index(value)
    }

    fn home(&self, digit: i64) -> Records<'b> {
        Records::at(self.homes.get(self.index(digit)))
    }
}

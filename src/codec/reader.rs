//! From bytes to the graph.

use super::format::{Body, GENERATOR_CLASS, tag};
use super::graph::{Item, Stage};
use super::host::{Head, Host};
use super::limits::{BYTES_APART, DEEPEST_CUSTOM_BODY, checkpoint, with_stack};
use super::locked::Locked;
use super::path::{path_step, path_text, quoted};
use crate::element::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::file::{File, State};
use crate::memory::{Shared, Storage};
use crate::random::{STATE_BYTES, Twister};
use crate::tensor::{Dims, Layout, MAX_DIMS, Tensor};
use crate::value::Value;
use smallvec::SmallVec;
use std::hash::Hasher;
use std::sync::Arc;

const RECENT_TEXTS: usize = 256;

/// A node whose contents are being read.
struct Frame {
    node: usize,
    remaining: usize,
    /// Whether the contents must be tables.
    wants_tables: bool,
}

enum Step {
    Done(Item),
    Opened(Frame),
}

struct Reader<'a> {
    file: &'a File,
    /// Released while a class reads its own body.
    guard: Option<Locked<'a>>,
    host: &'a mut dyn Host,
    frames: Vec<Frame>,
    /// The last string read.
    string: Vec<u8>,
    /// Recent short strings by hash, so that a key which repeats is one allocation.
    texts: Vec<Option<Arc<[u8]>>>,
    /// Neighbouring tensors often have one layout, which they then share.
    last_layout: Layout,
    /// Where the value being read starts.
    start: u64,
}

/// The element type and whether it is a tensor's, for the name of a tensor or storage class, on the host or a GPU.
fn array_class(class: &[u8]) -> Option<(DType, bool)> {
    let name = class.strip_prefix(b"torch.")?;
    let (name, is_tensor) = name
        .strip_suffix(b"Tensor")
        .map(|name| (name, true))
        .or_else(|| Some((name.strip_suffix(b"Storage")?, false)))?;
    let name = match name.strip_prefix(b"Cuda").or_else(|| name.strip_prefix(b"Cl")) {
        Some(b"") => b"Float",
        element => element.unwrap_or(name),
    };
    Some((DType::ALL.into_iter().find(|dtype| dtype.name().as_bytes() == name)?, is_tensor))
}

impl<'a> Reader<'a> {
    #[inline]
    fn locked(&mut self) -> &mut Locked<'a> {
        self.guard.as_mut().expect("locked except in a custom read")
    }

    #[inline]
    fn state(&mut self) -> &mut State {
        &mut self.locked().file
    }

    #[cold]
    fn shortage(&mut self, what: &str) -> Box<Error> {
        let state = self.state();
        let is_text = state.encoding.ascii && state.reader().is_ok_and(|channel| !channel.buffered().is_empty());
        if is_text {
            error!(Format, "expected {what}, but found other text")
        } else {
            error!(Format, "the file is truncated in {what}")
        }
    }

    #[inline(always)]
    fn numbers<T: Element>(&mut self, out: &mut [T], what: &str) -> Result<()> {
        if self.state().read_run(out)? == out.len() { Ok(()) } else { Err(self.shortage(what)) }
    }

    #[inline(always)]
    fn number<T: Element>(&mut self, what: &str) -> Result<T> {
        let mut value = [T::default()];
        self.numbers(&mut value, what).map(|()| value[0])
    }

    /// A count of things that each take at least one value of type `unit`.
    #[inline(always)]
    fn count<T: Element>(&mut self, what: &str, unit: DType) -> Result<usize> {
        let count = self.number::<T>(what)?.to_i64();
        ensure!(count >= 0, Format, "{what} is negative: {count}");
        let fits = self.state().room_for(unit, count as usize)? == count as usize;
        ensure!(
            fits,
            Format,
            "{what} is {count}, more than the rest of the file holds, so the file is truncated or corrupt"
        );
        Ok(count as usize)
    }

    /// Reads a string into `self.string`.
    fn read_string(&mut self) -> Result<()> {
        let len = self.count::<i32>("the length of a string", DType::Char)?;
        crate::memory::probe(3 * len)?;
        self.string.resize(len, 0);
        let state = &mut *self.guard.as_mut().expect("locked").file;
        let end = state.position()? + len as u64;
        if state.read_run(&mut self.string)? < len {
            return Err(self.shortage("a string"));
        }
        if state.encoding.ascii && len > 0 && state.position()? == end {
            ensure!(
                !self.string.ends_with(b"\n") && state.room_for(DType::Byte, 1)? == 0,
                Format,
                "a string does not end where its length says: the file is corrupt, or an editor changed its encoding"
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Arc<[u8]>> {
        const SHORT: usize = 64;
        self.read_string()?;
        if self.string.len() > SHORT {
            return Ok(std::mem::take(&mut self.string).into());
        }
        let (bytes, mut hasher) = (&*self.string, rustc_hash::FxHasher::default());
        hasher.write(bytes);
        self.texts.resize(RECENT_TEXTS, None);
        let known = &mut self.texts[hasher.finish() as usize % RECENT_TEXTS];
        known.take_if(|known| **known != *bytes);
        Ok(known.get_or_insert_with(|| Arc::from(bytes)).clone())
    }

    /// An index, and what it stands for if it has been read before.
    #[inline(always)]
    fn index(&mut self) -> Result<(i32, Option<Item>)> {
        let index = self.number("an index")?;
        let locked = self.locked();
        Ok((index, locked.read.recall(index).filter(|_| locked.file.referenced).cloned()))
    }

    #[inline(always)]
    fn remember(&mut self, index: Option<i32>, item: Item) -> Item {
        if let Some(index) = index.filter(|_| self.state().referenced) {
            self.locked().read.remember(index, item.clone());
        }
        item
    }

    fn open(&mut self, index: Option<i32>, head: Head, remaining: usize, wants_tables: bool) -> Result<Frame> {
        let node = self.locked().read.add(head, remaining)?;
        self.remember(index, Item::Node(node));
        Ok(Frame { node, remaining, wants_tables })
    }

    /// Returns the version, and leaves the name in `self.string`.
    fn class(&mut self) -> Result<Scalar> {
        self.read_string()?;
        let version = match self.string.strip_prefix(b"V ") {
            None => return Ok(Scalar::Int(0)),
            Some(b"1") => Some(Scalar::Int(1)),
            // Any Lua number, and Lua 5.3 writes 1 as "1.0".
            Some(text) => {
                fast_float2::parse(text).ok().filter(|version: &f64| version.is_finite()).map(Scalar::narrowest)
            }
        };
        let Some(version) = version else { fail!(Format, "\"{}\" is no class version", quoted(&self.string)) };
        self.read_string().map(|()| version)
    }

    /// Whether the class that was just read is one of CUDA's, and stays so.
    fn keeps_cuda(&self) -> bool {
        self.string.starts_with(b"torch.Cuda") && self.host.has_cuda()
    }

    fn storage(&mut self, dtype: DType) -> Result<Storage> {
        let (is_cuda, len) = (self.keeps_cuda(), self.count::<i64>("the size of a storage", dtype)?);
        let storage = self.state().read_storage(dtype, len)?;
        if is_cuda {
            storage.shared.tag();
        }
        if storage.size() == len { Ok(storage) } else { Err(self.shortage("the elements of a storage")) }
    }

    fn tensor_storage(&mut self, dtype: DType) -> Result<Option<Storage>> {
        let item = match self.number("a tensor's storage")? {
            tag::NIL => return Ok(None),
            tag::OBJECT => match self.index()? {
                (_, Some(known)) => Some(known),
                (index, None) if self.class().map(|_| array_class(&self.string))? == Some((dtype, false)) => {
                    let storage = self.storage(dtype)?;
                    Some(self.remember(Some(index), Item::Ready(storage.into())))
                }
                _ => None,
            },
            _ => None,
        };
        match item {
            Some(Item::Ready(Value::Storage(storage))) if storage.dtype == dtype => Ok(Some(storage)),
            _ => fail!(Format, "the storage of a torch.{dtype}Tensor is not a torch.{dtype}Storage"),
        }
    }

    fn tensor(&mut self, dtype: DType) -> Result<Tensor> {
        let ndim = self.number::<i32>("a tensor's number of dimensions")?;
        ensure!(
            (0..=MAX_DIMS as i32).contains(&ndim),
            Format,
            "a tensor has {ndim} dimensions; the limit is {MAX_DIMS}"
        );
        let mut numbers = SmallVec::<[i64; 8]>::from_elem(0, 2 * ndim as usize);
        let (sizes, strides) = numbers.split_at_mut(ndim as usize);
        self.numbers(sizes, "a tensor's sizes")?;
        self.numbers(strides, "a tensor's strides")?;
        let offset = self.number::<i64>("a tensor's offset")?;
        let storage = self.tensor_storage(dtype)?;
        // The high half of an 8-byte long looks like a size of 0 to a reader that expects 4.
        ensure!(self.state().encoding.long_width == 8 || !sizes.contains(&0), Format, "a tensor has a size of 0");
        let len = storage.as_ref().map_or(0, Storage::size);
        let unsigned =
            |numbers: &[i64]| numbers.iter().map(|&number| usize::try_from(number).ok()).collect::<Option<Dims>>();
        let (last, start) = (&self.last_layout, (offset as usize).wrapping_sub(1));
        let dims = sizes.iter().zip(&*strides).map(|(&size, &stride)| (size as usize, stride as usize));
        let layout = if last.offset() == start && last.dims().eq(dims) {
            Some(last.clone())
        } else {
            let layout = unsigned(sizes)
                .zip(unsigned(strides))
                .and_then(|(sizes, strides)| Layout::new(&sizes, &strides, start).ok());
            layout.inspect(|layout| self.last_layout = layout.clone())
        };
        let Some(layout) = layout.filter(|layout| layout.extent() <= len) else {
            fail!(
                Format,
                "a tensor of size {sizes:?} with strides {strides:?} and offset {offset} lies outside its storage of {len} elements"
            )
        };
        Ok(storage.map_or_else(|| Tensor::empty(dtype), |storage| Tensor::over(storage, layout)))
    }

    fn custom_body(&mut self, node: usize, version: Scalar) -> Result<()> {
        let graph = &mut self.guard.as_mut().expect("locked").read;
        ensure!(
            graph.depth <= DEEPEST_CUSTOM_BODY,
            Format,
            "classes with their own read are nested more than {DEEPEST_CUSTOM_BODY} deep"
        );
        graph.nodes[node].stage = Stage::Filled;
        let object = graph.value(Item::Node(node), self.host, &mut Vec::new())?;
        self.guard = None;
        let outcome = with_stack(|| self.host.read_body(&object, version));
        self.guard = Some(Locked::new(self.file)?);
        outcome?;
        ensure!(self.locked().read.nodes.len() > node, Value, "the file was closed while an object was read from it");
        Ok(())
    }

    fn object(&mut self, index: i32) -> Result<Step> {
        let version = self.class()?;
        let ready: Value = match array_class(&self.string) {
            Some((dtype, true)) => {
                // Its index comes before its storage's.
                self.remember(Some(index), Item::Ready(Value::Nil));
                let (is_cuda, tensor) = (self.keeps_cuda(), self.tensor(dtype)?);
                if is_cuda {
                    tensor.shared.tag();
                }
                tensor.into()
            }
            Some((dtype, false)) => self.storage(dtype)?.into(),
            None if self.string == GENERATOR_CLASS.as_bytes() => {
                let mut bytes = [0; STATE_BYTES];
                self.numbers(&mut bytes, "a generator's state")?;
                Value::Generator(Shared::new(Box::new(
                    Twister::from_bytes(&bytes).map_err(|error| error!(Format, "{error}"))?,
                )))
            }
            None => {
                let class = Arc::from(&*self.string);
                let (body, custom) = (Body::of(&class, version), self.host.has_reader(&class)?);
                let mut frame =
                    self.open(Some(index), Head::Object { class, version }, 0, matches!(body, Body::Tables(_)))?;
                frame.remaining = match body {
                    _ if custom => {
                        return self.custom_body(frame.node, version).map(|()| Step::Done(Item::Node(frame.node)));
                    }
                    Body::Tables(count) => count,
                    Body::Counted(each) => each * self.count::<i64>("the number of entries", DType::Int)?,
                };
                return Ok(Step::Opened(frame));
            }
        };
        Ok(Step::Done(self.remember(Some(index), Item::Ready(ready))))
    }

    fn begin(&mut self) -> Result<Step> {
        let start = self.state().position()?;
        if start / BYTES_APART != std::mem::replace(&mut self.start, start) / BYTES_APART {
            checkpoint(self.locked().read.growth() + self.frames.len() * size_of::<Frame>())?;
        }
        let tag = self.number::<i32>("a type tag")?;
        if let Some(&Frame { node, wants_tables: true, .. }) = self.frames.last()
            && tag != tag::TABLE
        {
            let Head::Object { class, .. } = &self.locked().read.nodes[node].head else {
                fail!(Format, "a function's upvalues are not a table")
            };
            fail!(
                Format,
                "the body of a {} is not a table: either the file is corrupt, or the class needs a registered read method",
                quoted(class)
            );
        }
        let ready = match tag {
            tag::NIL => Value::Nil,
            tag::BOOLEAN => Value::Bool(self.number::<i32>("a boolean")? == 1),
            tag::TEXT => Value::Text(self.text()?),
            tag::NUMBER => Scalar::narrowest(self.number("a number")?).into(),
            tag::TABLE | tag::OBJECT | tag::OLDEST_FUNCTION..=tag::FUNCTION => {
                let index = match (tag != tag::OLDEST_FUNCTION).then(|| self.index()).transpose()? {
                    Some((_, Some(known))) => return Ok(Step::Done(known)),
                    unknown => unknown.map(|(index, _)| index),
                };
                let (head, count) = match (tag, index) {
                    (tag::OBJECT, Some(index)) => return self.object(index),
                    (tag::TABLE, _) => (Head::Table, 2 * self.count::<i32>("the size of a table", DType::Int)?),
                    _ => (Head::Function { tag, code: self.text()? }, 1),
                };
                return self.open(index, head, count, tag != tag::TABLE).map(Step::Opened);
            }
            _ => fail!(Format, "{tag} is no type tag, so the file is corrupt"),
        };
        Ok(Step::Done(Item::Ready(ready)))
    }

    /// Adds a finished value to the innermost open node.
    fn attach(&mut self, item: Item) -> Result<()> {
        let frame = self.frames.last_mut().expect("a node is open");
        frame.remaining -= 1;
        let nodes = &mut self.guard.as_mut().expect("locked").read.nodes;
        if frame.wants_tables {
            let table = match item {
                Item::Node(nth) if matches!(nodes[nth].head, Head::Table | Head::List | Head::Mapping) => nth,
                _ => fail!(Format, "an index that should lead to a table leads to something else"),
            };
            nodes[table].is_fields |= frame.remaining == 0 && matches!(nodes[frame.node].head, Head::Object { .. });
        }
        let node = &mut nodes[frame.node];
        let has_keys = match &node.head {
            Head::Object { class, version } => matches!(Body::of(class, *version), Body::Counted(2)),
            head => matches!(head, Head::Table | Head::Mapping),
        };
        let is_nil = matches!(item, Item::Ready(Value::Nil));
        if has_keys && node.items.len().is_multiple_of(2) {
            let is_nan = matches!(item, Item::Ready(Value::Number(Scalar::Float(key))) if key.is_nan());
            ensure!(!is_nil && !is_nan, Format, "a table's key is nil or NaN");
        } else if has_keys && is_nil {
            if let (Some(Item::Ready(Value::Number(Scalar::Int(0)))), Head::Table) = (node.items.pop(), &node.head) {
                node.head = Head::Mapping;
            }
            return Ok(());
        }
        ensure!(
            node.items.try_reserve(1).is_ok(),
            Memory,
            "cannot hold a table of more than {} entries",
            node.items.len() / 2
        );
        node.items.push(item);
        Ok(())
    }

    fn parse(&mut self) -> Result<Item> {
        loop {
            let item = match self.frames.pop_if(|frame| frame.remaining == 0) {
                Some(frame) => {
                    self.guard.as_mut().expect("locked").read.close(frame.node, self.host)?;
                    Item::Node(frame.node)
                }
                None => match self.begin()? {
                    Step::Done(item) => item,
                    Step::Opened(frame) => {
                        self.frames.push(frame);
                        continue;
                    }
                },
            };
            if self.frames.is_empty() {
                return Ok(item);
            }
            self.attach(item)?;
        }
    }

    fn located(&self, error: Box<Error>) -> Box<Error> {
        let (Error::Format(problem) | Error::Eof(problem), Some(state)) = (&*error, &self.guard) else { return error };
        // A class's own `read` has failed further in.
        if problem.contains("(in the value at byte") {
            return error;
        }
        let step = |frame: &Frame| {
            let node =
                state.read.nodes.get(frame.node).filter(|node| matches!(node.head, Head::Table | Head::Mapping))?;
            Some(match node.items.last().filter(|_| node.items.len() % 2 == 1)? {
                Item::Ready(key) => path_step(Some(key)),
                Item::Node(_) => path_step(None),
            })
        };
        error!(
            Format,
            "{problem} (in the value at byte {}, path {})",
            self.start,
            path_text(self.frames.iter().filter_map(step))
        )
    }
}

/// Reads one value. Its objects are built only if `accept`, run after its last byte, agrees.
pub(super) fn read_if(file: &File, host: &mut dyn Host, accept: &mut dyn FnMut() -> Result<()>) -> Result<Value> {
    let mut guard = Locked::new(file)?;
    let (spacing, start) = (std::mem::replace(&mut guard.file.encoding.auto_spacing, true), guard.file.position()?);
    guard.read.depth += 1;
    let mut reader = Reader {
        file,
        guard: Some(guard),
        host,
        frames: Vec::new(),
        string: Vec::new(),
        texts: Vec::new(),
        last_layout: Layout::default(),
        start,
    };
    let root = reader.parse().map_err(|error| reader.located(error));
    reader.guard = None;
    let root = root.and_then(|root| accept().map(|()| root));
    reader.guard = Some(Locked::new(file)?);
    let (state, objects) = reader.guard.as_mut().expect("just locked").parts();
    let value =
        root.and_then(|root| state.channel().map(|_| root)).and_then(|root| objects.read.build(root, reader.host));
    (state.encoding.auto_spacing, objects.read.depth) = (spacing, objects.read.depth.saturating_sub(1));
    if !state.referenced && objects.read.depth == 0 {
        objects.read.forget();
    }
    value.map_err(|error| reader.located(error))
}

/// The next value of an open file. At its very end, a quiet file gives nil.
pub fn read_object(file: &File, host: &mut dyn Host) -> Result<Value> {
    if file
        .with(|state| state.room_for(DType::Byte, 1).and_then(|left| state.short_read(left, 1).map(|()| left == 0)))?
    {
        return Ok(Value::Nil);
    }
    let value = read_if(file, host, &mut || Ok(()));
    file.with(|state| {
        state.has_error |= value.is_err();
        value
    })
}

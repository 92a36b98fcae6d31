//! What has been read from one file, and its way into the host's values.

use super::host::{Head, Host};
use super::limits::{checkpoint, is_due};
use crate::element::Scalar;
use crate::error::Result;
use crate::value::Value;
use std::collections::HashMap;

#[derive(Clone)]
pub enum Item {
    Ready(Value),
    Node(usize),
}

#[derive(PartialEq)]
pub enum Stage {
    Reading,
    Read,
    Filled,
}

pub struct Node {
    pub head: Head,
    pub items: Vec<Item>,
    pub stage: Stage,
    /// An object's fields stay a table whatever their keys.
    pub is_fields: bool,
    pub made: Option<Value>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Indices as Torch7 writes them: 1, 2, 3 and so on.
    in_order: Vec<Item>,
    others: HashMap<i32, Item>,
    /// Whether every table stays a table.
    pub without_lists: bool,
    /// How many reads are under way: more than one inside a class's own `read`.
    pub depth: usize,
    /// How many values have been made, and how many filled.
    steps: usize,
}

impl Node {
    /// Turns a table with exactly the keys 1 to n into a list of its values.
    fn become_list(&mut self) -> Result<()> {
        let len = self.items.len() / 2;
        let place = |pair: &[Item]| match pair[0] {
            Item::Ready(Value::Number(Scalar::Int(key))) if (1..=len as i64).contains(&key) => Some(key as usize - 1),
            _ => None,
        };
        if len == 0 || !self.items.chunks(2).all(|pair| place(pair).is_some()) {
            return Ok(());
        }
        if self.items.chunks(2).enumerate().all(|(nth, pair)| place(pair) == Some(nth)) {
            let mut is_value = true;
            self.items.retain(|_| {
                is_value = !is_value;
                is_value
            });
            self.head = Head::List;
            return Ok(());
        }
        crate::memory::probe(2 * len * size_of::<Item>())?;
        let mut values = vec![None; len];
        self.items.chunks(2).for_each(|pair| values[place(pair).expect("checked")] = Some(pair[1].clone()));
        if let Some(values) = values.into_iter().collect() {
            (self.head, self.items) = (Head::List, values);
        }
        Ok(())
    }
}

impl Graph {
    #[inline]
    pub fn recall(&self, index: i32) -> Option<&Item> {
        self.in_order.get((index as usize).wrapping_sub(1)).or_else(|| self.others.get(&index))
    }

    #[inline(always)]
    pub fn remember(&mut self, index: i32, item: Item) {
        if index as usize == self.in_order.len() + 1 {
            self.in_order.push(item);
        } else if let Some(reserved) = self.in_order.get_mut((index as usize).wrapping_sub(1)) {
            *reserved = item;
        } else {
            self.others.insert(index, item);
        }
    }

    /// About what its tables, or those of [`Self::build`], could grow by at once, in bytes.
    pub fn growth(&self) -> usize {
        self.nodes.len() * size_of::<Node>() + (self.in_order.len() + 4 * self.others.len()) * size_of::<Item>()
    }

    #[inline(always)]
    fn pace(&mut self) -> Result<()> {
        self.steps += 1;
        if is_due(self.steps) { checkpoint(self.growth()) } else { Ok(()) }
    }

    /// Drops everything read so far.
    pub fn forget(&mut self) {
        *self = Self { without_lists: self.without_lists, ..Self::default() };
    }

    /// The same indices, with nothing left to build: for checking what follows without touching this graph.
    pub fn placeholders(&self) -> Self {
        let blank = |node: &Node| Node {
            head: node.head.clone(),
            items: Vec::new(),
            stage: Stage::Filled,
            is_fields: false,
            made: None,
        };
        Self {
            nodes: self.nodes.iter().map(blank).collect(),
            in_order: self.in_order.clone(),
            others: self.others.clone(),
            ..Self::default()
        }
    }

    /// `expected` comes from the file, so it only sizes small nodes.
    pub fn add(&mut self, head: Head, expected: usize) -> Result<usize> {
        ensure!(
            self.nodes.try_reserve(1).is_ok(),
            Memory,
            "cannot hold more than {} tables and objects",
            self.nodes.len()
        );
        let items = Vec::with_capacity(expected.min(16));
        self.nodes.push(Node { head, items, stage: Stage::Reading, is_fields: false, made: None });
        Ok(self.nodes.len() - 1)
    }

    /// Notes that a node has all its items. A record of plain values is made at once, while it is in the cache.
    pub fn close(&mut self, nth: usize, host: &mut dyn Host) -> Result<()> {
        let node = &mut self.nodes[nth];
        node.stage = Stage::Read;
        if let (Head::Table, [Item::Ready(Value::Text(_)), ..]) = (&node.head, &node.items[..])
            && node.items.iter().all(|item| matches!(item, Item::Ready(_)))
        {
            if node.made.is_none() {
                node.made = Some(host.create(&node.head)?);
            }
            node.stage = Stage::Filled;
            let contents = self.contents(nth, host, &mut Vec::new())?;
            self.fill(nth, contents, host)?;
        }
        Ok(())
    }

    fn contents(&mut self, nth: usize, host: &mut dyn Host, unfilled: &mut Vec<usize>) -> Result<Vec<Value>> {
        let items = std::mem::take(&mut self.nodes[nth].items);

        // An item is the size of a value, so this reuses the allocation.
        let mut failure = Ok(());
        let convert = |item| match item {
            Item::Ready(value) => Some(value),
            node => self.value(node, host, unfilled).map_err(|error| failure = Err(error)).ok(),
        };
        let contents = items.into_iter().map_while(convert).collect();
        failure.map(|()| contents)
    }

    /// The host's value for an item. A node whose contents can now be given to it joins `unfilled`.
    pub fn value(&mut self, item: Item, host: &mut dyn Host, unfilled: &mut Vec<usize>) -> Result<Value> {
        let nth = match item {
            Item::Ready(value) => return Ok(value),
            Item::Node(nth) => nth,
        };
        self.pace()?;
        let node = &mut self.nodes[nth];
        if node.made.is_none() {
            if matches!(node.head, Head::Table) && node.stage == Stage::Read && !node.is_fields && !self.without_lists {
                node.become_list()?;
            }
            node.made = Some(host.create(&node.head)?);
        }
        if node.stage == Stage::Read {
            node.stage = Stage::Filled;
            unfilled.push(nth);
        }
        Ok(node.made.clone().expect("just made"))
    }

    /// Makes the host's values for everything that `root` reaches.
    pub fn build(&mut self, root: Item, host: &mut dyn Host) -> Result<Value> {
        let (mut unfilled, mut objects) = (Vec::new(), Vec::new());
        let value = self.value(root, host, &mut unfilled)?;
        while let Some(nth) = unfilled.pop() {
            let contents = self.contents(nth, host, &mut unfilled)?;
            match self.nodes[nth].head {
                Head::List | Head::Table | Head::Mapping => self.fill(nth, contents, host)?,
                _ => objects.push((nth, contents)),
            }
        }
        objects.into_iter().rev().try_for_each(|(nth, contents)| self.fill(nth, contents, host))?;
        Ok(value)
    }

    fn fill(&mut self, nth: usize, contents: Vec<Value>, host: &mut dyn Host) -> Result<()> {
        self.pace()?;
        host.fill(self.nodes[nth].made.as_ref().expect("made before it is filled"), &self.nodes[nth].head, contents)
    }
}

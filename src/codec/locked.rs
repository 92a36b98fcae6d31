//! A locked file together with the objects that have passed through it.

use super::graph::Graph;
use super::trim::Trimmer;
use super::written::Written;
use crate::error::Result;
use crate::file::{File, State};
use crate::memory::Guard;
use std::ops::{Deref, DerefMut};

#[derive(Default)]
pub struct Objects {
    pub read: Graph,
    pub written: Written,
    /// Present while a save that trims storages is under way.
    pub trimmer: Option<Trimmer>,
}

/// The file keeps its objects without knowing their type, so they are taken out for as long as it is locked.
pub struct Locked<'a> {
    pub file: Guard<'a, State>,
    objects: Option<Box<Objects>>,
}

impl<'a> Locked<'a> {
    pub fn new(file: &'a File) -> Result<Self> {
        let mut file = file.state()?;
        let objects = file.objects.take().and_then(|objects| objects.downcast().ok()).unwrap_or_default();
        Ok(Self { file, objects: Some(objects) })
    }

    pub fn parts(&mut self) -> (&mut State, &mut Objects) {
        (&mut self.file, self.objects.as_mut().expect("held until the drop"))
    }
}

impl Deref for Locked<'_> {
    type Target = Objects;

    #[inline(always)]
    fn deref(&self) -> &Objects {
        self.objects.as_ref().expect("held until the drop")
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Objects {
        self.objects.as_mut().expect("held until the drop")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.file.objects = self.objects.take().map(|objects| objects as _);
    }
}
